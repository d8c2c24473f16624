package laketest

import (
	"context"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

const retentionDays = 7

// table implements lake.Table.
type table struct {
	catalog *catalog
	metadata
}

// Info implements lake.Table.
func (t *table) Info() lake.Info {
	return lake.Info{
		Format:       "laketest",
		Capabilities: engines.Capabilities{DataFiles: true, StateName: "snapshot", RetentionDays: retentionDays},
		ID:           t.id, Schema: schemaOf(t.layout), Identifier: t.layout.Identifier, Current: stateID(t.current().number),
		Store: t.catalog.files, Location: t.folder, DataFolder: t.dataFolder(), MetadataFolder: t.dataFolder(),
		CopyOnWrite: t.catalog.rewrites, Retention: retentionDays * engines.Day, FileRetention: retentionDays * engines.Day,
	}
}

// Reload implements lake.Table.
func (t *table) Reload(ctx context.Context) (lake.Table, error) { return t.catalog.Load(ctx, t.name) }

// Snapshot implements lake.Table.
func (t *table) Snapshot(_ context.Context, id string) (lake.Snapshot, error) {
	at := t.indexOf(id)
	if at < 0 {
		return nil, engines.Outdated.Errorf("%s: snapshot %s has expired.", t.name, id)
	}
	return newSnapshot(t.layout, t.states[at]), nil
}

// Since implements lake.Table.
func (t *table) HistorySince(_ context.Context, id string) (lake.History, error) {
	at := t.indexOf(id)
	if at < 0 {
		return lake.Expired, nil
	}
	history := lake.AppendOnly
	for _, later := range t.states[at+1:] {
		if later.restores != nil && *later.restores < t.states[at].number {
			return lake.RolledBack, nil
		}
		if later.changesRows {
			history = lake.Changed
		}
	}
	return history, nil
}

// Find implements lake.Table.
func (t *table) Find(_ context.Context, key string) (*lake.Commit, error) {
	for at, each := range slices.Backward(t.states) {
		if each.key == key {
			return &lake.Commit{Snapshot: stateID(each.number), Parent: stateID(each.number - 1), Record: each.record, Undoable: at > 0}, nil
		}
	}
	return nil, nil
}

// Keys implements lake.Table.
func (t *table) CommitKeys(prefix string) (keys []string) {
	for _, each := range t.states {
		if each.key != "" && strings.HasPrefix(each.key, prefix) {
			keys = append(keys, each.key)
		}
	}
	return keys
}

// Added implements lake.Table.
func (t *table) AddedFiles(_ context.Context, commit lake.Commit) ([]string, error) {
	return t.states[t.indexOf(commit.Snapshot)].added, nil
}

// OpenBackup implements lake.Table.
func (t *table) OpenBackup(_ context.Context, name engines.TableName, runID string) (lake.Table, error) {
	backup := t.catalog.create(name, t.layout, runID)
	if backup.backupOfRun != runID {
		return nil, engines.Refused.Errorf("%s exists, and is not this run's backup. Start a new run.", name)
	}
	return &table{catalog: t.catalog, metadata: backup}, nil
}
