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

// IsNotAllowed reports whether a store will not list or delete. Table buckets do neither, and
// remove unreferenced files by themselves, so cleaning up is then left to them.
func IsNotAllowed(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
}

// ListIfAllowed returns the files whose paths start with one of the prefixes.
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

// PathPrefixes returns how the paths start of all the files that were given this start of a name.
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
	left, err := ListIfAllowed(ctx, info.Store, PathPrefixes(info, RunPrefix(runID))...)
	if err != nil {
		return err
	}
	// Files are matched by their last name, since a listing may spell the rest in another way.
	referenced := map[string]bool{}
	isReferenced := func(file storage.Object) bool { return referenced[storage.Base(file.Path)] }
	var committersOwn []string
	if commit != nil && len(left) > 0 {
		added, err := table.Added(ctx, commit.Commit)
		if err != nil {
			return err
		}
		for _, path := range added {
			referenced[storage.Base(path)] = true
		}
		left, committersOwn = slices.DeleteFunc(left, isReferenced), PathPrefixes(info, commit.Attempt)
	}

	// What the committing attempt left is from the races that it lost. Anything else is checked
	// against the whole table, which costs more, so that no mistake about a name can cost a row.
	mayBeInUse := func(file storage.Object) bool {
		return !slices.ContainsFunc(committersOwn, func(prefix string) bool { return strings.HasPrefix(file.Path, prefix) })
	}
	if slices.ContainsFunc(left, mayBeInUse) {
		needs, err := table.Needs(ctx, Horizon{})
		if err != nil {
			return err
		}
		for path := range needs.Files {
			referenced[storage.Base(path)] = true
		}
	}
	return removeIfAllowed(ctx, info.Store, slices.DeleteFunc(left, isReferenced))
}
