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

const scratchPrefix = "_onerow-"

// scratch is where the steps of a run leave things for each other. It is under the table's own
// location, which is all that workers share, in a folder that other tools take as hidden.
type scratch struct {
	store  storage.Store
	folder string
}

func scratchFor(info Info, runID string) scratch {
	return scratch{store: info.Store, folder: storage.Join(cmp.Or(info.ScratchParent, info.Location), scratchPrefix+runID)}
}

func (s scratch) path(name string) string { return storage.Join(s.folder, scratchFormat+name) }

func (s scratch) open(ctx context.Context, name string) (storage.File, error) {
	file, err := s.store.Open(ctx, s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, engines.Outdated.Errorf("The run's scratch file %s is gone.", s.path(name))
	}
	return file, err
}

func save[T any](ctx context.Context, s scratch, name string, value T) error {
	_, err := storage.Create(ctx, s.store, s.path(name), func(out io.Writer) error { return gob.NewEncoder(out).Encode(value) })
	return err
}

func restore[T any](ctx context.Context, s scratch, name string) (value T, err error) {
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

func (s scratch) clear(ctx context.Context) error {
	if err := removeAll(ctx, s.store, s.folder+"/"); err != nil {
		return err
	}
	if storage.IsLocal(s.folder) {
		return s.store.Remove(ctx, s.folder)
	}
	return nil
}

// sections is a scratch file of parts that different readers want. Its name is never used twice,
// so a reader cannot get half of one attempt's file and half of another's.
type sections struct {
	Name string
	Ends []int64
}

func (s scratch) writeSections(ctx context.Context, count int, write func(section int, out io.Writer) error) (sections, error) {
	written := sections{Name: "sections-" + newToken(), Ends: make([]int64, count)}
	_, err := storage.Create(ctx, s.store, s.path(written.Name), func(out io.Writer) error {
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

func (s scratch) readSection(ctx context.Context, from sections, section int, read func(*io.SectionReader) error) error {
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
