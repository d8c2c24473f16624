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

// largeValueBytes is the average length above which it is worth reading each of a page's byte arrays from disk
// separately.
const largeValueBytes = 256

// largePageLock ensures that only one goroutine at a time holds pages that exceed its memory budget.
var largePageLock sync.Mutex

// largePageReader reads the pages of a chunk that is being spilled. They can be of any size, because PyArrow
// only checks the page size every 1,024 values. A large page is decompressed to a scratch file. Large byte
// arrays stay in that file, and the decoder gets their offsets and lengths instead.
type largePageReader struct {
	chunk *ChunkPages
	// dictionary is a dictionary page that was read before the spill started. next returns it first.
	dictionary file.Page
	header     pageHeader
	started    bool
	body       []byte

	// These hold the values of the dictionary and of the current page, if those were left on disk.
	dictionaryFile, valuesFile *os.File
	holdsLock                  bool
}

func (l *largePageReader) release() {
	discardScratch(l.dictionaryFile)
	discardScratch(l.valuesFile)
	if l.holdsLock {
		largePageLock.Unlock()
	}
}

func (l *largePageReader) next() (_ file.Page, err error) {
	if dictionary := l.dictionary; dictionary != nil {
		l.dictionary = nil
		return dictionary, nil
	}
	if err := l.chunk.file.Ctx.Err(); err != nil {
		return nil, ioError{err}
	}
	if l.started {
		if l.chunk.raw.levelsLeft <= 0 {
			return nil, nil
		}
		if l.header, err = l.chunk.raw.nextHeader(); err != nil {
			return nil, err
		}
	}
	l.started = true
	discardScratch(l.valuesFile)
	l.valuesFile = nil
	body, err := l.readBody()
	if l.header.isData() {
		l.body = body
	} else {
		l.body = nil
		l.dictionaryFile, l.valuesFile = l.valuesFile, l.dictionaryFile
	}
	return l.header.page(body), err
}

func (l *largePageReader) readBody() (_ []byte, err error) {
	stored, header := l.chunk.raw, l.header
	size := int64(header.size)
	if size <= l.chunk.file.Limits.ReaderBytes/4 {
		return stored.readBody(header, l.body)
	}
	if !canStream(stored.codecOf(header)) {
		if err := l.lockForLargePage(size + int64(header.storedSize)); err != nil {
			return nil, err
		}
		return stored.readBody(header, l.body)
	}
	if l.canLeaveOnDisk() {
		if l.valuesFile, err = l.decompress(); err != nil {
			return nil, err
		}
		return l.valueLocations()
	}
	if err := l.lockForLargePage(size); err != nil {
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

// lockForLargePage checks a page against the size limit, and then takes largePageLock.
func (l *largePageReader) lockForLargePage(bytes int64) error {
	if err := l.chunk.file.checkPageSize(bytes); err != nil {
		return err
	}
	if !l.holdsLock {
		largePageLock.Lock()
		l.holdsLock = true
	}
	return nil
}

func (l *largePageReader) canLeaveOnDisk() bool {
	header, column := l.header, l.chunk.column
	isPlain := header.encoding == parquet.Encodings.Plain || !header.isData()
	levelsHaveLengths := header.kind != file.PageTypeDataPage ||
		(column.MaxDefinitionLevel() == 0 || header.defLevelEncoding == parquet.Encodings.RLE) &&
			(column.MaxRepetitionLevel() == 0 || header.repLevelEncoding == parquet.Encodings.RLE)
	return column.PhysicalType() == parquet.Types.ByteArray && isPlain && levelsHaveLengths && header.size/largeValueBytes >= header.numValues
}

// decompress checks the page and puts its body in a scratch file, which the caller discards.
func (l *largePageReader) decompress() (*os.File, error) {
	out, err := createScratch(l.chunk.file.Limits.ScratchDir)
	if err != nil {
		return nil, err
	}
	header, checksum := l.header, crc32.NewIEEE()
	in := io.TeeReader(io.LimitReader(l.chunk.raw.in, int64(header.storedSize)), checksum)
	levels, err := io.CopyN(scratchWriter{out}, in, int64(header.levelBytes()))
	if err != nil {
		return out, err
	}
	if err := decompressTo(out, l.chunk.raw.codecOf(header), in, int64(header.size)-levels); err != nil {
		return out, err
	}
	if _, err := io.Copy(io.Discard, in); err != nil {
		return out, err
	}
	return out, header.verify(checksum.Sum32())
}

// valueLocations returns the page's body with each value replaced by its offset and length in the scratch file.
func (l *largePageReader) valueLocations() ([]byte, error) {
	size, column := int64(l.header.size), l.chunk.column
	lengthAt := func(offset int64) (int64, error) {
		var length [4]byte
		if offset+4 > size {
			return 0, errPageSize
		}
		_, err := l.valuesFile.ReadAt(length[:], offset)
		return int64(binary.LittleEndian.Uint32(length[:])), scratchError(err)
	}
	offset := int64(l.header.levelBytes())
	for _, maxLevel := range []int16{column.MaxRepetitionLevel(), column.MaxDefinitionLevel()} {
		if maxLevel > 0 && l.header.kind == file.PageTypeDataPage {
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
	if _, err := l.valuesFile.ReadAt(body, 0); err != nil {
		return nil, scratchError(err)
	}
	for left := l.header.numValues; left > 0 && offset+4 <= size; left-- {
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

// appendPlain appends a byte array from the current page in PLAIN encoding. If the value was left on disk,
// decoded is its location.
func (l *largePageReader) appendPlain(to, decoded []byte) ([]byte, error) {
	source := l.valuesFile
	if l.header.usesDictionary() {
		source = l.dictionaryFile
	}
	if source == nil {
		return append(binary.LittleEndian.AppendUint32(to, uint32(len(decoded))), decoded...), l.chunk.file.CheckRowSize(int64(len(decoded)))
	}
	location, start := binary.LittleEndian.Uint64(decoded), len(to)
	to = columns.Resize(to, start+int(uint32(location)))
	_, err := source.ReadAt(to[start:], int64(location>>32))
	return to, scratchError(err)
}
