package lake

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// A file that we write from other files' rows says, for each row, where it was first committed:
// in which origin, and at which position. That is stored as the file's attachment:
//
//	a version byte, and then frames, each a uvarint length and that many bytes of zstd
//	frame 0    the origins, as a JSON list
//	frame n+1  rows n×rowsPerBlock and on, as runs of consecutive positions in one origin: the number
//	           of runs, then each run's origin, then each one's gap after that origin's last run,
//	           then each one's length
const (
	originsFormat = 1
	rowsPerBlock  = 1 << 16
)

// RowOrigin is the index of an origin in its upper half, and a position in its lower half.
type RowOrigin = uint64

func WithIndex(row RowOrigin, index uint32) RowOrigin { return uint64(index)<<32 | uint64(uint32(row)) }

var (
	// Neither constructor fails with these options.
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<17))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30))
		return decoder
	})

	errBadOrigins = errors.New("its record of the order of its rows cannot be read")
)

// OriginReader gives the origins of one file's rows. It is for one goroutine.
type OriginReader struct {
	path    string
	Origins []Origin
	// blocks is empty for a file that is its rows' own origin.
	blocks  [][]byte
	decoded map[int64][]RowOrigin
	// AnyOrder keeps every decoded block, for a caller that jumps about in the file.
	AnyOrder bool
}

// ReadOrigins reads from source only if the file is one of our rewrites.
func ReadOrigins(ctx context.Context, file *File, source pqread.Source) (*OriginReader, error) {
	reader := &OriginReader{path: file.Path, Origins: []Origin{OriginOf(file)}}
	if !RecordsOrigins(file) {
		return reader, nil
	}
	stored, err := source.Attachment(ctx)
	if err != nil || len(stored) == 0 {
		return reader, err
	}
	return reader, reader.parse(stored)
}

func (r *OriginReader) parse(stored []byte) error {
	if stored[0] > originsFormat {
		return engines.Refused.Errorf("%s was written by a newer onerow. Upgrade onerow.", r.path)
	}
	var frames [][]byte
	for stored = stored[1:]; len(stored) > 0; {
		length, size := binary.Uvarint(stored)
		if size <= 0 || length > uint64(len(stored)-size) {
			return engines.Damaged(r.path, errBadOrigins)
		}
		frames, stored = append(frames, stored[size:][:length]), stored[size+int(length):]
	}
	if len(frames) < 2 {
		return engines.Damaged(r.path, errBadOrigins)
	}
	r.Origins, r.blocks, r.decoded = nil, frames[1:], map[int64][]RowOrigin{}
	if list, err := decompressor().DecodeAll(frames[0], nil); err != nil || json.Unmarshal(list, &r.Origins) != nil {
		return engines.Damaged(r.path, errBadOrigins)
	}
	return nil
}

// AppendRows appends the origins of the rows from position first on.
func (r *OriginReader) AppendRows(to []RowOrigin, first, rows int64) ([]RowOrigin, error) {
	end := first + rows
	for len(r.blocks) == 0 && first < end {
		to, first = append(to, RowOrigin(first)), first+1
	}
	for first < end {
		block, from := r.block(first/rowsPerBlock), first%rowsPerBlock
		count := min(end-first, int64(len(block))-from)
		if count <= 0 {
			return nil, engines.Damaged(r.path, errBadOrigins)
		}
		to, first = append(to, block[from:][:count]...), first+count
	}
	return to, nil
}

// block returns nil for one that is missing or damaged.
func (r *OriginReader) block(number int64) []RowOrigin {
	if block, known := r.decoded[number]; known || number >= int64(len(r.blocks)) {
		return block
	}
	if !r.AnyOrder {
		clear(r.decoded)
	}
	if runs, err := decompressor().DecodeAll(r.blocks[number], nil); err == nil {
		r.decoded[number] = decodeRuns(runs, len(r.Origins))
	}
	return r.decoded[number]
}

// decodeRuns returns nil for what encodeRuns cannot have written.
func decodeRuns(encoded []byte, origins int) (rows []RowOrigin) {
	var numbers []int64
	for len(encoded) > 0 {
		number, size := binary.Varint(encoded)
		if size <= 0 {
			return nil
		}
		numbers, encoded = append(numbers, number), encoded[size:]
	}
	runs := len(numbers) / 3
	if len(numbers) != 3*runs+1 || numbers[0] != int64(runs) {
		return nil
	}
	next := make([]int64, origins)
	for run := 1; run <= runs; run++ {
		index, gap, length := numbers[run], numbers[runs+run], numbers[2*runs+run]
		if index < 0 || index >= int64(origins) || length < 0 || length > int64(rowsPerBlock-len(rows)) {
			return nil
		}
		for next[index] += gap; length > 0; length-- {
			rows = append(rows, WithIndex(RowOrigin(next[index]), uint32(index)))
			next[index]++
		}
	}
	return rows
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

// originWriter records the origins of the rows of one new file. Its zero value is ready.
type originWriter struct {
	origins []Origin
	indexOf map[Origin]uint32
	// translated holds, for each of a reader's origins, one more than its index here, or zero.
	translated map[*OriginReader][]uint32
	block      []RowOrigin
	frames     []byte
}

// add takes consecutive rows of another file.
func (w *originWriter) add(from *OriginReader, first, rows int64) (err error) {
	if w.translated == nil {
		w.indexOf, w.translated = map[Origin]uint32{}, map[*OriginReader][]uint32{}
	}
	translated := w.translated[from]
	if translated == nil {
		translated = make([]uint32, len(from.Origins))
		w.translated[from] = translated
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
			w.block[start+i] = WithIndex(row, translated[row>>32]-1)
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

func appendFrame(to, content []byte) []byte {
	frame := compressor().EncodeAll(content, nil)
	return append(binary.AppendUvarint(to, uint64(len(frame))), frame...)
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

// OriginTracker implements columns.Tracker for a merge of files.
type OriginTracker struct {
	writer originWriter
	Inputs []TrackedInput
	err    error
}

// TrackedInput is set as its file is opened, and let go when the last of its rows is written.
type TrackedInput struct {
	Reader    *OriginReader
	Unwritten int64
}

func (t *OriginTracker) Add(index int, first, rows int64) {
	input := &t.Inputs[index]
	if t.err == nil {
		t.err = t.writer.add(input.Reader, first, rows)
	}
	if input.Unwritten -= rows; input.Unwritten == 0 {
		delete(t.writer.translated, input.Reader)
		input.Reader = nil
	}
}

func (t *OriginTracker) Finish() ([]byte, error) {
	for reader := range t.writer.translated {
		clear(reader.decoded)
	}
	return t.writer.finish(), t.err
}
