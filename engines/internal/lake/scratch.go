package lake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// scratchFormat starts every scratch file's name. A worker of a release with another format then finds no file and
// scans again, instead of misreading one.
const scratchFormat = "v3-"

// ScratchPrefix starts the name of every scratch folder. The run's id follows it.
const ScratchPrefix = "_onerow-"

// Scratch is the folder in which the steps of a run pass data to each other. It is under the table's location, the
// only storage that all workers share, and has a name that other tools treat as hidden.
type Scratch struct {
	store  storage.Store
	Folder string
}

// ScratchFor returns a run's scratch folder. It does not create it.
func ScratchFor(info Info, runID string) Scratch {
	return Scratch{store: info.Store, Folder: storage.Join(cmp.Or(info.ScratchParent, info.Location), ScratchPrefix+runID)}
}

// Path returns the full path of the scratch file with this name.
func (s Scratch) Path(name string) string { return storage.Join(s.Folder, scratchFormat+name) }

func (s Scratch) open(ctx context.Context, name string) (storage.File, error) {
	file, err := s.store.Open(ctx, s.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, engines.Outdated.Errorf("The run's scratch file %s is gone.", s.Path(name))
	}
	return file, err
}

// SaveScratch writes a value to a scratch file, encoded with gob.
func SaveScratch[T any](ctx context.Context, s Scratch, name string, value T) error {
	_, err := storage.Create(ctx, s.store, s.Path(name), func(out io.Writer) error { return gob.NewEncoder(out).Encode(value) })
	return err
}

// LoadScratch reads a value that SaveScratch wrote. If the file is missing, the error's kind is Outdated.
func LoadScratch[T any](ctx context.Context, s Scratch, name string) (value T, err error) {
	data, err := s.Read(ctx, name)
	if err != nil {
		return value, err
	}
	return value, gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
}

// Write writes a scratch file.
func (s Scratch) Write(ctx context.Context, name string, data []byte) error {
	return storage.CreateFrom(ctx, s.store, s.Path(name), data)
}

// Read returns a whole scratch file. If the file is missing, the error's kind is Outdated.
func (s Scratch) Read(ctx context.Context, name string) ([]byte, error) {
	file, err := s.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return storage.ReadRange(file, 0, file.Size())
}

// Clear removes the scratch folder and all of its files.
func (s Scratch) Clear(ctx context.Context) error {
	if err := removeAll(ctx, s.store, s.Folder+"/"); err != nil {
		return err
	}
	if storage.IsLocal(s.Folder) {
		return s.store.Remove(ctx, s.Folder)
	}
	return nil
}

// SectionedFile is a scratch file made of sections that different workers read. Its name is unique, so a reader
// cannot get half of one attempt's file and half of another's.
type SectionedFile struct {
	Name string
	Ends []int64
}

// WriteSections writes a new SectionedFile, calling write once for each section, in order.
func (s Scratch) WriteSections(ctx context.Context, count int, write func(section int, out io.Writer) error) (SectionedFile, error) {
	written := SectionedFile{Name: "sections-" + NewToken(), Ends: make([]int64, count)}
	_, err := storage.Create(ctx, s.store, s.Path(written.Name), func(out io.Writer) error {
		counter := &storage.CountingWriter{Writer: out}
		for section := range count {
			if err := write(section, counter); err != nil {
				return err
			}
			written.Ends[section] = counter.Count
		}
		return nil
	})
	return written, err
}

// ReadSection calls read with one section of the file, unless that section is empty.
func (s Scratch) ReadSection(ctx context.Context, from SectionedFile, section int, read func(*io.SectionReader) error) error {
	var start int64
	if section > 0 {
		start = from.Ends[section-1]
	}
	if from.Ends[section] == start {
		return nil
	}
	file, err := s.open(ctx, from.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(io.NewSectionReader(file, start, from.Ends[section]-start))
}
