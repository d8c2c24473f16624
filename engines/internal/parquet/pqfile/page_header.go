package pqfile

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/onerow/onerow/engines/internal/columns"
)

// pageHeader is the PageHeader of parquet.thrift, which arrow-go does not export.
type pageHeader struct {
	kind file.PageType
	// size is that of the body when decompressed, and storedSize its size in the file.
	size, storedSize int32
	checksum         uint32
	hasChecksum      bool

	// numValues includes NULLs. In a dictionary page it is the number of entries.
	numValues int32
	encoding  parquet.Encoding
	// Set for version 1 data pages only.
	defLevelEncoding, repLevelEncoding parquet.Encoding
	// Set for version 2 data pages only, whose levels are never compressed.
	nulls, rows, defLevelBytes, repLevelBytes int32
	uncompressed                              bool
}

func newHeaderProtocol(in io.Reader) thrift.TProtocol {
	return thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: in}, nil)
}

// thriftStruct holds a struct's integers and booleans by field id.
type thriftStruct struct {
	values [9]int32
	isSet  [9]bool
}

// read decodes one struct. Nested structs are decoded into inner, unless that is nil. Fields of other types are
// skipped.
func (s *thriftStruct) read(ctx context.Context, in thrift.TProtocol, inner *thriftStruct) error {
	if _, err := in.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		known := id > 0 && int(id) < len(s.values)
		switch {
		case err != nil:
			return err
		case kind == thrift.STOP:
			return in.ReadStructEnd(ctx)
		case known && kind == thrift.I32:
			s.isSet[id] = true
			s.values[id], err = in.ReadI32(ctx)
		case known && kind == thrift.BOOL:
			var truth bool
			truth, err = in.ReadBool(ctx)
			s.isSet[id], s.values[id] = true, int32(columns.BoolAsInt(truth))
		case known && kind == thrift.STRUCT && inner != nil:
			s.isSet[id] = true
			err = inner.read(ctx, in, nil)
		default:
			err = in.Skip(ctx, kind)
		}
		if err != nil {
			return err
		}
	}
}

func readPageHeader(in thrift.TProtocol) (pageHeader, error) {
	var outer, inner thriftStruct
	if err := outer.read(context.Background(), in, &inner); err != nil {
		return pageHeader{}, fmt.Errorf("reading a page's header: %w", err)
	}
	h := pageHeader{
		kind: file.PageType(outer.values[1]), size: outer.values[2], storedSize: outer.values[3],
		checksum: uint32(outer.values[4]), hasChecksum: outer.isSet[4],
		numValues: inner.values[1], encoding: parquet.Encoding(inner.values[2]),
	}
	complete := outer.isSet[1] && outer.isSet[2] && outer.isSet[3]
	switch h.kind {
	case file.PageTypeDictionaryPage:
		complete = complete && outer.isSet[7] && inner.isSet[2]
	case file.PageTypeDataPage:
		complete = complete && outer.isSet[5] && inner.isSet[4]
		h.defLevelEncoding, h.repLevelEncoding = parquet.Encoding(inner.values[3]), parquet.Encoding(inner.values[4])
	case file.PageTypeDataPageV2:
		complete = complete && outer.isSet[8] && inner.isSet[6]
		h.nulls, h.rows, h.encoding = inner.values[2], inner.values[3], parquet.Encoding(inner.values[4])
		h.defLevelBytes, h.repLevelBytes = inner.values[5], inner.values[6]
		h.uncompressed = inner.isSet[7] && inner.values[7] == 0
	}
	if !complete || min(h.numValues, h.defLevelBytes, h.repLevelBytes) < 0 || h.levelBytes() > int(min(h.size, h.storedSize)) {
		return pageHeader{}, errors.New("a page's header is not valid")
	}
	return h, nil
}

// levelBytes is the length of the levels that precede the compressed part of the body.
func (h pageHeader) levelBytes() int { return int(h.defLevelBytes) + int(h.repLevelBytes) }

func (h pageHeader) isData() bool {
	return h.kind == file.PageTypeDataPage || h.kind == file.PageTypeDataPageV2
}

func (h pageHeader) usesDictionary() bool {
	return h.isData() && (h.encoding == parquet.Encodings.RLEDict || h.encoding == parquet.Encodings.PlainDict)
}

// ErrChecksum reports a page whose CRC differs from the one in its header.
var ErrChecksum = errors.New("a page does not match its checksum")

func (h pageHeader) verify(checksum uint32) error {
	if h.hasChecksum && checksum != h.checksum {
		return ErrChecksum
	}
	return nil
}

// page joins the header and its decompressed body, for arrow-go to decode.
func (h pageHeader) page(body []byte) file.Page {
	buffer, size := memory.NewBufferBytes(body), int32(len(body))
	switch h.kind {
	case file.PageTypeDictionaryPage:
		return file.NewDictionaryPage(buffer, h.numValues, h.encoding)
	case file.PageTypeDataPage:
		return file.NewDataPageV1(buffer, h.numValues, h.encoding, h.defLevelEncoding, h.repLevelEncoding, size)
	default:
		return file.NewDataPageV2(buffer, h.numValues, h.nulls, h.rows, h.encoding, h.defLevelBytes, h.repLevelBytes, size, false)
	}
}
