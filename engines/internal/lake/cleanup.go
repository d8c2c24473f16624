package lake

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

// IsNotAllowed reports whether the error means that the store does not allow listing or deleting. Table buckets,
// such as S3 Tables, allow neither. They remove unreferenced files themselves, so the cleanup is left to them.
func IsNotAllowed(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
}

// ListIfAllowed returns the files whose paths start with one of the prefixes. It is not an error if the store does
// not allow listing.
func ListIfAllowed(ctx context.Context, store storage.Store, prefixes ...string) (listed []storage.Object, _ error) {
	for _, prefix := range slices.Compact(prefixes) {
		objects, err := store.List(ctx, prefix)
		if err != nil && !IsNotAllowed(err) {
			return nil, err
		}
		listed = append(listed, objects...)
	}
	return listed, nil
}

func removeIfAllowed(ctx context.Context, store storage.Store, objects []storage.Object) error {
	err := parallel.ForIO(ctx, objects, func(ctx context.Context, object storage.Object) error { return store.Remove(ctx, object.Path) })
	if IsNotAllowed(err) {
		return nil
	}
	return err
}

// removeAll removes the files whose paths start with one of the prefixes.
func removeAll(ctx context.Context, store storage.Store, prefixes ...string) error {
	objects, err := ListIfAllowed(ctx, store, prefixes...)
	if err != nil {
		return err
	}
	return removeIfAllowed(ctx, store, objects)
}

// PathPrefixes returns the path prefixes of all the data, delete and metadata files written with the given name
// prefix.
func PathPrefixes(info Info, name string) []string {
	prefixes := []string{storage.Join(info.DataFolder, name)}
	if info.DeletesPrefix != nil {
		prefixes = append(prefixes, storage.Join(info.DataFolder, info.DeletesPrefix(name)))
	}
	if info.MetadataPrefix != nil {
		name = info.MetadataPrefix(name)
	}
	return append(prefixes, storage.Join(info.MetadataFolder, name))
}

// RemoveLeftovers removes the files that a run wrote and that no version of the table references.
// The commit is the run's own, or nil if it made none.
func RemoveLeftovers(ctx context.Context, table Table, runID string, commit *OwnCommit) error {
	info := table.Info()
	leftovers, err := ListIfAllowed(ctx, info.Store, PathPrefixes(info, RunPrefix(runID))...)
	if err != nil {
		return err
	}
	// Match files by base name, because a listing may write the rest of the path differently from the metadata.
	referenced := map[string]bool{}
	isReferenced := func(file storage.Object) bool { return referenced[storage.Base(file.Path)] }
	var committerPrefixes []string
	if commit != nil && len(leftovers) > 0 {
		added, err := table.AddedFiles(ctx, commit.Commit)
		if err != nil {
			return err
		}
		for _, path := range added {
			referenced[storage.Base(path)] = true
		}
		leftovers, committerPrefixes = slices.DeleteFunc(leftovers, isReferenced), PathPrefixes(info, commit.Attempt)
	}

	// Unreferenced files of the committing attempt come from its tries that hit a conflict, and are safe to
	// delete. Any other file is checked against everything that the table references. That is slower, but it
	// ensures that a wrong assumption about a file name cannot lose data.
	mayBeInUse := func(file storage.Object) bool {
		return !slices.ContainsFunc(committerPrefixes, func(prefix string) bool { return strings.HasPrefix(file.Path, prefix) })
	}
	if slices.ContainsFunc(leftovers, mayBeInUse) {
		needs, err := table.Needs(ctx, ExpiryPolicy{})
		if err != nil {
			return err
		}
		for path := range needs.Files {
			referenced[storage.Base(path)] = true
		}
	}
	return removeIfAllowed(ctx, info.Store, slices.DeleteFunc(leftovers, isReferenced))
}
