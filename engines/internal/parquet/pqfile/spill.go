package pqfile

import (
	"bufio"
	"encoding/binary"
	"io"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
)

// spilledPages is the rest of a column chunk, rewritten as small pages in a scratch file. All the columns of a
// row are read at once, and a thousand columns cannot each keep a normal-sized page in memory.
type spilledPages struct {
	in *io.SectionReader
	// longest is the length of the longest byte array.
	longest int
}

// spillHeader precedes a version 2 page of plain values.
type spillHeader struct{ Levels, RepLevelBytes, DefLevelBytes, Size int32 }

// next returns the next page. A header with no values marks the end.
func (s *spilledPages) next(buffer []byte) (pageHeader, []byte, error) {
	var stored spillHeader
	if err := binary.Read(s.in, binary.LittleEndian, &stored); err != nil {
		return pageHeader{}, nil, scratchError(err)
	}
	body := columns.Resize(buffer[:0], int(stored.Size))
	_, err := io.ReadFull(s.in, body)
	return pageHeader{
		kind: file.PageTypeDataPageV2, encoding: parquet.Encodings.Plain, size: stored.Size,
		numValues: stored.Levels, repLevelBytes: stored.RepLevelBytes, defLevelBytes: stored.DefLevelBytes,
	}, body, scratchError(err)
}

// spill writes the rest of the chunk to the scratch file, starting with the page whose header has just been
// read.
func (c *ChunkPages) spill() (*spilledPages, error) {
	from := &largePageReader{chunk: c, dictionary: c.dictionary, header: c.header}
	decoder := (&pageSource{next: from.next, release: from.release}).decodeAs(c.column)
	defer decoder.Close()
	to := &spillWriter{column: c.column, pageSize: int(min(c.MemoryBudget/4, readBuffer/4))}
	section, err := c.file.Scratch.append(c.file.Limits.ScratchDir, func(out io.Writer) error {
		to.out = bufio.NewWriterSize(out, 64<<10)
		if err := to.copyFrom(decoder, from); err != nil {
			return err
		}
		return to.close()
	})
	if err != nil {
		return nil, err
	}
	return &spilledPages{in: section, longest: max(to.longest, c.column.TypeLength())}, nil
}

// spillWriter cuts a column into pages of about pageSize bytes.
type spillWriter struct {
	out      *bufio.Writer
	column   *schema.Column
	pageSize int
	longest  int

	// The page that is being built.
	defLevels, repLevels []int16
	values               []byte
	count                int
	encodedLevels        []byte
}

func (w *spillWriter) copyFrom(decoder file.ColumnChunkReader, from *largePageReader) error {
	switch typed := decoder.(type) {
	case *file.BooleanColumnChunkReader:
		return spillValues(w, typed, w.addBool)
	case *file.Int32ColumnChunkReader:
		return spillValues(w, typed, addFixed[int32](w))
	case *file.Int64ColumnChunkReader:
		return spillValues(w, typed, addFixed[int64](w))
	case *file.Int96ColumnChunkReader:
		return spillValues(w, typed, addFixed[parquet.Int96](w))
	case *file.Float32ColumnChunkReader:
		return spillValues(w, typed, addFixed[float32](w))
	case *file.Float64ColumnChunkReader:
		return spillValues(w, typed, addFixed[float64](w))
	case *file.FixedLenByteArrayColumnChunkReader:
		return spillValues(w, typed, func(value *parquet.FixedLenByteArray) error {
			w.values = append(w.values, *value...)
			return nil
		})
	default:
		return spillValues(w, decoder.(*file.ByteArrayColumnChunkReader), func(value *parquet.ByteArray) (err error) {
			before := len(w.values)
			w.values, err = from.appendPlain(w.values, *value)
			w.longest = max(w.longest, len(w.values)-before)
			return err
		})
	}
}

func (w *spillWriter) addBool(value *bool) error {
	if w.count%8 == 0 {
		w.values = append(w.values, 0)
	}
	w.values[len(w.values)-1] |= byte(columns.BoolAsInt(*value)) << (w.count % 8)
	return nil
}

// addFixed relies on a little-endian machine, as arrow-go's plain decoders do.
func addFixed[T any](w *spillWriter) func(*T) error {
	return func(value *T) error {
		w.values = append(w.values, unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))...)
		return nil
	}
}

type decoderOf[T any] interface {
	file.ColumnChunkReader
	BatchReader[T]
}

func spillValues[T any](w *spillWriter, from decoderOf[T], add func(*T) error) error {
	const size = 256
	values, defLevels, repLevels := make([]T, size), make([]int16, size), make([]int16, size)
	maxDefLevel := w.column.MaxDefinitionLevel()
	for from.HasNext() {
		levels, read, err := from.ReadBatchInPage(size, values, defLevels, repLevels)
		if err != nil {
			return err
		} else if levels == 0 || read != CountLevel(defLevels[:levels], maxDefLevel) {
			return ErrShortColumn
		}
		next := 0
		for level := range int(levels) {
			w.defLevels, w.repLevels = append(w.defLevels, defLevels[level]), append(w.repLevels, repLevels[level])
			if defLevels[level] == maxDefLevel {
				err = add(&values[next])
				next, w.count = next+1, w.count+1
			}
			if err == nil && len(w.values)+len(w.defLevels) >= w.pageSize {
				err = w.endPage()
			}
			if err != nil {
				return err
			}
		}
	}
	return from.Err()
}

func (w *spillWriter) endPage() error {
	levels := appendLevelRuns(w.encodedLevels[:0], w.repLevels, w.column.MaxRepetitionLevel())
	header := spillHeader{Levels: int32(len(w.defLevels)), RepLevelBytes: int32(len(levels))}
	levels = appendLevelRuns(levels, w.defLevels, w.column.MaxDefinitionLevel())
	header.DefLevelBytes, header.Size = int32(len(levels))-header.RepLevelBytes, int32(len(levels)+len(w.values))
	// A bufio.Writer repeats its first error, so the last write reports all three.
	_ = binary.Write(w.out, binary.LittleEndian, header)
	_, _ = w.out.Write(levels)
	_, err := w.out.Write(w.values)
	w.encodedLevels, w.defLevels, w.repLevels, w.values, w.count = levels, w.defLevels[:0], w.repLevels[:0], w.values[:0], 0
	return err
}

// close writes the last page, and then an empty one to mark the end.
func (w *spillWriter) close() error {
	if len(w.defLevels) > 0 {
		if err := w.endPage(); err != nil {
			return err
		}
	}
	if err := w.endPage(); err != nil {
		return err
	}
	return w.out.Flush()
}

// appendLevelRuns encodes levels in Parquet's RLE/bit-packing hybrid, using only RLE runs.
func appendLevelRuns(to []byte, levels []int16, maxLevel int16) []byte {
	for maxLevel > 0 && len(levels) > 0 {
		run := 1
		for run < len(levels) && levels[run] == levels[0] {
			run++
		}
		to = append(binary.AppendUvarint(to, uint64(run)<<1), byte(levels[0]))
		if maxLevel > 0xff {
			to = append(to, byte(levels[0]>>8))
		}
		levels = levels[run:]
	}
	return to
}
