package lakeengine

import (
	"context"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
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
	if slices.ContainsFunc(snapshot.Files(), func(file *lake.File) bool { return file.Path == path }) {
		return &storage.MissingError{Path: path}
	}
	// This reads the whole history, and so comes last. It finds the files of deletes.
	needs, err := table.Needs(ctx, lake.Horizon{Cutoff: time.Now(), ReleaseUndo: true, Now: time.Now()})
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
