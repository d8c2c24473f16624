package laketest

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/onerow/onerow/engines/internal/storage"
)

// fileStore is the local disk, as onerow reaches it. It notes which files are opened.
type fileStore struct {
	storage.Local

	mutex  sync.Mutex
	opened map[string]bool
}

// Open implements storage.Store.
func (s *fileStore) Open(ctx context.Context, path string) (storage.File, error) {
	s.mutex.Lock()
	s.opened[path] = true
	s.mutex.Unlock()
	return s.Local.Open(ctx, path)
}

// Write implements storage.Store. It does not sync, which would take most of a test's time.
func (s *fileStore) Write(_ context.Context, path string, fill func(io.Writer) error) error {
	var data bytes.Buffer
	if err := fill(&data); err != nil {
		return err
	}
	return writeFile(path, data.Bytes())
}

func (s *fileStore) takeOpened() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer clear(s.opened)
	return slices.Sorted(maps.Keys(s.opened))
}

// writeFile makes the file appear whole or not at all.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary := path + "." + rand.Text()[:8] + storage.TemporarySuffix
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
