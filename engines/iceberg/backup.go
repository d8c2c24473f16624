package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// backupProperty marks a table as a backup. Its value names the original table and the run.
const backupProperty = "onerow.backup-of"

func (t *loadedTable) OpenBackup(ctx context.Context, name engines.TableName, runID string) (lake.Table, error) {
	marker := t.info.ID + " by run " + runID
	backup, err := t.connection.load(ctx, name)
	if errors.Is(err, lake.ErrNoTable) {
		if err = t.createBackup(ctx, name, marker); err == nil {
			backup, err = t.connection.load(ctx, name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("making %s: %w", name, err)
	}
	if backup.properties[backupProperty] != marker {
		return nil, engines.Refused.Errorf("%s exists, and is not this run's backup. Start a new run, which gets another name.", name)
	}
	updates := t.backupUpdates(backup)
	if len(updates) == 0 {
		return backup, nil
	}
	required := []table.Requirement{table.AssertTableUUID(backup.metadata.TableUUID()), table.AssertCurrentSchemaID(backup.schema.ID)}
	if err := t.connection.catalog.commit(ctx, identifierOf(name), required, updates); err != nil {
		return nil, fmt.Errorf("giving %s the original's columns and partitions: %w", name, err)
	}
	return backup.Reload(ctx)
}

func (t *loadedTable) createBackup(ctx context.Context, name engines.TableName, marker string) error {
	version := t.metadata.Version()
	if len(t.metadata.PartitionSpecs()) > 1 {
		version = max(version, 2) // Format version 1 cannot reproduce the original's partition evolution.
	}
	if slices.ContainsFunc(t.schema.Fields(), hasDefault) {
		version = 3 // Some existing v1 and v2 tables have defaults, but a new table needs v3 for them.
	}
	properties := iceberg.Properties{backupProperty: marker, table.PropertyFormatVersion: strconv.Itoa(version)}
	for key, value := range t.properties {
		// Location properties are not copied, or the backup would write into the original's folders.
		if strings.HasPrefix(key, "write.parquet.") || strings.HasPrefix(key, metricsProperty) {
			properties[key] = value
		}
	}
	// The backup is a sibling of the original's folder, never inside it, whatever that folder is called.
	location := strings.TrimRight(t.info.Location, "/") + strings.TrimPrefix(name.Name, t.name.Name)
	return t.connection.catalog.create(ctx, identifierOf(name), t.schema, properties, location)
}

// backupUpdates returns the metadata updates that make the backup read copied files as the original does. They are
// needed because a catalog assigns new field ids when it creates a table, while the files use the original's field
// ids.
func (t *loadedTable) backupUpdates(backup *loadedTable) []table.Update {
	var updates []table.Update
	newSchema := func(fields []iceberg.NestedField) table.Update {
		id := len(backup.metadata.Schemas()) + len(updates)
		return table.NewAddSchemaUpdate(iceberg.NewSchemaWithIdentifiers(id, t.schema.IdentifierFieldIDs, fields...))
	}
	if last := t.metadata.LastColumnID(); last > max(t.schema.HighestFieldID(), backup.metadata.LastColumnID()) {
		// The files still contain a dropped column. Reserve its field id, so that a column added later does not
		// show its values.
		dropped := iceberg.NestedField{ID: last, Name: "onerow_dropped_" + strconv.Itoa(last), Type: iceberg.StringType{}}
		updates = append(updates, newSchema(append(t.schema.Fields(), dropped)))
	}
	if !sameFields(t.schema, backup.schema) {
		updates = append(updates, newSchema(t.schema.Fields()), table.NewSetCurrentSchemaUpdate(-1))
	}
	if mapping := t.properties[table.DefaultNameMappingKey]; mapping != backup.properties[table.DefaultNameMappingKey] {
		updates = append(updates, table.NewSetPropertiesUpdate(iceberg.Properties{table.DefaultNameMappingKey: mapping}))
	}
	for _, spec := range t.metadata.PartitionSpecs() {
		if backup.findMatchingSpec(&spec, t.schema) != nil {
			continue
		}
		bound := iceberg.NewPartitionSpecID(len(backup.metadata.PartitionSpecs())+len(updates), boundFields(&spec, t.schema)...)
		updates = append(updates, table.NewAddPartitionSpecUpdate(&bound, false))
		if spec.ID() == t.metadata.DefaultPartitionSpec() {
			updates = append(updates, table.NewSetDefaultSpecUpdate(-1))
		}
	}
	return updates
}

func sameFields(a, b *iceberg.Schema) bool {
	return slices.EqualFunc(a.Fields(), b.Fields(), func(a, b iceberg.NestedField) bool { return a.Equals(b) })
}

// findMatchingSpec returns this table's partition spec that matches another table's, or nil. Partition fields
// whose source columns have been dropped are ignored.
func (t *loadedTable) findMatchingSpec(other *iceberg.PartitionSpec, schema *iceberg.Schema) *iceberg.PartitionSpec {
	wanted := iceberg.NewPartitionSpec(boundFields(other, schema)...)
	for _, spec := range t.metadata.PartitionSpecs() {
		if spec.CompatibleWith(&wanted) {
			return &spec
		}
	}
	return nil
}

func (t *loadedTable) PrepareBackup(ctx context.Context, change lake.Change) (lake.Send, error) {
	current, err := t.snapshot(ctx, t.info.Current)
	if err != nil {
		return nil, err
	}
	// When a backup is refreshed, files that it already has keep their manifest entries. If a file were removed
	// and added again, snapshot expiry could delete it.
	entries := entryChanges{removed: map[iceberg.ManifestEntry]bool{}}
	for _, file := range current.data {
		entries.removed[file.ManifestEntry] = true
	}
	from := change.From.(*snapshot)
	for _, edit := range change.Edits {
		if edit.Added == nil {
			continue
		} else if existing := current.data[edit.Added.Path]; existing != nil {
			delete(entries.removed, existing.ManifestEntry)
			continue
		}
		source := from.data[edit.Source].DataFile()
		spec := t.findMatchingSpec(from.table.metadata.PartitionSpecByID(int(source.SpecID())), from.table.schema)
		if spec == nil {
			return nil, fmt.Errorf("%s lacks the partition spec of %s", t.name, storage.Base(edit.Source))
		}
		if err := entries.add(t.newDataFile(targetPartition{*spec, source}, edit, nil)); err != nil {
			return nil, err
		}
	}
	// Some copied files store explicit row ids, so new ids must start after all that the original has assigned.
	return t.prepare(ctx, change, current, entries, max(t.metadata.NextRowID(), from.table.metadata.NextRowID()))
}
