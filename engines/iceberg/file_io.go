package iceberg

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"sync"

	icebergio "github.com/apache/iceberg-go/io"

	"github.com/onerow/onerow/engines/internal/storage"
)

// fileIO adapts a Store to iceberg-go's file interfaces, for files that fit in memory.
type fileIO struct {
	ctx   context.Context
	store storage.Store
}

func (m fileIO) Open(path string) (icebergio.File, error) {
	data, err := storage.Read(m.ctx, m.store, path)
	return readFile{bytes.NewReader(data)}, err
}

func (m fileIO) Remove(path string) error { return m.store.Remove(m.ctx, path) }

func (m fileIO) WriteFile(path string, data []byte) error {
	return storage.CreateFrom(m.ctx, m.store, path, data)
}

func (m fileIO) Create(path string) (icebergio.FileWriter, error) {
	written := new(writtenFile)
	written.close = sync.OnceValue(func() error { return m.WriteFile(path, written.Bytes()) })
	return written, nil
}

type readFile struct{ *bytes.Reader }

func (readFile) Close() error               { return nil }
func (readFile) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

type writtenFile struct {
	bytes.Buffer
	close func() error
}

func (f *writtenFile) Close() error { return f.close() }
