package delta

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/budget"
)

// root is the storage that holds a connection's tables.
type root struct {
	store    storage.Store
	location string
	close    func() error
	// guards are the reasons, if any, why no table under this root may be changed.
	guards []engines.Warning
	// needsProbe is true until a probe has shown that the store honours conditional writes.
	needsProbe atomic.Bool
}

func openRoot(config Config, memory *budget.Memory) (*root, error) {
	switch {
	case config.Root == "":
		return nil, engines.Invalid.Errorf(`The root is empty. Set "root:" to the folder that holds the tables.`)
	case storage.IsLocal(config.Root):
		return openFolder(storage.LocalPath(config.Root))
	}
	return openBucket(config, memory)
}

// openFolder resolves the folder to its canonical path, because that path is part of each table's id.
func openFolder(folder string) (*root, error) {
	resolved, err := filepath.Abs(folder)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if info, statErr := os.Stat(resolved); err != nil || statErr != nil || !info.IsDir() {
		return nil, engines.Invalid.Errorf(`The root %s is not a folder that can be opened. Check "root:" in the config.`, folder)
	}
	return &root{store: localStore{}, location: strings.TrimSuffix(filepath.ToSlash(resolved), "/"), close: func() error { return nil }}, nil
}

// localStore also removes a run's deletion vector folder once it is empty.
type localStore struct{ storage.Local }

func (s localStore) Remove(ctx context.Context, file string) error {
	err := s.Local.Remove(ctx, file)
	if folder := path.Dir(file); isVectorFolder(folder) {
		_ = s.Local.Remove(ctx, folder) // This fails, harmlessly, if the folder is not empty.
	}
	return err
}

func openBucket(config Config, memory *budget.Memory) (*root, error) {
	// Errors do not quote the root, because an invalid one may contain a secret.
	scheme, inBucket, _ := strings.Cut(config.Root, "://")
	if strings.Contains(config.Root, "?") {
		return nil, engines.Invalid.Errorf(`The root must hold no password or token. Put those under "storage:".`)
	}
	stores := storage.NewOpener(memory)
	store, err := stores.At(config.Root, config.Storage, nil)
	if err != nil {
		return nil, err
	}
	opened := &root{store: store, location: scheme + "://" + path.Clean(inBucket), close: stores.Close}
	if isS3 := storage.IsS3(config.Root); isS3 && config.AllowS3Writes {
		opened.needsProbe.Store(true)
	} else if isS3 {
		opened.guards = []engines.Warning{{Code: "s3_writes", Refuses: true, Message: "On S3, open-source Spark commits " +
			"without If-None-Match, and can overwrite a commit that onerow makes at the same moment. If no such writer " +
			`touches these tables while onerow does, set "allow_s3_writes: true" on the connection, ` +
			"or give --allow-s3-writes with a table's URL."}}
	}
	return opened, nil
}

// checkConditionalWrites rejects an S3-compatible store that ignores If-None-Match, as some do.
func (r *root) checkConditionalWrites(ctx context.Context, folder string) error {
	if !r.needsProbe.Load() {
		return nil
	}
	return r.probeConditionalWrites(ctx, folder)
}

func (r *root) probeConditionalWrites(ctx context.Context, folder string) error {
	probe := storage.Join(folder, "_onerow-probe-"+rand.Text())
	defer func() { _ = r.store.Remove(context.WithoutCancel(ctx), probe) }() // A leftover probe file is harmless.
	if err := r.store.WriteNew(ctx, probe, []byte{1}); err != nil {
		return err
	}
	switch err := r.store.WriteNew(ctx, probe, []byte{2}); {
	case err == nil:
		return engines.Refused.Errorf("The store at %s ignores If-None-Match, so one commit could overwrite another. "+
			"Upgrade it to a release with conditional writes.", r.location)
	case !errors.Is(err, fs.ErrExist):
		return err
	}
	r.needsProbe.Store(false)
	return nil
}
