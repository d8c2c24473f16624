package delta

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltalog"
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
	made := &table{catalog: c, name: name, state: state, schema: schema, info: lake.Info{
		Format: "delta", Schema: schema.Schema, Current: formatVersion(state.Version),
		// A copy of the folder, which is how many make a staging table, has the same UUID.
		ID:    state.Metadata.ID + " in " + location,
		Store: c.store, Location: location, DataFolder: location, MetadataFolder: storage.Join(location, changeFolder),
		Rewrites: !state.WritesVectors(), Guards: slices.Clone(c.guards),
	}}
	if state.FeedsChanges() {
		made.info.RemovedLabel = &columns.Label{Name: "_change_type", Value: "delete"}
	}
	if made.info.Retention, err = state.Retention(); err != nil {
		made.guard("retention", "%v", err)
	}
	made.guardFeatures()
	return made, nil
}

func readableSchema(name engines.TableName, state *deltalog.State) (*deltalog.Schema, error) {
	if features := state.Protocol.Unreadable(); len(features) > 0 {
		return nil, engines.Refused.Errorf("%s: %s", name, notImplemented("read", features))
	}
	if provider := state.Metadata.Format.Provider; provider != "parquet" {
		return nil, engines.Refused.Errorf("%s holds %q files, and onerow reads only Parquet.", name, provider)
	}
	schema, err := state.Schema()
	if err != nil {
		return nil, engines.Refused.Errorf("%s cannot be read: %v. Rewrite the table with the engine that made it.", name, err)
	}
	return schema, nil
}

func notImplemented(verb string, features []string) string {
	return fmt.Sprintf("To %s this table takes %s, which onerow does not implement. "+
		"Drop the feature from the table, or use an engine that has it.", verb, strings.Join(features, " and "))
}

func (t *table) guardFeatures() {
	if features := t.state.Protocol.Unwritable(); len(features) > 0 {
		t.guard("table_feature", "%s", notImplemented("change", features))
	}
	if t.state.AppendOnly() {
		t.guard("append_only", "The table has appendOnly on, so no row may be removed. Set delta.appendOnly to false first.")
	}
	if t.state.TracksRows() && t.info.Rewrites {
		t.guard("row_tracking", "The table has rowTracking on and deletion vectors off, and rewriting its files would give "+
			"rows new ids. Set delta.enableDeletionVectors to true first.")
	}
}

func (t *table) guard(code, format string, args ...any) {
	t.info.Guards = append(t.info.Guards, engines.Warning{Code: code, Refuses: true, Message: fmt.Sprintf(format, args...)})
}

func formatVersion(version int64) string { return strconv.FormatInt(version, 10) }

func (t *table) Info() lake.Info { return t.info }

func (t *table) Reload(ctx context.Context) (lake.Table, error) { return t.catalog.load(ctx, t.name) }

// Misfit implements lake.Choosy.
func (t *table) Misfit(earlier lake.Snapshot) string {
	return t.schema.Misfit(earlier.(*snapshot).schema)
}
