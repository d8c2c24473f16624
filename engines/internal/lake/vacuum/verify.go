package vacuum

import (
	"context"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

// readNeeds calls Table.Needs, and verifies that the required files exist. Without that check, a corrupted path in
// the table's log would cause the real file to be deleted as an orphan.
func readNeeds(ctx context.Context, table lake.Table, horizon lake.ExpiryPolicy, stored *inventory) (lake.Needs, error) {
	needs, err := table.Needs(ctx, horizon)
	if err == nil {
		err = stored.checkPresent(ctx, table.Info().Store, needs.Required)
	}
	return needs, storage.ConfirmMissing(err, func() error {
		table, reloadErr := table.Reload(ctx)
		if reloadErr != nil {
			return reloadErr
		}
		needs, needsErr := table.Needs(ctx, horizon)
		if needsErr == nil && slices.Contains(needs.Required, storage.MissingPath(err)) {
			return err
		}
		return needsErr
	})
}

// checkPresent tries to open each path under the table's location that is not in the listing, because the file may
// have been written after the listing.
func (v *inventory) checkPresent(ctx context.Context, store storage.Store, paths []string) error {
	folder := normalizePath(v.location)
	unlisted := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		normalized := normalizePath(path)
		return v.byNormalizedPath[normalized] != nil || !strings.HasPrefix(normalized, folder) || v.hasFileNamedLike(path)
	})
	return parallel.ForIO(ctx, unlisted, func(ctx context.Context, path string) error {
		file, err := store.Open(ctx, path)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

// hasFileNamedLike reports whether this path would make a vacuum keep any listed file.
func (v *inventory) hasFileNamedLike(path string) bool {
	return len(v.find(map[string]lake.Need{path: lake.NeededNow})) > 0
}
