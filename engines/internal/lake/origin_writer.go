package lake

import (
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// originTable numbers origins.
type originTable struct {
	origins []Origin
	indexOf map[Origin]uint32
}

// translate renumbers the rows' origins from another list's indexes to this table's. known caches each index, plus one.
func (t *originTable) translate(rows []RowOrigin, from []Origin, known []uint32) {
	if t.indexOf == nil {
		t.indexOf = map[Origin]uint32{}
	}
	for i, row := range rows {
		if known[row>>32] == 0 {
			origin := from[row>>32]
			if t.indexOf[origin] == 0 {
				t.origins = append(t.origins, origin)
				t.indexOf[origin] = uint32(len(t.origins))
			}
			known[row>>32] = t.indexOf[origin]
		}
		rows[i] = WithOriginIndex(row, known[row>>32]-1)
	}
}

// originWriter records the origins of the rows of one new file. Its zero value is ready.
type originWriter struct {
	originTable

	known  []uint32
	block  []RowOrigin
	frames []byte
}

// add appends rows whose indexes are those of a list, which may only grow from call to call.
func (w *originWriter) add(rows []RowOrigin, from []Origin) {
	w.known = append(w.known, make([]uint32, len(from)-len(w.known))...)
	for len(rows) > 0 {
		start, count := len(w.block), min(len(rows), rowsPerBlock-len(w.block))
		w.block, rows = append(w.block, rows[:count]...), rows[count:]
		if w.translate(w.block[start:], from, w.known); len(w.block) == rowsPerBlock {
			w.endBlock()
		}
	}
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
	var some []RowOrigin
	for first, end := range rows.Ranges() {
		for at := int64(first); at < int64(end); at += rowsPerBlock {
			var err error
			if some, err = from.AppendRows(some[:0], at, min(int64(end)-at, rowsPerBlock)); err != nil {
				return nil, err
			}
			writer.add(some, from.Origins)
		}
	}
	return writer.finish(), nil
}

// OriginTracker implements pqcopy.Tracker. It records the origin of each row that a merge of files writes.
type OriginTracker struct {
	all    originTable
	input  *OriginReader
	known  []uint32
	writer originWriter
}

// Open is called as each input is opened.
func (t *OriginTracker) Open(input *OriginReader) {
	t.input, t.known = input, make([]uint32, len(input.Origins))
}

// Origins appends the origins of consecutive rows of the current input.
func (t *OriginTracker) Origins(to []RowOrigin, first, rows int64) ([]RowOrigin, error) {
	all, err := t.input.AppendRows(to, first, rows)
	if err == nil {
		t.all.translate(all[len(to):], t.input.Origins, t.known)
	}
	return all, err
}

// Add records the rows that were written next to the current output file.
func (t *OriginTracker) Add(rows []RowOrigin) { t.writer.add(rows, t.all.origins) }

// Finish returns the attachment for the current output file, and resets the tracker for the next one.
func (t *OriginTracker) Finish() []byte { return t.writer.finish() }
