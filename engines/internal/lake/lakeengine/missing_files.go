package lakeengine

import (
	"context"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// ExplainFailure implements engines.FailureExplainer. A missing file is a permanent error only if the current
// table still references it.
func (e *Engine) ExplainFailure(ctx context.Context, name engines.TableName, err error) error {
	return storage.ConfirmMissing(err, func() error { return e.stillReferences(ctx, name, storage.MissingPath(err)) })
}

// stillReferences returns a MissingError for the path if the table still requires that file.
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
	// This check finds delete files too. It comes last because it reads the table's whole history.
	needs, err := table.Needs(ctx, lake.ExpiryPolicy{Cutoff: time.Now(), ReleaseUndo: true, Now: time.Now()})
	if err == nil && slices.Contains(needs.Required, path) {
		return &storage.MissingError{Path: path}
	}
	return err
}

// explainStaleScan is ExplainFailure for a step that reads the snapshot of an earlier scan. If another writer has
// cleaned up one of that snapshot's files, the run must scan again.
func (e *Engine) explainStaleScan(ctx context.Context, name engines.TableName, err error) error {
	err = e.ExplainFailure(ctx, name, err)
	if path := storage.MissingPath(err); path != "" && engines.KindOf(err) == "" {
		return engines.Outdated.Errorf("%s: another writer removed %s after the scan.", name, path)
	}
	return err
}
