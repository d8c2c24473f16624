package storage

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// TemporarySuffix ends the name of a file that is being written, or whose writer was killed.
const TemporarySuffix = ".tmp"

// Local is the machine's file system. It takes plain paths, file:/path and file:///path.
type Local struct{}

// IsLocal reports whether Local is the store for this path.
func IsLocal(path string) bool {
	return strings.HasPrefix(path, "file:") || !strings.Contains(path, "://")
}

// LocalPath converts a path or file: URL to an operating system path.
func LocalPath(path string) string {
	if rest, isURL := strings.CutPrefix(path, "file:"); isURL {
		path = strings.TrimPrefix(strings.TrimPrefix(rest, "//localhost"), "//")
		if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
			path = drive
		}
	}
	return filepath.FromSlash(path)
}

type localFile struct {
	*os.File
	size int64
}

func (f localFile) Size() int64 { return f.size }

// Open implements Store.
func (Local) Open(_ context.Context, path string) (File, error) {
	file, err := os.Open(LocalPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &MissingError{Path: path}
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return localFile{file, info.Size()}, nil
}

// Write implements Store.
func (Local) Write(_ context.Context, path string, fill func(io.Writer) error) error {
	return WriteLocal(path, fill, os.Rename)
}

// WriteNew implements Store with a hard link, which unlike a rename never replaces a file. The temporary file's
// name starts with a dot, so that readers of a transaction log do not mistake it for an entry.
func (Local) WriteNew(_ context.Context, path string, data []byte) error {
	hidden := strings.TrimSuffix(path, Base(path)) + "." + Base(path)
	return WriteLocal(hidden, fillWith(data), func(temporary, _ string) error { return os.Link(temporary, LocalPath(path)) })
}

// WriteLocal writes a temporary file, and calls publish to give it its final name. It syncs the file and its
// folder, so that a commit never refers to a file that a power cut could lose.
func WriteLocal(path string, fill func(io.Writer) error, publish func(temporary, final string) error) error {
	path = LocalPath(path)
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	// The temporary name starts with the final name, so that a run's clean-up finds it by prefix.
	temporary := path + "." + rand.Text()[:8] + TemporarySuffix
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	defer file.Close()

	syncing := &syncingWriter{file: file}
	buffered := bufio.NewWriterSize(syncing, 64<<10)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := errors.Join(buffered.Flush(), syncing.syncs.Wait(), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := publish(temporary, path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func makeFolder(folder string) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(folder)
	if parent != folder {
		if err := makeFolder(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(folder, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a folder.
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Remove implements Store. It also removes a folder that is empty.
func (Local) Remove(_ context.Context, path string) error {
	if err := os.Remove(LocalPath(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List implements Store. It follows no link below the prefix's folder.
func (Local) List(ctx context.Context, prefix string) ([]Object, error) {
	start := Base(prefix)
	folder := strings.TrimSuffix(prefix, start)
	var objects []Object
	err := fs.WalkDir(os.DirFS(LocalPath(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return ignoreMissing(err)
		}
		wanted := name == "." || strings.HasPrefix(name, start)
		switch {
		case entry.IsDir() && !wanted:
			return fs.SkipDir
		case entry.IsDir() || !wanted:
			return ctx.Err()
		}
		info, err := entry.Info()
		if err == nil {
			objects = append(objects, Object{Path: folder + name, Size: info.Size(), Modified: info.ModTime()})
		}
		return ignoreMissing(err)
	})
	return objects, err
}

// Folders implements Store. A link to a folder counts as one.
func (Local) Folders(_ context.Context, prefix string) ([]string, error) {
	start := Base(prefix)
	parent := strings.TrimSuffix(prefix, start)
	entries, err := os.ReadDir(LocalPath(parent))
	var folders []string
	for _, entry := range entries {
		if entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), start) {
			continue
		}
		if info, err := os.Stat(LocalPath(parent + entry.Name())); err == nil && info.IsDir() {
			folders = append(folders, parent+entry.Name())
		}
	}
	return folders, ignoreMissing(err)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
