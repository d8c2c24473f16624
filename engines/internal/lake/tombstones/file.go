package tombstones

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
)

// A file is one zstd stream of gob values: a header, any number of blocks, and a block without rows.

// format is the version that this release writes, and the newest that it reads. It covers the representation of
// values in package columns too.
const format = 1

type header struct {
	Format int
	// Types describes the key columns, and then the order columns.
	Types    []storedType
	Segments []segment
}

type storedType struct {
	Kind, Scale int
	Nanos       bool
}

// segment describes the tombstones of one run.
type segment struct {
	RunID string
	// Snapshot is the run's commit. It is empty in a pending file.
	Snapshot       string
	Created, Until time.Time
	// Checkpoint marks a segment without tombstones. It says that no earlier segment had been rolled back as of
	// Snapshot, so that the next run need not read the table's history from further back.
	Checkpoint bool
}

type block struct {
	// Segment is an index in the header's list.
	Segment, Rows int
	Columns       []storedVector
}

type storedVector struct {
	Ints []int64
	Null []bool
	Data []byte
	Ends []int
}

func storedTypes(ranked []columns.Column) (types []storedType) {
	for _, column := range ranked {
		as := column.Type()
		if as.Kind.IsFloat() {
			as.Kind = columns.Float64 // A float keeps its representation when its column is widened.
		}
		types = append(types, storedType{int(as.Kind), as.Scale, as.Nanos})
	}
	return types
}

func blockOf(batch columns.Batch) block {
	stored := block{Rows: batch.Rows}
	for _, vector := range batch.Vectors {
		stored.Columns = append(stored.Columns, storedVector{vector.Ints, vector.Null, vector.Data, vector.Ends})
	}
	return stored
}

func (b block) batch() columns.Batch {
	batch := columns.Batch{Rows: b.Rows}
	for _, stored := range b.Columns {
		batch.Vectors = append(batch.Vectors, &columns.Vector{Ints: stored.Ints, Null: stored.Null, Data: stored.Data, Ends: stored.Ends})
	}
	return batch
}

func writeFile(ctx context.Context, store storage.Store, path string, head header, fill func(add func(block) error) error) error {
	_, err := storage.Create(ctx, store, path, func(out io.Writer) error {
		compressed, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<17))
		if err != nil {
			return err
		}
		encoder := gob.NewEncoder(compressed)
		head.Format = format
		if err := encoder.Encode(head); err != nil {
			return err
		}
		if err := fill(func(next block) error { return encoder.Encode(next) }); err != nil {
			return err
		}
		return errors.Join(encoder.Encode(block{}), compressed.Close())
	})
	return err
}

// readFile returns a file's header. Unless visit is nil, it also verifies the file and visits its blocks.
func readFile(ctx context.Context, store storage.Store, path string, visit func(block) error) (head header, err error) {
	data, err := storage.Read(ctx, store, path)
	if err != nil {
		return head, err
	}
	damaged := engines.Failed.Codef(engines.CodeDamagedFile, "%s, which remembers deleted keys, is damaged. "+
		"Restore the file from a backup, or remove it to forget those keys.", path)
	stream, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return head, err
	}
	defer stream.Close()
	if visit != nil {
		// The checksum comes last, and no damaged block may be used before it is seen.
		if _, err := io.Copy(io.Discard, stream); err != nil || stream.Reset(bytes.NewReader(data)) != nil {
			return head, damaged
		}
	}
	decoder := gob.NewDecoder(stream)
	if decoder.Decode(&head) != nil {
		return head, damaged
	} else if head.Format > format {
		return head, engines.Refused.Errorf("%s was written by a newer onerow. Upgrade onerow.", path)
	}
	for visit != nil {
		var next block
		if decoder.Decode(&next) != nil {
			return head, damaged
		} else if next.Rows == 0 {
			break
		}
		if err := visit(next); err != nil {
			return head, err
		}
	}
	return head, nil
}
