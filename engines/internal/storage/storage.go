// Package storage reads and writes a lakehouse table's files, on disk or in an object store.
//
// Paths are not URL-decoded, which matches Iceberg's own libraries: "%3A" in a path is those three characters in
// the file's name.
package storage

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// Store holds files. A missing one is reported by a MissingError.
type Store interface {
	Open(ctx context.Context, path string) (File, error)
	// Write creates a file from what fill writes. The file appears complete and durable, or not at all.
	Write(ctx context.Context, path string, fill func(io.Writer) error) error
	// WriteNew creates a file only if it does not exist. Otherwise its error wraps fs.ErrExist. If several
	// writers race, exactly one succeeds.
	WriteNew(ctx context.Context, path string, data []byte) error
	// Remove deletes a file, if it is there.
	Remove(ctx context.Context, path string) error
	// List returns the files, at any depth, whose path starts with prefix.
	List(ctx context.Context, prefix string) ([]Object, error)
	// Folders returns the folders whose path starts with prefix. Unlike List, it does not recurse.
	Folders(ctx context.Context, prefix string) ([]string, error)
}

// File is an open file, which many goroutines may read at once.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Object is a file in a listing.
type Object struct {
	Path     string
	Size     int64
	Modified time.Time
}

// Join appends names to a folder's path or URL.
func Join(folder string, names ...string) string {
	return strings.TrimRight(folder, "/") + "/" + strings.Join(names, "/")
}

// Base is the last name in a path.
func Base(path string) string { return path[strings.LastIndex(path, "/")+1:] }

// Read returns a whole file.
func Read(ctx context.Context, store Store, path string) ([]byte, error) {
	file, err := store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadRange(file, 0, file.Size())
}

// ReadMaybeCompressed is Read for Iceberg's metadata files, which are gzipped if their name says so.
func ReadMaybeCompressed(ctx context.Context, store Store, path string) ([]byte, error) {
	data, err := Read(ctx, store, path)
	if err != nil || !strings.Contains(Base(path), ".gz") {
		return data, err
	}
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, engines.Damaged(path, err)
	}
	if data, err = io.ReadAll(text); err != nil {
		return nil, engines.Damaged(path, err)
	}
	return data, nil
}

// ReadRange returns part of a file, in one request.
func ReadRange(file File, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > file.Size()-offset {
		return nil, engines.Failed.Codef(engines.CodeDamagedFile, "%d bytes at offset %d lie outside a file of %d bytes. "+
			"Restore the file from a backup.", length, offset, file.Size())
	}
	data := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(file, offset, length), data)
	return data, err
}

// Create writes a file and returns its size.
func Create(ctx context.Context, store Store, path string, fill func(io.Writer) error) (int64, error) {
	var counter CountingWriter
	err := store.Write(ctx, path, func(out io.Writer) error {
		if err := faults.At(ctx, faults.WritingFile); err != nil {
			return err
		}
		counter = CountingWriter{Writer: out}
		return fill(&counter)
	})
	if err != nil {
		return 0, fmt.Errorf("writing %s: %w", path, err)
	}
	return counter.Count, nil
}

// CreateFrom writes a file that holds data.
func CreateFrom(ctx context.Context, store Store, path string, data []byte) error {
	_, err := Create(ctx, store, path, fillWith(data))
	return err
}

func fillWith(data []byte) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	}
}

// Copy copies a file's bytes, and returns how many there were.
func Copy(ctx context.Context, from Store, fromPath string, to Store, toPath string) (int64, error) {
	source, err := from.Open(ctx, fromPath)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	return Create(ctx, to, toPath, func(out io.Writer) error {
		_, err := io.CopyBuffer(out, io.NewSectionReader(source, 0, source.Size()), make([]byte, min(source.Size()+1, 8<<20)))
		return err
	})
}

// CountingWriter counts the bytes that pass through it.
type CountingWriter struct {
	Writer io.Writer
	Count  int64
}

// Write implements io.Writer.
func (w *CountingWriter) Write(data []byte) (int, error) {
	written, err := w.Writer.Write(data)
	w.Count += int64(written)
	return written, err
}
