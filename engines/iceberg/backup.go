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

// backupProperty marks a table as the backup that one run made of another.
const backupProperty = "onerow.backup-of"

func (t *loadedTable) OpenBackup(ctx context.Context, name engines.TableName, runID string) (lake.Table, error) {
	mark := t.info.ID + " by run " + runID
	backup, err := t.connection.load(ctx, name)
	if errors.Is(err, lake.ErrNoTable) {
		if err = t.createBackup(ctx, name, mark); err == nil {
			backup, err = t.connection.load(ctx, name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("making %s: %w", name, err)
	}
	if backup.properties[backupProperty] != mark {
		return nil, engines.Refused.Errorf("%s exists, and is not this run's backup. Start a new run, which gets another name.", name)
	}
	updates := t.definitionFor(backup)
	if len(updates) == 0 {
		return backup, nil
	}
	required := []table.Requirement{table.AssertTableUUID(backup.metadata.TableUUID()), table.AssertCurrentSchemaID(backup.schema.ID)}
	if err := t.connection.catalog.commit(ctx, identifierOf(name), required, updates); err != nil {
		return nil, fmt.Errorf("giving %s the original's columns and partitions: %w", name, err)
	}
	return backup.Reload(ctx)
}

func (t *loadedTable) createBackup(ctx context.Context, name engines.TableName, mark string) error {
	version := t.metadata.Version()
	if len(t.metadata.PartitionSpecs()) > 1 {
		version = max(version, 2) // Version 1 cannot take another table's history of partitions.
	}
	if slices.ContainsFunc(t.schema.Fields(), hasDefault) {
		version = 3 // Some older tables have defaults, but no new one may.
	}
	properties := iceberg.Properties{backupProperty: mark, table.PropertyFormatVersion: strconv.Itoa(version)}
	for key, value := range t.properties {
		// Settings that name a place stay behind, or the backup would write among the original's files.
		if strings.HasPrefix(key, "write.parquet.") || strings.HasPrefix(key, metricsProperty) {
			properties[key] = value
		}
	}
	// Beside the original and never under it, whatever its folder is called.
	beside := strings.TrimRight(t.info.Location, "/") + strings.TrimPrefix(name.Name, t.name.Name)
	return t.connection.catalog.create(ctx, identifierOf(name), t.schema, properties, beside)
}

// definitionFor returns the updates after which the backup reads copied files as the original does.
// A catalog renumbers the fields of a new table, and the files know them by the original's numbers.
func (t *loadedTable) definitionFor(backup *loadedTable) []table.Update {
	var updates []table.Update
	newSchema := func(fields []iceberg.NestedField) table.Update {
		id := len(backup.metadata.Schemas()) + len(updates)
		return table.NewAddSchemaUpdate(iceberg.NewSchemaWithIdentifiers(id, t.schema.IdentifierFieldIDs, fields...))
	}
	if last := t.metadata.LastColumnID(); last > max(t.schema.HighestFieldID(), backup.metadata.LastColumnID()) {
		// The files still hold a dropped column. Using up its id keeps a new column from showing its values.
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
		if backup.specLike(&spec, t.schema) != nil {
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

// specLike finds the spec that partitions as another table's does, by the columns that are still there.
func (t *loadedTable) specLike(other *iceberg.PartitionSpec, schema *iceberg.Schema) *iceberg.PartitionSpec {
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
	// A refresh keeps the entries that it has. To remove a file and add it again would invite
	// snapshot expiry to delete it.
	entries := difference{removed: map[iceberg.ManifestEntry]bool{}}
	for _, file := range current.data {
		entries.removed[file.ManifestEntry] = true
	}
	from := change.From.(*snapshot)
	for _, edit := range change.Edits {
		if edit.Added == nil {
			continue
		} else if held := current.data[edit.Added.Path]; held != nil {
			delete(entries.removed, held.ManifestEntry)
			continue
		}
		source := from.data[edit.Source].DataFile()
		spec := t.specLike(from.table.metadata.PartitionSpecByID(int(source.SpecID())), from.table.schema)
		if spec == nil {
			return nil, fmt.Errorf("%s lacks the partition spec of %s", t.name, storage.Base(edit.Source))
		}
		if err := entries.add(t.newDataFile(place{*spec, source}, edit, nil)); err != nil {
			return nil, err
		}
	}
	// Some copies spell out their rows' ids, so new ids start past all that the original has used.
	return t.prepare(ctx, change, current, entries, max(t.metadata.NextRowID(), from.table.metadata.NextRowID()))
}
