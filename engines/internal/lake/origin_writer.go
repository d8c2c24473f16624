package lake

import (
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// originWriter records the origins of the rows of one new file. Its zero value is ready.
type originWriter struct {
	origins []Origin
	indexOf map[Origin]uint32
	// indexMaps maps each reader's origin indexes to this writer's, plus one. Zero means not mapped yet.
	indexMaps map[*OriginReader][]uint32
	block     []RowOrigin
	frames    []byte
}

// add appends the origins of consecutive rows of another file.
func (w *originWriter) add(from *OriginReader, first, rows int64) (err error) {
	if w.indexMaps == nil {
		w.indexOf, w.indexMaps = map[Origin]uint32{}, map[*OriginReader][]uint32{}
	}
	translated := w.indexMaps[from]
	if translated == nil {
		translated = make([]uint32, len(from.Origins))
		w.indexMaps[from] = translated
	}
	for rows > 0 {
		start := len(w.block)
		count := min(rows, int64(rowsPerBlock-start))
		if w.block, err = from.AppendRows(w.block, first, count); err != nil {
			return err
		}
		for i, row := range w.block[start:] {
			if translated[row>>32] == 0 {
				translated[row>>32] = 1 + w.index(from.Origins[row>>32])
			}
			w.block[start+i] = WithOriginIndex(row, translated[row>>32]-1)
		}
		if len(w.block) == rowsPerBlock {
			w.endBlock()
		}
		first, rows = first+count, rows-count
	}
	return nil
}

func (w *originWriter) index(of Origin) uint32 {
	index, known := w.indexOf[of]
	if !known {
		index = uint32(len(w.origins))
		w.indexOf[of], w.origins = index, append(w.origins, of)
	}
	return index
}

func (w *originWriter) endBlock() {
	w.frames, w.block = appendFrame(w.frames, encodeRuns(w.block, len(w.origins))), w.block[:0]
}

// finish returns the attachment, and makes the writer ready for another file.
func (w *originWriter) finish() []byte {
	if len(w.block) > 0 || len(w.frames) == 0 {
		w.endBlock()
	}
	stored := append(appendFrame([]byte{originsFormat}, []byte(AsJSON(w.origins))), w.frames...)
	*w = originWriter{}
	return stored
}

func appendFrame(to, content []byte) []byte {
	frame := compressor().EncodeAll(content, nil)
	return append(binary.AppendUvarint(to, uint64(len(frame))), frame...)
}

func encodeRuns(rows []RowOrigin, origins int) []byte {
	var indexes, gaps, lengths []byte
	var runs int64
	next := make([]int64, origins)
	for start := 0; start < len(rows); runs++ {
		end := start + 1
		for end < len(rows) && rows[end] == rows[end-1]+1 {
			end++
		}
		index, position := int64(rows[start]>>32), int64(uint32(rows[start]))
		indexes = binary.AppendVarint(indexes, index)
		gaps = binary.AppendVarint(gaps, position-next[index])
		lengths = binary.AppendVarint(lengths, int64(end-start))
		next[index], start = position+int64(end-start), end
	}
	return slices.Concat(binary.AppendVarint(nil, runs), indexes, gaps, lengths)
}

// originsOfRows returns the attachment for a copy of some of a file's rows.
func originsOfRows(from *OriginReader, rows *roaring.Bitmap) ([]byte, error) {
	var writer originWriter
	for first, end := range rows.Ranges() {
		if err := writer.add(from, int64(first), int64(end)-int64(first)); err != nil {
			return nil, err
		}
	}
	return writer.finish(), nil
}

// OriginTracker implements pqcopy.Tracker. It records the origin of each row that a merge of files writes.
type OriginTracker struct {
	writer originWriter
	Inputs []TrackedInput
	err    error
}

// TrackedInput is one input file of a merge. The caller sets it when it opens the file, and the tracker releases
// Reader once the file's last row has been written.
type TrackedInput struct {
	Reader    *OriginReader
	Unwritten int64
}

// Add records that consecutive rows of the input with this index were written to the current output file.
func (t *OriginTracker) Add(index int, first, rows int64) {
	input := &t.Inputs[index]
	if t.err == nil {
		t.err = t.writer.add(input.Reader, first, rows)
	}
	input.Unwritten -= rows
	if input.Unwritten == 0 {
		delete(t.writer.indexMaps, input.Reader)
		input.Reader = nil
	}
}

// Finish returns the attachment for the current output file, and resets the tracker for the next one.
func (t *OriginTracker) Finish() ([]byte, error) {
	for reader := range t.writer.indexMaps {
		clear(reader.decoded)
	}
	return t.writer.finish(), t.err
}
