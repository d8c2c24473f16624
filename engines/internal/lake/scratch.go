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

// scratchFormat starts every scratch file's name, so that a worker of another release finds
// none, and scans again, where it would otherwise misread one.
const scratchFormat = "v2-"

const ScratchPrefix = "_onerow-"

// Scratch is where the steps of a run leave things for each other. It is under the table's own
// location, which is all that workers share, in a folder that other tools take as hidden.
type Scratch struct {
	store  storage.Store
	Folder string
}

func ScratchFor(info Info, runID string) Scratch {
	return Scratch{store: info.Store, Folder: storage.Join(cmp.Or(info.ScratchParent, info.Location), ScratchPrefix+runID)}
}

func (s Scratch) Path(name string) string { return storage.Join(s.Folder, scratchFormat+name) }

func (s Scratch) open(ctx context.Context, name string) (storage.File, error) {
	file, err := s.store.Open(ctx, s.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, engines.Outdated.Errorf("The run's scratch file %s is gone.", s.Path(name))
	}
	return file, err
}

func SaveScratch[T any](ctx context.Context, s Scratch, name string, value T) error {
	_, err := storage.Create(ctx, s.store, s.Path(name), func(out io.Writer) error { return gob.NewEncoder(out).Encode(value) })
	return err
}

func LoadScratch[T any](ctx context.Context, s Scratch, name string) (value T, err error) {
	file, err := s.open(ctx, name)
	if err != nil {
		return value, err
	}
	defer file.Close()
	data, err := storage.ReadRange(file, 0, file.Size())
	if err != nil {
		return value, err
	}
	return value, gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
}

func (s Scratch) Clear(ctx context.Context) error {
	if err := removeAll(ctx, s.store, s.Folder+"/"); err != nil {
		return err
	}
	if storage.IsLocal(s.Folder) {
		return s.store.Remove(ctx, s.Folder)
	}
	return nil
}

// Sections is a scratch file of parts that different readers want. Its name is never used twice,
// so a reader cannot get half of one attempt's file and half of another's.
type Sections struct {
	Name string
	Ends []int64
}

func (s Scratch) WriteSections(ctx context.Context, count int, write func(section int, out io.Writer) error) (Sections, error) {
	written := Sections{Name: "sections-" + NewToken(), Ends: make([]int64, count)}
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

func (s Scratch) ReadSection(ctx context.Context, from Sections, section int, read func(*io.SectionReader) error) error {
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
