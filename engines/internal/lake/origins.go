package lake

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// A file that onerow rewrites from other files records where each row was first committed: the Origin, and the
// row's position in it. This is stored as the file's attachment:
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

// RowOrigin holds the index of an origin in its upper 32 bits, and the row's position in that origin in its lower
// 32 bits.
type RowOrigin = uint64

// WithOriginIndex returns the row with its origin index replaced.
func WithOriginIndex(row RowOrigin, index uint32) RowOrigin {
	return uint64(index)<<32 | uint64(uint32(row))
}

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

// OriginReader reads the origins of one file's rows. It is not safe for concurrent use.
type OriginReader struct {
	path    string
	Origins []Origin
	// blocks is empty if the file itself is the origin of all its rows.
	blocks [][]byte
	// decoded is the block with this number, or nil.
	decoded       []RowOrigin
	decodedNumber int64
}

// ReadOrigins returns a reader of the origins of a file's rows. It reads from source only if the file records
// origins.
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

// OpenOrigins is ReadOrigins for a file that is not open.
func OpenOrigins(ctx context.Context, info Info, file *File) (*OriginReader, error) {
	var source pqread.Source
	if RecordsOrigins(file) {
		var err error
		if source, err = OpenFile(ctx, info, file); err != nil {
			return nil, err
		}
		defer source.Close()
	}
	return ReadOrigins(ctx, file, source)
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
	r.Origins, r.blocks = nil, frames[1:]
	if list, err := decompressor().DecodeAll(frames[0], nil); err != nil || json.Unmarshal(list, &r.Origins) != nil {
		return engines.Damaged(r.path, errBadOrigins)
	}
	return nil
}

// AppendRows appends the origins of the given number of rows, starting at position first.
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

// block returns the decoded block, or nil if it is missing or damaged.
func (r *OriginReader) block(number int64) []RowOrigin {
	if number >= int64(len(r.blocks)) {
		return nil
	}
	if r.decoded == nil || r.decodedNumber != number {
		r.decoded, r.decodedNumber = nil, number
		if runs, err := decompressor().DecodeAll(r.blocks[number], nil); err == nil {
			r.decoded = decodeRuns(runs, len(r.Origins))
		}
	}
	return r.decoded
}

// decodeRuns returns nil if the input is not valid output of encodeRuns.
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
			rows = append(rows, WithOriginIndex(RowOrigin(next[index]), uint32(index)))
			next[index]++
		}
	}
	return rows
}
