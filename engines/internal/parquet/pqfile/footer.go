package pqfile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/onerow/onerow/engines"
)

func (f *File) readFooter() (err error) {
	defer f.AnnotateError(&err)
	whole := io.NewSectionReader(ioErrorReader{f.Stored}, 0, f.Stored.Size())
	encoded, err := f.encodedFooter(whole)
	if err != nil {
		return ClassifyReadError(err)
	}
	footer, err := decodeFooter(encoded)
	if err != nil {
		return ClassifyReadError(fmt.Errorf("reading its footer: %w", err))
	}
	footer.SetSourceFileSize(whole.Size())
	if f.Parquet, err = file.NewParquetReader(whole, file.WithMetadata(footer)); err != nil {
		return ClassifyReadError(err)
	}
	f.Root = NewNode(f.Parquet.MetaData().Schema.Root(), nil, new(int))
	return ClassifyReadError(f.checkFooter())
}

// checkFooter cross-checks the schema against the column chunks' metadata, because the footer has no checksum.
// Otherwise a column with a damaged name would read as NULL in every row.
func (f *File) checkFooter() error {
	footer := f.Parquet.MetaData()
	for _, group := range f.RowGroups() {
		chunks := footer.RowGroups[group.Index].Columns
		if len(chunks) != footer.Schema.NumColumns() {
			return errors.New("a row group does not have the columns of the schema")
		}
		for i, chunk := range chunks {
			column, stored := footer.Schema.Column(i), chunk.GetMetaData()
			switch {
			case chunk.IsSetCryptoMetadata():
			case stored == nil || parquet.Type(stored.Type) != column.PhysicalType():
				return errors.New("a column chunk does not have the type of its column")
			case column.MaxRepetitionLevel() > 0:
			case stored.NumValues != group.Rows:
				return errors.New("a column chunk does not have a value for each row")
			case group.First == 0 && strings.Join(stored.PathInSchema, ".") != column.Path():
				return errors.New("a column chunk does not have the name of its column")
			}
		}
	}
	return nil
}

func (f *File) encodedFooter(whole *io.SectionReader) ([]byte, error) {
	var tail [8]byte
	if whole.Size() < int64(len(tail)) {
		return nil, errors.New("it is too short to be a Parquet file")
	}
	if _, err := io.ReadFull(io.NewSectionReader(whole, whole.Size()-8, 8), tail[:]); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) == "PARE" {
		return nil, f.errEncrypted()
	} else if string(tail[4:]) != "PAR1" || length > whole.Size()-8 {
		return nil, errors.New("it does not end as a Parquet file does, and may have been cut short")
	}
	encoded := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(whole, whole.Size()-8-length, length), encoded)
	return encoded, err
}

func (f *File) errEncrypted() error {
	return engines.Refused.Errorf("%s is encrypted, and onerow cannot read it.", f.Path)
}

func decodeFooter(encoded []byte) (footer *metadata.FileMetaData, err error) {
	defer func() {
		if recover() != nil { // arrow-go panics on a logical type that it does not know.
			footer, err = decodeWithoutUnknownTypes(encoded)
		}
	}()
	return metadata.NewFileMetaData(encoded, nil)
}

// decodeWithoutUnknownTypes decodes a footer that has logical types newer than arrow-go. As the Parquet
// specification requires, such a column is read as its physical type, and the sort order of its statistics is
// unknown.
func decodeWithoutUnknownTypes(encoded []byte) (*metadata.FileMetaData, error) {
	ctx := context.Background()
	footer := newOf(metadata.FileMetaData{}.FileMetaData)
	buffer := thrift.NewTMemoryBuffer()
	buffer.Buffer.Write(encoded)
	if err := footer.Read(ctx, thrift.NewTCompactProtocolConf(buffer, nil)); err != nil {
		return nil, err
	}
	for _, element := range footer.Schema {
		if element.LogicalType != nil && element.LogicalType.CountSetFieldsLogicalType() == 0 {
			element.LogicalType = nil
		}
	}
	footer.ColumnOrders = nil
	buffer.Reset()
	if err := footer.Write(ctx, thrift.NewTCompactProtocolConf(buffer, nil)); err != nil {
		return nil, err
	}
	return metadata.NewFileMetaData(buffer.Bytes(), nil)
}

// newOf makes a value of a type that arrow-go does not export.
func newOf[T any](*T) *T { return new(T) }
