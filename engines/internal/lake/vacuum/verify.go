package vacuum

import (
	"context"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

// readNeeds is Table.Needs for a vacuum, which first makes sure that the files which must exist do.
// If damage has changed a path in the log, the real file would otherwise be deleted as an orphan.
func readNeeds(ctx context.Context, table lake.Table, horizon lake.Horizon, stored *inventory) (lake.Needs, error) {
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

// checkPresent opens the files under the table's location that the listing lacks. They may have
// been written since.
func (v *inventory) checkPresent(ctx context.Context, store storage.Store, paths []string) error {
	folder := identity(v.location)
	unlisted := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		spelt := identity(path)
		return v.byIdentity[spelt] != nil || !strings.HasPrefix(spelt, folder) || v.hasFileNamedLike(path)
	})
	return parallel.ForIO(ctx, unlisted, func(ctx context.Context, path string) error {
		file, err := store.Open(ctx, path)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

// hasFileNamedLike reports whether a vacuum would keep some file for the sake of this path.
func (v *inventory) hasFileNamedLike(path string) bool {
	return len(v.find(map[string]lake.Need{path: lake.NeededNow})) > 0
}
