package lake

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// ExplainFailure implements engines.Explainer. A missing file is final only if the table, as it is
// now, still references it.
func (e *Engine) ExplainFailure(ctx context.Context, name engines.TableName, err error) error {
	return storage.ConfirmMissing(err, func() error { return e.stillReferences(ctx, name, storage.MissingPath(err)) })
}

// stillReferences returns a MissingError for the path if the table cannot do without that file.
func (e *Engine) stillReferences(ctx context.Context, name engines.TableName, path string) error {
	table, err := e.catalog.Load(ctx, name)
	if err != nil {
		return err
	}
	snapshot, err := table.Snapshot(ctx, table.Info().Current)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(snapshot.Files(), func(file *File) bool { return file.Path == path }) {
		return &storage.MissingError{Path: path}
	}
	// This reads the whole history, and so comes last. It finds the files of deletes.
	needs, err := table.Needs(ctx, Horizon{Cutoff: time.Now(), ReleaseUndo: true, Now: time.Now()})
	if err == nil && slices.Contains(needs.Required, path) {
		return &storage.MissingError{Path: path}
	}
	return err
}

// explainPinned is for a step that reads the state of an earlier scan. If another writer has
// cleaned up one of that state's files, only a new scan can help.
func (e *Engine) explainPinned(ctx context.Context, name engines.TableName, err error) error {
	err = e.ExplainFailure(ctx, name, err)
	if path := storage.MissingPath(err); path != "" && engines.KindOf(err) == "" {
		return engines.Outdated.Errorf("%s: another writer removed %s after the scan.", name, path)
	}
	return err
}

// readNeeds is Table.Needs for a vacuum, which first makes sure that the files which must exist do.
// If damage has changed a path in the log, the real file would otherwise be deleted as an orphan.
func readNeeds(ctx context.Context, table Table, horizon Horizon, stored *inventory) (Needs, error) {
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
	return eachWaiting(ctx, unlisted, func(ctx context.Context, path string) error {
		file, err := store.Open(ctx, path)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

// hasFileNamedLike reports whether a vacuum would keep some file for the sake of this path.
func (v *inventory) hasFileNamedLike(path string) bool {
	return len(v.find(map[string]Need{path: NeededNow})) > 0
}
