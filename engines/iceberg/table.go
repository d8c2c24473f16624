package iceberg

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

const defaultRetention = 14 * engines.Day

// The snapshot summary properties that onerow writes.
const (
	keyProperty    = "onerow.commit"
	recordProperty = "onerow.record"
)

// loadedTable implements lake.Table.
type loadedTable struct {
	connection   *connection
	name         engines.TableName
	metadata     table.Metadata
	metadataPath string
	defaults     exactDefaults
	// schema and properties are cached because table.Metadata copies them on every call.
	schema     *iceberg.Schema
	properties iceberg.Properties
	info       lake.Info
	// sortOrderID is the id of info.SortOrder, or nil.
	sortOrderID *int
	// The caches are shared with the tables that Reload returns.
	manifests *manifestCache
	equality  *equalityCache
	tries     *earlierTries
	// current is the newest snapshot, once it has been read.
	current *snapshot
}

func newLoadedTable(c *connection, name engines.TableName, loaded catalogEntry, defaults exactDefaults) (*loadedTable, error) {
	metadata, properties := loaded.metadata, loaded.metadata.Properties()
	result := &loadedTable{connection: c, name: name, metadata: metadata, metadataPath: loaded.path, defaults: defaults, info: lake.Info{
		Format: "iceberg", Capabilities: Capabilities, ID: metadata.TableUUID().String(), Store: loaded.store, Location: metadata.Location(),
		DataFolder:     properties.Get(table.WriteDataPathKey, storage.Join(metadata.Location(), "data")),
		MetadataFolder: metadataFolder(metadata),
		MetadataPrefix: conventionalPrefix,
		// A table bucket accepts files with custom names only in this folder.
		ScratchParent: storage.Join(metadata.Location(), "data"),
		CopyOnWrite:   metadata.Version() == 1 || strings.EqualFold(properties[table.WriteDeleteModeKey], "copy-on-write"),
		Retention:     defaultRetention,
	}}
	result.manifests, result.equality, result.tries = new(manifestCache), new(equalityCache), new(earlierTries)
	if metadata.Version() == 1 {
		result.info.DeletesGuards = []engines.Warning{{Code: "delete_mode", Refuses: true,
			Message: "The table has format version 1, which has no delete files. Leave out --delete-mode, or upgrade the table to version 2."}}
	}
	if metadata.TableUUID() == uuid.Nil {
		result.info.ID = metadata.Location() // Version 1 needs no UUID.
	}
	if current := metadata.CurrentSnapshot(); current != nil {
		result.info.Current = formatID(current.SnapshotID)
	}
	if age, err := strconv.ParseInt(properties[table.MaxSnapshotAgeMsKey], 10, 64); err == nil && age > 0 {
		result.info.Retention = time.Duration(min(age, engines.MaxUndoWindow.Milliseconds())) * time.Millisecond
	}
	schema := result.defaults.restore(metadata.CurrentSchema())
	result.schema, result.properties = schema, properties
	for _, id := range schema.IdentifierFieldIDs {
		if column, exists := schema.FindColumnName(id); exists {
			result.info.Identifier = append(result.info.Identifier, column)
		}
	}
	result.info.Partitioning = describePartitioning(metadata.PartitionSpec(), schema)

	var err error
	if result.info.Schema, err = convertSchema(schema, metadata.NameMapping()); err != nil {
		return nil, engines.Refused.Errorf("%s: onerow cannot read %w.", name, err)
	}
	result.readMaintenanceSettings()
	return result, nil
}

func metadataFolder(metadata table.Metadata) string {
	return metadata.Properties().Get(table.WriteMetadataPathKey, storage.Join(metadata.Location(), "metadata"))
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }

func (t *loadedTable) Info() lake.Info { return t.info }

func (t *loadedTable) Reload(ctx context.Context) (lake.Table, error) {
	return t.reload(ctx)
}

func (t *loadedTable) reload(ctx context.Context) (*loadedTable, error) {
	if pointers, isPointerBased := t.connection.catalog.(*pointerCatalog); isPointerBased {
		if found, err := pointers.find(ctx, identifierOf(t.name)); err != nil || found.path == t.metadataPath {
			return t, err
		}
	}
	now, err := t.connection.load(ctx, t.name)
	if err != nil {
		return nil, err
	}
	now.manifests, now.equality, now.tries = t.manifests, t.equality, t.tries
	return now, nil
}

func (t *loadedTable) snapshotByID(id string) *table.Snapshot {
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return nil
	}
	return t.metadata.SnapshotByID(number)
}

func keyOf(snapshot *table.Snapshot) string {
	if snapshot.Summary == nil {
		return ""
	}
	return snapshot.Summary.Properties[keyProperty]
}

func (t *loadedTable) CommitKeys(prefix string) (keys []string) {
	for _, snapshot := range t.metadata.Snapshots() {
		if key := keyOf(&snapshot); key != "" && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Find prefers a commit in main's history to a newer one that was rolled back.
func (t *loadedTable) Find(ctx context.Context, key string) (*lake.Commit, error) {
	var own *table.Snapshot
	attached := t.mainAncestorIDs()
	for _, candidate := range t.metadata.Snapshots() {
		if keyOf(&candidate) == key && (own == nil || attached[candidate.SnapshotID] || !attached[own.SnapshotID]) {
			own = &candidate
		}
	}
	if own == nil {
		return nil, nil
	}
	found := &lake.Commit{Snapshot: formatID(own.SnapshotID), Record: own.Summary.Properties[recordProperty]}
	if own.ParentSnapshotID != nil {
		found.Parent = formatID(*own.ParentSnapshotID)
	}
	history, err := t.HistorySince(ctx, found.Snapshot)
	found.Undoable = t.snapshotByID(found.Parent) != nil && (history != lake.Expired || t.isTagged(key))
	return found, err
}

// ancestors returns a snapshot and its ancestors, newest first, up to the first that has expired.
func (t *loadedTable) ancestors(from *table.Snapshot) []*table.Snapshot {
	snapshots := t.metadata.Snapshots()
	byID := make(map[int64]*table.Snapshot, len(snapshots))
	for i := range snapshots {
		byID[snapshots[i].SnapshotID] = &snapshots[i]
	}
	var chain []*table.Snapshot
	for from != nil && len(chain) < len(snapshots) {
		chain = append(chain, from)
		if from.ParentSnapshotID == nil {
			break
		}
		from = byID[*from.ParentSnapshotID]
	}
	return chain
}

func (t *loadedTable) HistorySince(_ context.Context, id string) (lake.History, error) {
	older := map[int64]bool{}
	for _, ancestor := range t.ancestors(t.snapshotByID(id)) {
		older[ancestor.SnapshotID] = true
	}
	history := lake.AppendOnly
	for _, later := range t.ancestors(t.metadata.CurrentSnapshot()) {
		if formatID(later.SnapshotID) == id {
			return history, nil
		} else if older[later.SnapshotID] {
			return lake.RolledBack, nil
		}
		if later.Summary == nil || later.Summary.Operation != table.OpAppend && later.Summary.Operation != table.OpReplace {
			history = lake.Changed
		}
		if later.ParentSnapshotID != nil && formatID(*later.ParentSnapshotID) == id {
			return history, nil
		}
	}
	return lake.Expired, nil
}
