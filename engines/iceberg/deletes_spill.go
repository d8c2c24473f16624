package iceberg

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	maxSpillFiles = 256
	spillBuffer   = 32 << 10
	// deleteKeyMarker, in a record's row field, marks a deleted key. Any other value identifies a row of a data
	// file.
	deleteKeyMarker = math.MaxUint64
	// A record is a key's length, a sequence number and a row, and then the key.
	spillHeaderSize = 4 + 8 + 8
)

// keySpill is a hash join on disk, for more equality deletes than fit in memory. All of the deleted
// keys must be added before any row.
type keySpill struct {
	folder  string
	files   []*os.File
	writers []*bufio.Writer
	record  []byte
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("spilling equality deletes to disk (free some space, set TMPDIR, or raise --memory-limit): %w", err)
}

// start creates the spill files and writes the keys that have been read so far.
func (s *keySpill) start(keys *deletedKeys, files int) error {
	for range min(files, maxSpillFiles) {
		file, err := os.CreateTemp(s.folder, "deletes-")
		if err != nil {
			return spillError(err)
		}
		// Unlink the file now, so that it disappears even if the process crashes. This fails on Windows.
		_ = os.Remove(file.Name())
		s.files, s.writers = append(s.files, file), append(s.writers, bufio.NewWriterSize(file, spillBuffer))
	}
	for key, sequence := range keys.deletedAt {
		if err := s.add([]byte(key), sequence, deleteKeyMarker); err != nil {
			return err
		}
	}
	return nil
}

func (s *keySpill) add(key []byte, sequence int64, row uint64) error {
	if len(s.writers) == 0 {
		return spillError(os.ErrClosed) // start has failed in another goroutine.
	}
	s.record = binary.LittleEndian.AppendUint32(s.record[:0], uint32(len(key)))
	s.record = binary.LittleEndian.AppendUint64(s.record, uint64(sequence))
	s.record = append(binary.LittleEndian.AppendUint64(s.record, row), key...)
	_, err := s.writers[xxh3.Hash(key)%uint64(len(s.writers))].Write(s.record)
	return spillError(err)
}

// join visits the rows that are deleted.
func (s *keySpill) join(ctx context.Context, visit func(row uint64)) error {
	for i, file := range s.files {
		if err := errors.Join(ctx.Err(), spillError(s.writers[i].Flush())); err != nil {
			return err
		}
		if err := joinFile(bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), spillBuffer), visit); err != nil {
			return spillError(err)
		}
	}
	return nil
}

func joinFile(in io.Reader, visit func(row uint64)) error {
	keys, header := newDeletedKeys(), make([]byte, spillHeaderSize)
	var key []byte
	for {
		if _, err := io.ReadFull(in, header); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		length := int(binary.LittleEndian.Uint32(header))
		sequence, row := int64(binary.LittleEndian.Uint64(header[4:])), binary.LittleEndian.Uint64(header[12:])
		key = slices.Grow(key[:0], length)[:length]
		if _, err := io.ReadFull(in, key); err != nil {
			return err
		}
		if row == deleteKeyMarker {
			keys.add(key, sequence)
		} else if keys.isDeleted(key, sequence) {
			visit(row)
		}
	}
}

func (s *keySpill) close() {
	for _, file := range s.files {
		_ = file.Close() // Its content is no longer needed.
		_ = os.Remove(file.Name())
	}
}
