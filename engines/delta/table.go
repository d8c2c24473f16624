package delta

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/internal/deltalog"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

const changeFolder = "_change_data"

// table implements lake.Table.
type table struct {
	catalog *catalog
	name    engines.TableName
	state   *deltalog.State
	schema  *deltalog.Schema
	info    lake.Info
	// current is the newest snapshot, once it has been read.
	current *snapshot
}

func newTable(c *catalog, name engines.TableName, state *deltalog.State) (*table, error) {
	schema, err := readableSchema(name, state)
	if err != nil {
		return nil, err
	}
	location := state.Log.Location
	result := &table{catalog: c, name: name, state: state, schema: schema, info: lake.Info{
		Format: "delta", Capabilities: Capabilities, Schema: schema.Schema, Current: formatVersion(state.Version),
		Partitioning: state.Metadata.PartitionColumns,
		// The location is part of the ID because a copy of the folder, a common way to make a staging table, has
		// the same UUID.
		ID:    state.Metadata.ID + " in " + location,
		Store: c.Store, Location: location, DataFolder: location, MetadataFolder: storage.Join(location, changeFolder),
		CopyOnWrite: !state.DeletionVectorsEnabled(), DeletesPrefix: deltalog.VectorFolder,
		ClusterBy: schema.ClusterBy(state), TargetSize: state.TargetSize(), Codec: strings.ToLower(state.Property("delta.parquet.compression.codec")),
	}}
	if state.ChangeDataFeedEnabled() {
		result.info.ChangeFeedLabel = &columns.Label{Name: "_change_type", Value: "delete"}
	}
	result.info.FileRetention, _ = state.FileRetention() // Retention, below, returns the same error.
	result.info.Retention, err = state.Retention()
	result.setGuards(err)
	return result, nil
}

func readableSchema(name engines.TableName, state *deltalog.State) (*deltalog.Schema, error) {
	if features := state.Protocol.UnsupportedReaderFeatures(); len(features) > 0 {
		return nil, engines.Refused.Errorf("%s: %s", name, notImplemented("read", features))
	}
	if provider := state.Metadata.Format.Provider; provider != "parquet" {
		return nil, engines.Refused.Errorf("%s holds %q files, and onerow reads only Parquet.", name, provider)
	}
	schema, err := state.Schema()
	if err != nil {
		return nil, engines.Refused.Errorf("%s cannot be read: %w. Rewrite the table with the engine that made it.", name, err)
	}
	return schema, nil
}

func formatVersion(version int64) string { return strconv.FormatInt(version, 10) }

func (t *table) Info() lake.Info { return t.info }

func (t *table) Reload(ctx context.Context) (lake.Table, error) { return t.catalog.load(ctx, t.name) }

// CheckSchemaCompatible implements lake.SchemaChecker.
func (t *table) CheckSchemaCompatible(earlier lake.Snapshot) string {
	return t.schema.Incompatibility(earlier.(*snapshot).schema)
}

var needOf = map[deltalog.Need]lake.Need{
	deltalog.NeededForUndo: lake.NeededForUndo, deltalog.Retained: lake.NeededForRetention, deltalog.Live: lake.NeededNow,
}

func (t *table) Needs(ctx context.Context, horizon lake.ExpiryPolicy) (lake.Needs, error) {
	sorted, err := t.state.Needs(ctx, horizon.Cutoff, keepsUndo(horizon))
	if err != nil {
		return lake.Needs{}, err
	}
	needs := lake.Needs{Files: make(map[string]lake.Need, len(sorted.Files)), UndoUntil: sorted.UndoUntil}
	for path, need := range sorted.Files {
		needs.Files[path] = needOf[need]
		if need == deltalog.Live {
			needs.Required = append(needs.Required, path)
		}
	}
	return needs, nil
}

func keepsUndo(horizon lake.ExpiryPolicy) func(until time.Time) bool {
	return func(until time.Time) bool { return !horizon.ReleaseUndo && until.After(horizon.Now) }
}

// ExpiredLog implements lake.LogCleaner.
func (t *table) ExpiredLog(ctx context.Context, horizon lake.ExpiryPolicy) ([]storage.Object, error) {
	return t.state.ExpiredLog(ctx, horizon.Now, horizon.Cutoff, keepsUndo(horizon))
}

// HasHistoryBefore checks whether the last file removed before the cutoff still exists, because vacuum leaves no record
// in the log.
func (t *table) HasHistoryBefore(cutoff time.Time) bool {
	location := t.state.LastRemoved(cutoff)
	if location == "" {
		return false
	}
	ctx, done := context.WithTimeout(context.Background(), 5*time.Second)
	defer done()
	file, err := t.info.Store.Open(ctx, location)
	return err == nil && file.Close() == nil
}

// OwnsMetadata is true for every file in the log, because a folder can hold only one table's log.
func (t *table) OwnsMetadata(_ context.Context, _, relativePath string) (bool, error) {
	return strings.HasPrefix(relativePath, "_delta_log/"), nil
}
