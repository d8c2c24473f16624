package keyscan

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/internal/faults"
)

const (
	// indexFormat changes with the format of an index or of a record, and with the encoding of any value.
	indexFormat = "v1"
	// indexLifetime is how long a rule's indexes are kept after its last run.
	indexLifetime = 7 * engines.Day
	// indexBytesPerRow is the room that is set aside for an index before its size is known.
	indexBytesPerRow = 48
)

var errIndexLimit = errors.New("the indexes have reached their limit")

// IndexFolder holds one rule's indexes of data files, on the worker's own disk. A data file never changes, so its
// index never becomes outdated. Any of them may be missing or damaged, which costs only time.
type IndexFolder struct {
	root, path string
	limit      int64
	// used returns the size of all rules' indexes, including those that are being written.
	used func() *atomic.Int64
}

// OpenIndexFolder removes the indexes that are no longer needed, given all the files that the rule applies to.
func (s *Scanner) OpenIndexFolder(ctx context.Context, files []*FileScan) *IndexFolder {
	if s.Resources.StateDir == "" || s.Rule.WholeRow {
		return nil // An index of whole rows would be a copy of the table.
	}
	root := filepath.Join(s.Resources.StateDir, "indexes")
	folder := &IndexFolder{root: root, path: filepath.Join(root, lake.Digest(indexFormat, s.Rule.RankDigest, fmt.Sprint(faults.HashMask(ctx))))}
	folder.limit, folder.used = s.Resources.IndexBytes(), sync.OnceValue(folder.measure)
	_ = os.Chtimes(folder.path, time.Time{}, time.Now())
	removeEntries(root, func(rule fs.DirEntry) bool {
		info, err := rule.Info()
		return err == nil && time.Since(info.ModTime()) > indexLifetime
	})
	live := make(map[string]bool, len(files))
	for _, file := range files {
		live[indexName(file)] = true
	}
	removeEntries(folder.path, func(index fs.DirEntry) bool { return !live[index.Name()] })
	return folder
}

func removeEntries(folder string, unwanted func(fs.DirEntry) bool) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if unwanted(entry) {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}

// measure also removes indexes beyond the limit, which may have been lowered.
func (f *IndexFolder) measure() *atomic.Int64 {
	used := new(atomic.Int64)
	paths, _ := fs.Glob(os.DirFS(f.root), "*/*")
	for _, path := range paths {
		if info, err := os.Stat(filepath.Join(f.root, path)); err == nil && used.Add(info.Size()) > f.limit {
			_ = os.Remove(filepath.Join(f.root, path))
			used.Add(-info.Size())
		}
	}
	return used
}

func indexName(file *FileScan) string {
	return lake.Digest(file.ID, fmt.Sprint(file.TotalRows, file.file.Size))
}

func (f *IndexFolder) pathOf(file *FileScan) string { return filepath.Join(f.path, indexName(file)) }

// Has reports whether a file seems to have an index.
func (f *IndexFolder) Has(file *FileScan) bool {
	_, err := os.Stat(f.pathOf(file))
	return err == nil
}

// HasRoomFor reports whether the files' indexes are likely to fit within the limit.
func (f *IndexFolder) HasRoomFor(files []*FileScan) bool {
	return len(files) == 0 || f.used().Load()+indexBytesPerRow*CountRows(files) <= f.limit
}

// create stores the index that fill writes, unless there is no room for it. It does not wait for the disk, because
// checksums reveal an index that a crash has cut short.
func (f *IndexFolder) create(file *FileScan, fill func(io.Writer) error) error {
	size := indexBytesPerRow * file.Rows
	defer f.used().Add(-size)
	if f.used().Add(size) > f.limit {
		return errIndexLimit
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	out, err := os.CreateTemp(f.path, "new-")
	if err != nil {
		return err
	}
	defer os.Remove(out.Name())
	defer out.Close()
	buffered := bufio.NewWriterSize(out, 256<<10)
	if err := errors.Join(fill(buffered), buffered.Flush()); err != nil {
		return err
	}
	written, err := out.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, out.Close()); err != nil {
		return err
	}
	if f.used().Add(written)-size > f.limit {
		f.used().Add(-written)
		return errIndexLimit
	}
	return os.Rename(out.Name(), f.pathOf(file))
}
