// Package folders finds the tables that are folders under one root, with no catalog, and checks that their store can
// commit atomically.
package folders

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
)

// Root is the storage that holds a connection's tables.
type Root struct {
	Store storage.Store
	// Location is a canonical path or a URL, with no slash at its end.
	Location string
	// Guards are the reasons, if any, why no table under this root may be changed.
	Guards []engines.Warning
	// needsProbe is true until a probe has shown that the store honours conditional writes.
	needsProbe atomic.Bool
}

// Open opens a local folder or an object store's URL. allowS3Writes is the user's promise that every other writer
// commits with If-None-Match.
func Open(location string, stores *storage.Opener, settings storage.Settings, allowS3Writes bool) (*Root, error) {
	if storage.IsLocal(location) {
		return openFolder(storage.LocalPath(location))
	}
	// Errors do not quote the root, because an invalid one may contain a secret.
	if strings.Contains(location, "?") {
		return nil, engines.Invalid.Errorf(`The root must hold no password or token. Put those under "storage:", or for Iceberg under "catalog:".`)
	}
	store, err := stores.At(location, settings, nil)
	if err != nil {
		return nil, err
	}
	scheme, inBucket, _ := strings.Cut(location, "://")
	opened := &Root{Store: store, Location: scheme + "://" + path.Clean(inBucket)}
	if isS3 := storage.IsS3(location); isS3 && allowS3Writes {
		opened.needsProbe.Store(true)
	} else if isS3 {
		opened.Guards = []engines.Warning{{Code: "s3_writes", Refuses: true, Message: "On S3, open-source Spark commits " +
			"without If-None-Match, and can overwrite a commit that onerow makes at the same moment. If no such writer " +
			`touches these tables while onerow does, set "allow_s3_writes: true" on the connection, ` +
			"or give --allow-s3-writes with a table's URL."}}
	}
	return opened, nil
}

// openFolder resolves the folder to its canonical path, because that path is part of a Delta table's id.
func openFolder(folder string) (*Root, error) {
	resolved, err := filepath.Abs(folder)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if info, statErr := os.Stat(resolved); err != nil || statErr != nil || !info.IsDir() {
		return nil, engines.Invalid.Errorf(`The root %s is not a folder that can be opened. Check "root:" or "warehouse:" in the config.`, folder)
	}
	return &Root{Store: storage.Local{}, Location: strings.TrimSuffix(filepath.ToSlash(resolved), "/")}, nil
}

// CheckConditionalWrites rejects an S3-compatible store that ignores If-None-Match, as some do.
func (r *Root) CheckConditionalWrites(ctx context.Context, folder string) error {
	if !r.needsProbe.Load() {
		return nil
	}
	return r.ProbeConditionalWrites(ctx, folder)
}

// ProbeConditionalWrites tries a conditional write in the folder.
func (r *Root) ProbeConditionalWrites(ctx context.Context, folder string) error {
	probe := storage.Join(folder, "_onerow-probe-"+rand.Text())
	defer func() { _ = r.Store.Remove(context.WithoutCancel(ctx), probe) }() // A leftover probe file is harmless.
	if err := r.Store.WriteNew(ctx, probe, []byte{1}); err != nil {
		return err
	}
	switch err := r.Store.WriteNew(ctx, probe, []byte{2}); {
	case err == nil:
		return engines.Refused.Errorf("The store at %s ignores If-None-Match, so one commit could overwrite another. "+
			"Upgrade it to a release with conditional writes.", r.Location)
	case !errors.Is(err, fs.ErrExist):
		return err
	}
	r.needsProbe.Store(false)
	return nil
}
