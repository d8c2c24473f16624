package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
)

// The reserved field ids of the row lineage columns in format version 3.
const (
	rowIDField       = 2147483540
	lastUpdatedField = 2147483539
)

// snapshot implements lake.Snapshot.
type snapshot struct {
	table      *loadedTable
	schema     columns.Schema
	manifests  []manifest
	files      []*lake.File
	data       map[string]*dataFile
	partitions partitionCache
}

// dataFile is a data file with the deletes that apply to it.
type dataFile struct {
	iceberg.ManifestEntry
	vector    iceberg.ManifestEntry
	positions []*positionDeletes
	equality  []*equalityDeletes
}

func (t *loadedTable) Snapshot(ctx context.Context, id string) (lake.Snapshot, error) {
	return t.snapshot(ctx, id)
}

func (t *loadedTable) snapshot(ctx context.Context, id string) (_ *snapshot, err error) {
	if id == t.info.Current && t.current != nil {
		return t.current, nil
	}
	result := &snapshot{table: t, schema: t.info.Schema, data: map[string]*dataFile{}, partitions: partitionCache{table: t}}
	if id == "" {
		return result, nil
	}
	listed := t.snapshotByID(id)
	if listed == nil {
		return nil, engines.Outdated.Errorf("%s: snapshot %s has expired.", t.name, id)
	}
	if result.schema, err = t.schemaOf(listed); err != nil {
		return nil, err
	}
	if result.manifests, err = t.readManifests(ctx, listed, t.manifests, func(iceberg.ManifestFile) bool { return true }); err != nil {
		return nil, err
	}
	if err := result.index(); err != nil {
		return nil, err
	}
	if id == t.info.Current {
		t.current = result
	}
	return result, nil
}

func (t *loadedTable) schemaOf(stored *table.Snapshot) (columns.Schema, error) {
	for _, schema := range t.metadata.Schemas() {
		if stored.SchemaID != nil && schema.ID == *stored.SchemaID {
			return convertSchema(t.defaults.restore(schema), t.metadata.NameMapping())
		}
	}
	return t.info.Schema, nil
}

// findField looks up a field by id. It also finds dropped columns, because old delete files and partition specs
// still reference them.
func (t *loadedTable) findField(id int) columns.Path {
	if path := t.info.Schema.FindID(id); path != nil {
		return path
	}
	for _, schema := range slices.Backward(t.metadata.Schemas()) {
		if converted, err := convertSchema(t.defaults.restore(schema), t.metadata.NameMapping()); err == nil && converted.FindID(id) != nil {
			return converted.FindID(id)
		}
	}
	return nil
}

func (s *snapshot) index() error {
	deletes := newDeleteIndex()
	var entries []iceberg.ManifestEntry
	for _, each := range slices.Backward(s.manifests) {
		for _, entry := range each.entries {
			stored := entry.DataFile()
			if err := s.checkReadable(stored); err != nil {
				return err
			}
			partition, err := s.partitions.of(stored)
			if err != nil {
				return err
			}
			if stored.ContentType() != iceberg.EntryContentData {
				deletes.add(entry, partition)
				continue
			}
			file := &lake.File{Path: stored.FilePath(), Rows: stored.Count(), Size: stored.FileSizeBytes(), Partition: partition}
			s.setLineage(file, entry)
			s.files, entries = append(s.files, file), append(entries, entry)
		}
	}
	s.table.setWriteOrder(s.files, entries)
	numberListings(s.files)
	deletes.finish()
	for i, file := range s.files {
		data := &dataFile{ManifestEntry: entries[i]}
		s.data[file.ID()], file.Deletes = data, deletes.attach(file, data)
	}
	return nil
}

// numberListings numbers the entries of a path that the table lists more than once, as after a repeated add_files,
// so that each has its own ID.
func numberListings(files []*lake.File) {
	listings := make(map[string][]*lake.File, len(files))
	for _, file := range files {
		listings[file.Path] = append(listings[file.Path], file)
	}
	for _, same := range listings {
		slices.SortStableFunc(same, func(a, b *lake.File) int { return cmp.Compare(a.Written, b.Written) })
		for i := 0; len(same) > 1 && i < len(same); i++ {
			same[i].Listing = fmt.Sprintf(" (listing %d of %d)", i+1, len(same))
		}
	}
}

func (s *snapshot) checkReadable(stored iceberg.DataFile) error {
	switch format := stored.FileFormat(); {
	case format != iceberg.ParquetFile && format != iceberg.PuffinFile:
		return engines.Refused.Errorf("%s holds %s files, such as %s, and onerow reads only Parquet. Rewrite them as Parquet.",
			s.table.name, format, stored.FilePath())
	case len(stored.KeyMetadata()) > 0:
		return engines.Refused.Errorf("%s is encrypted by Iceberg, and onerow cannot read it.", s.table.name)
	}
	return nil
}

func (s *snapshot) setLineage(file *lake.File, entry iceberg.ManifestEntry) {
	if first := entry.DataFile().FirstRowID(); first != nil {
		file.Inherited = []columns.Inherited{
			{ID: rowIDField, Name: "_row_id", First: *first, Step: 1},
			{ID: lastUpdatedField, Name: "_last_updated_sequence_number", First: entry.SequenceNum()},
		}
	}
}

// DeletedRows leaves out the position deletes that no longer apply to any file.
func (s *snapshot) DeletedRows() (rows int64) {
	for entry := range s.deletesInUse(nil) {
		rows += entry.DataFile().Count()
	}
	return rows
}

// deletesInUse returns the delete files that apply to at least one data file that is not excluded.
func (s *snapshot) deletesInUse(excluded map[iceberg.ManifestEntry]bool) map[iceberg.ManifestEntry]bool {
	used, oldest := map[iceberg.ManifestEntry]bool{}, map[*equalityDeletes]int64{}
	for _, data := range s.data {
		if excluded[data.ManifestEntry] {
			continue
		}
		if data.vector != nil {
			used[data.vector] = true
		}
		for _, deletes := range data.positions {
			if data.vector == nil {
				used[deletes.ManifestEntry] = true
			}
		}
		for _, group := range data.equality {
			if sequence, seen := oldest[group]; !seen || data.SequenceNum() < sequence {
				oldest[group] = data.SequenceNum()
			}
		}
	}
	for group, sequence := range oldest {
		for _, entry := range group.files {
			if entry.SequenceNum() > sequence {
				used[entry] = true
			}
		}
	}
	return used
}

func (s *snapshot) Schema() columns.Schema { return s.schema }
func (s *snapshot) Files() []*lake.File    { return s.files }
