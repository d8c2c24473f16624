package pqfile

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/onerow/onerow/engines/internal/columns"
)

// largeValue is the mean length from which a page's byte arrays are worth a read each.
const largeValue = 256

// wholeLargePage lets one goroutine at a time hold pages that exceed its share of the memory.
var wholeLargePage sync.Mutex

// largePages reads the pages of a chunk that is being spilled, which may be of any size: PyArrow
// ends a page only every 1,024 values. A large page is decompressed to a scratch file. Large byte
// arrays stay there, and the decoder is given their places instead.
type largePages struct {
	chunk *ChunkPages
	// dictionary is one that was read before the spill, and is still to be given.
	dictionary file.Page
	header     pageHeader
	started    bool
	body       []byte

	// These hold the values of the dictionary and of the current page, if those were left on disk.
	entries, values *os.File
	holdsLock       bool
}

func (l *largePages) release() {
	discardScratch(l.entries)
	discardScratch(l.values)
	if l.holdsLock {
		wholeLargePage.Unlock()
	}
}

func (l *largePages) next() (_ file.Page, err error) {
	if dictionary := l.dictionary; dictionary != nil {
		l.dictionary = nil
		return dictionary, nil
	}
	if err := l.chunk.file.Ctx.Err(); err != nil {
		return nil, ioError{err}
	}
	if l.started {
		if l.chunk.stored.levelsLeft <= 0 {
			return nil, nil
		}
		if l.header, err = l.chunk.stored.nextHeader(); err != nil {
			return nil, err
		}
	}
	l.started = true
	discardScratch(l.values)
	l.values = nil
	body, err := l.readBody()
	if l.header.isData() {
		l.body = body
	} else {
		l.body = nil
		l.entries, l.values = l.values, l.entries
	}
	return l.header.page(body), err
}

func (l *largePages) readBody() (_ []byte, err error) {
	stored, header := l.chunk.stored, l.header
	size := int64(header.size)
	if size <= l.chunk.file.Limits.Reader/4 {
		return stored.readBody(header, l.body)
	}
	if !canStream(stored.codecOf(header)) {
		if err := l.admit(size + int64(header.storedSize)); err != nil {
			return nil, err
		}
		return stored.readBody(header, l.body)
	}
	if l.canLeaveOnDisk() {
		if l.values, err = l.decompress(); err != nil {
			return nil, err
		}
		return l.places()
	}
	if err := l.admit(size); err != nil {
		return nil, err
	}
	decompressed, err := l.decompress()
	defer discardScratch(decompressed)
	if err != nil {
		return nil, err
	}
	body := columns.Resize(l.body[:0], int(size))
	_, err = decompressed.ReadAt(body, 0)
	return body, scratchError(err)
}

// admit waits for the right to hold a large page in memory.
func (l *largePages) admit(bytes int64) error {
	if err := l.chunk.file.checkPageSize(bytes); err != nil {
		return err
	}
	if !l.holdsLock {
		wholeLargePage.Lock()
		l.holdsLock = true
	}
	return nil
}

func (l *largePages) canLeaveOnDisk() bool {
	header, column := l.header, l.chunk.column
	isPlain := header.encoding == parquet.Encodings.Plain || !header.isData()
	levelsHaveLengths := header.kind != file.PageTypeDataPage ||
		(column.MaxDefinitionLevel() == 0 || header.definedEncoding == parquet.Encodings.RLE) &&
			(column.MaxRepetitionLevel() == 0 || header.repeatedEncoding == parquet.Encodings.RLE)
	return column.PhysicalType() == parquet.Types.ByteArray && isPlain && levelsHaveLengths && header.size/largeValue >= header.levels
}

// decompress checks the page and puts its body in a scratch file, which the caller discards.
func (l *largePages) decompress() (*os.File, error) {
	out, err := createScratch(l.chunk.file.Limits.ScratchDir)
	if err != nil {
		return nil, err
	}
	header, checksum := l.header, crc32.NewIEEE()
	in := io.TeeReader(io.LimitReader(l.chunk.stored.in, int64(header.storedSize)), checksum)
	levels, err := io.CopyN(scratchWriter{out}, in, int64(header.levelBytes()))
	if err != nil {
		return out, err
	}
	if err := decompressTo(out, l.chunk.stored.codecOf(header), in, int64(header.size)-levels); err != nil {
		return out, err
	}
	if _, err := io.Copy(io.Discard, in); err != nil {
		return out, err
	}
	return out, header.verify(checksum.Sum32())
}

// places returns the page's body with each value replaced by its offset and its length.
func (l *largePages) places() ([]byte, error) {
	size, column := int64(l.header.size), l.chunk.column
	lengthAt := func(offset int64) (int64, error) {
		var length [4]byte
		if offset+4 > size {
			return 0, errPageSize
		}
		_, err := l.values.ReadAt(length[:], offset)
		return int64(binary.LittleEndian.Uint32(length[:])), scratchError(err)
	}
	offset := int64(l.header.levelBytes())
	for _, greatest := range []int16{column.MaxRepetitionLevel(), column.MaxDefinitionLevel()} {
		if greatest > 0 && l.header.kind == file.PageTypeDataPage {
			length, err := lengthAt(offset)
			if err != nil {
				return nil, err
			}
			offset += 4 + length
		}
	}
	if offset > size {
		return nil, errPageSize
	}
	body := columns.Resize(l.body[:0], int(offset))
	if _, err := l.values.ReadAt(body, 0); err != nil {
		return nil, scratchError(err)
	}
	for left := l.header.levels; left > 0 && offset+4 <= size; left-- {
		length, err := lengthAt(offset)
		if err != nil {
			return nil, err
		} else if offset+4+length > size {
			return nil, errPageSize
		} else if err := l.chunk.file.CheckRowSize(length); err != nil {
			return nil, err
		}
		body = binary.LittleEndian.AppendUint32(body, 8)
		body = binary.LittleEndian.AppendUint64(body, uint64(offset)<<32|uint64(4+length))
		offset += 4 + length
	}
	return body, nil
}

// appendPlain appends a byte array that was decoded from the current page, with its length before it.
func (l *largePages) appendPlain(to, decoded []byte) ([]byte, error) {
	holder := l.values
	if l.header.usesDictionary() {
		holder = l.entries
	}
	if holder == nil {
		return append(binary.LittleEndian.AppendUint32(to, uint32(len(decoded))), decoded...), l.chunk.file.CheckRowSize(int64(len(decoded)))
	}
	place, start := binary.LittleEndian.Uint64(decoded), len(to)
	to = columns.Resize(to, start+int(uint32(place)))
	_, err := holder.ReadAt(to[start:], int64(place>>32))
	return to, scratchError(err)
}
