package pqfile

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/onerow/onerow/engines/internal/columns"
)

// rawPageReader reads a column chunk's pages as they are stored. It replaces arrow-go's page reader, which
// ignores checksums, lacks LZ4, fails on empty pages, and allocates as much memory as a page header asks for.
type rawPageReader struct {
	in       *bufio.Reader
	protocol thrift.TProtocol
	codec    compress.Compression
	size     int64
	// levelsLeft is the number of levels in the pages whose headers have not been read yet.
	levelsLeft int64
}

func (f *File) newRawPageReader(group RowGroup, column int, bufferSize int64) (*rawPageReader, error) {
	footer := f.Parquet.MetaData()
	chunk := footer.RowGroups[group.Index].Columns[column]
	if chunk.IsSetCryptoMetadata() {
		return nil, f.errEncrypted()
	}
	start, size := f.ChunkRange(group, column)
	if start < 0 || size < 0 || size > f.Stored.Size()-start {
		return nil, damageError{errors.New("a column lies outside the file")}
	}
	if footer.WriterVersion().LessThan(metadata.Parquet816FixedVersion) {
		size += 100 // These versions left the dictionary page's header out of the size (PARQUET-816).
	}
	in := bufio.NewReaderSize(io.NewSectionReader(ioErrorReader{f.Stored}, start, size), int(min(size, bufferSize)))
	return &rawPageReader{
		in: in, protocol: newHeaderProtocol(in), size: size,
		codec: compress.Compression(chunk.MetaData.Codec), levelsLeft: chunk.MetaData.NumValues,
	}, nil
}

// ChunkRange returns the offset and the size of a column chunk in the file.
func (f *File) ChunkRange(group RowGroup, column int) (start, size int64) {
	chunk := f.Parquet.MetaData().RowGroups[group.Index].Columns[column].GetMetaData()
	if chunk == nil {
		return 0, 0 // It is encrypted.
	}
	start = chunk.GetDataPageOffset()
	if dictionary := chunk.GetDictionaryPageOffset(); dictionary > 0 {
		start = min(start, dictionary)
	}
	return start, chunk.GetTotalCompressedSize()
}

// nextHeader moves on to the next page that has content. Its body must be read next.
func (s *rawPageReader) nextHeader() (pageHeader, error) {
	for {
		header, err := readPageHeader(s.protocol)
		switch {
		case err != nil:
			return header, err
		case int64(header.storedSize) > s.size || header.isData() && int64(header.numValues) > s.levelsLeft:
			return header, errors.New("a page is larger than its column")
		case header.kind == file.PageTypeDictionaryPage:
			return header, nil
		case header.isData() && header.numValues > 0:
			s.levelsLeft -= int64(header.numValues)
			return header, nil
		}
		if _, err := s.in.Discard(int(header.storedSize)); err != nil {
			return header, err
		}
	}
}

func (s *rawPageReader) codecOf(header pageHeader) compress.Compression {
	if header.uncompressed {
		return compress.Codecs.Uncompressed
	}
	return s.codec
}

// readBody verifies a page's checksum and decompresses it. It reuses the buffer if that is large enough.
func (s *rawPageReader) readBody(header pageHeader, buffer []byte) ([]byte, error) {
	body := columns.Resize(buffer[:0], int(header.size))
	stored, codec := body, s.codecOf(header)
	if codec != compress.Codecs.Uncompressed {
		pooled := compressedBuffers.Get().(*[]byte)
		defer compressedBuffers.Put(pooled)
		*pooled = columns.Resize((*pooled)[:0], int(header.storedSize))
		stored = *pooled
	} else if header.size != header.storedSize {
		return nil, errPageSize
	}
	if err := s.readStored(header, stored); err != nil {
		return nil, err
	}
	if codec == compress.Codecs.Uncompressed {
		return body, nil
	}
	levels := copy(body, stored[:header.levelBytes()])
	return body, decompress(codec, body[levels:], stored[levels:])
}

// readStored fills a buffer of the page's stored size, and verifies its checksum.
func (s *rawPageReader) readStored(header pageHeader, into []byte) error {
	if _, err := io.ReadFull(s.in, into); err != nil {
		return fmt.Errorf("reading a page: %w", err)
	}
	if header.hasChecksum && crc32.ChecksumIEEE(into) != header.checksum {
		return ErrChecksum
	}
	return nil
}

// compressedBuffers pools the buffers for compressed bytes, so that each open column does not need its own.
var compressedBuffers = sync.Pool{New: func() any { return new([]byte) }}
