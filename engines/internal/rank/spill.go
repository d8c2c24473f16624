package rank

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const streamBuffer = 256 << 10

// spillFile holds the records that a Writer had no memory for. Each spill appends a run, which holds the chunks of
// every bucket in bucket order.
type spillFile struct {
	file *os.File
	// removeOnClose is set on systems that cannot remove an open file.
	removeOnClose bool
	out           *bufio.Writer
	size          int64
	// runs holds, for each run, where each bucket starts and where the last one ends.
	runs [][]int64
}

func (s *spillFile) appendRun(folder string, buckets int, eachChunk func(int, func([]uint64) error) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("spilling keys to disk (free some space, set TMPDIR, or raise --memory-limit): %w", err)
		}
	}()
	if s.file == nil {
		if s.file, err = os.CreateTemp(folder, "keys-"); err != nil {
			return err
		}
		// Unlink the file now, so that it disappears however the process ends.
		s.removeOnClose = os.Remove(s.file.Name()) != nil
		s.out = bufio.NewWriterSize(s.file, streamBuffer)
	}
	starts := make([]int64, buckets+1)
	for bucket := range buckets {
		starts[bucket] = s.size
		err := eachChunk(bucket, func(words []uint64) error {
			s.size += 8 + 8*int64(len(words))
			return writeChunk(s.out, words)
		})
		if err != nil {
			return err
		}
	}
	starts[buckets] = s.size
	s.runs = append(s.runs, starts)
	return s.out.Flush()
}

func (s *spillFile) eachChunk(bucket int, reader *chunkReader, visit func([]uint64) error) error {
	for _, starts := range s.runs {
		if err := reader.each(io.NewSectionReader(s.file, starts[bucket], starts[bucket+1]-starts[bucket]), visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *spillFile) close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if s.removeOnClose {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}

// writeChunk writes a count of words, and then the words.
func writeChunk(out *bufio.Writer, words []uint64) error {
	if _, err := out.Write(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), uint64(len(words)))); err != nil {
		return err
	}
	_, err := out.Write(asBytes(words))
	return err
}

// chunkReader reads what writeChunk wrote, keeping its buffers from one section to the next.
type chunkReader struct {
	in    *bufio.Reader
	count [8]byte
	words []uint64
}

func (r *chunkReader) each(section *io.SectionReader, visit func([]uint64) error) error {
	if r.in == nil {
		r.in = bufio.NewReaderSize(section, streamBuffer)
	}
	r.in.Reset(section)
	for left := section.Size(); left > 0; left -= 8 + 8*int64(len(r.words)) {
		if _, err := io.ReadFull(r.in, r.count[:]); err != nil {
			return err
		}
		count := binary.LittleEndian.Uint64(r.count[:])
		if count > uint64(left)/8 {
			return errors.New("a scratch file of keys is damaged")
		}
		r.words = slices.Grow(r.words[:0], int(count))[:count]
		if _, err := io.ReadFull(r.in, asBytes(r.words)); err != nil {
			return err
		}
		if err := visit(r.words); err != nil {
			return err
		}
	}
	return nil
}
