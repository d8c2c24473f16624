package pqfile

import (
	"fmt"
	"io"
	"os"
	"sync"
)

func scratchError(err error) error {
	if err == nil {
		return nil
	}
	return ioError{fmt.Errorf("spilling pages to disk (free some space, set TMPDIR, or raise --memory-limit): %w", err)}
}

type scratchWriter struct{ file *os.File }

func (w scratchWriter) Write(data []byte) (int, error) {
	written, err := w.file.Write(data)
	return written, scratchError(err)
}

func createScratch(folder string) (*os.File, error) {
	created, err := os.CreateTemp(folder, "pages-")
	if err != nil {
		return nil, scratchError(err)
	}
	// Unlink the file now, so that it disappears even if the process is killed. This fails on Windows.
	_ = os.Remove(created.Name())
	return created, nil
}

// discardScratch closes and deletes a scratch file. It does nothing for nil.
func discardScratch(scratch *os.File) {
	if scratch != nil {
		_ = scratch.Close() // Its content is no longer needed.
		_ = os.Remove(scratch.Name())
	}
}

// sharedScratch is one scratch file that all open columns of a Parquet file share, since there may be thousands
// of them.
type sharedScratch struct {
	mu    sync.Mutex
	File  *os.File
	users int
}

// append adds a section to the file. The caller must call release when it has finished reading the section.
func (s *sharedScratch) append(folder string, fill func(io.Writer) error) (_ *io.SectionReader, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.File == nil {
		if s.File, err = createScratch(folder); err != nil {
			return nil, err
		}
	}
	start, err := s.File.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, scratchError(err)
	}
	if err := fill(scratchWriter{s.File}); err != nil {
		return nil, err
	}
	end, err := s.File.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, scratchError(err)
	}
	s.users++
	return io.NewSectionReader(s.File, start, end-start), nil
}

func (s *sharedScratch) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	if s.users == 0 {
		s.close()
	}
}

func (s *sharedScratch) close() {
	discardScratch(s.File)
	s.File = nil
}
