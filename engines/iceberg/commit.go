package iceberg

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

func (t *loadedTable) Prepare(ctx context.Context, change lake.Change) (lake.Send, error) {
	current, err := t.snapshot(ctx, t.info.Current)
	if err != nil {
		return nil, err
	}
	entries, err := t.differenceOf(change, current)
	if err != nil {
		return nil, err
	}
	return t.prepare(ctx, change, current, entries, t.metadata.NextRowID())
}

// draft is a snapshot that is being written.
type draft struct {
	table.Snapshot
	table      *loadedTable
	namePrefix string
	manifests  []iceberg.ManifestFile
}

// prepare numbers new rows from firstRowID, in a table that tracks them.
func (t *loadedTable) prepare(ctx context.Context, change lake.Change, current *snapshot, entries difference, firstRowID int64) (lake.Send, error) {
	next := &draft{table: t, namePrefix: change.NamePrefix, Snapshot: table.Snapshot{
		SnapshotID: rand.Int64(), TimestampMs: time.Now().UnixMilli(), SchemaID: new(t.schema.ID),
		Summary: summarize(change, current, entries),
	}}
	parent := t.metadata.CurrentSnapshot()
	if parent != nil {
		next.ParentSnapshotID = &parent.SnapshotID
		// Time travel goes by these, so ours is the later one even if the clocks disagree.
		next.TimestampMs = max(next.TimestampMs, parent.TimestampMs+1)
	}
	if t.metadata.Version() > 1 {
		next.SequenceNumber = t.metadata.LastSequenceNumber() + 1
	}
	if err := next.addEntries(ctx, entries.added); err != nil {
		return nil, err
	}
	if err := next.carryOver(ctx, current.manifests, entries.removed); err != nil {
		return nil, err
	}
	if err := next.writeList(ctx, firstRowID); err != nil {
		return nil, err
	}

	required := []table.Requirement{
		table.AssertTableUUID(t.metadata.TableUUID()),
		table.AssertRefSnapshotID(table.MainBranch, next.ParentSnapshotID),
		table.AssertCurrentSchemaID(t.schema.ID),
	}
	updates := []table.Update{table.NewAddSnapshotUpdate(&next.Snapshot), t.moveMain(next.SnapshotID)}
	if change.Keep > 0 {
		updates = append(updates, tag(afterTag(change.Key), &next.Snapshot, next.TimestampMs, change.Keep))
	}
	if change.KeepParent {
		updates = append(updates, tag(beforeTag(change.Key), parent, next.TimestampMs, change.Keep))
	}
	return func(ctx context.Context) error {
		return t.connection.catalog.commit(ctx, identifierOf(t.name), required, updates)
	}, nil
}

// moveMain repeats the branch's retention settings, which an update would otherwise clear.
func (t *loadedTable) moveMain(to int64) table.Update {
	main := maps.Collect(t.metadata.Refs())[table.MainBranch]
	return table.NewSetSnapshotRefUpdate(table.MainBranch, to, table.BranchRef,
		orZero(main.MaxRefAgeMs), orZero(main.MaxSnapshotAgeMs), orZero(main.MinSnapshotsToKeep))
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

// tag keeps a snapshot for a time after now. A tag's age counts from its snapshot, not from its making.
func tag(name string, of *table.Snapshot, nowMs int64, keep time.Duration) table.Update {
	return table.NewSetSnapshotRefUpdate(name, of.SnapshotID, table.TagRef, nowMs-of.TimestampMs+keep.Milliseconds(), 0, 0)
}

// manifestKind is what all entries of one manifest have in common.
type manifestKind struct {
	specID  int32
	content iceberg.ManifestContent
}

// entriesPerManifest keeps a manifest near the 8 MB that Iceberg aims for.
const entriesPerManifest = 10_000

func (d *draft) addEntries(ctx context.Context, files []iceberg.DataFile) error {
	var kinds []manifestKind
	byKind := map[manifestKind][]iceberg.DataFile{}
	for _, file := range files {
		kind := manifestKind{file.SpecID(), iceberg.ManifestContentDeletes}
		if file.ContentType() == iceberg.EntryContentData {
			kind.content = iceberg.ManifestContentData
		}
		if byKind[kind] = append(byKind[kind], file); len(byKind[kind]) == 1 {
			kinds = append(kinds, kind)
		}
	}
	for _, kind := range kinds {
		for some := range slices.Chunk(byKind[kind], entriesPerManifest) {
			err := d.writeManifest(ctx, kind, func(writer *iceberg.ManifestWriter) (err error) {
				for i := 0; err == nil && i < len(some); i++ {
					err = writer.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &d.SnapshotID, nil, nil, some[i]))
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	slices.Reverse(d.manifests) // A list has the newest first.
	return nil
}

// carryOver keeps the parent's manifests, and writes anew those that lose entries.
func (d *draft) carryOver(ctx context.Context, manifests []manifest, removed map[iceberg.ManifestEntry]bool) error {
	for _, old := range manifests {
		if !slices.ContainsFunc(old.entries, func(entry iceberg.ManifestEntry) bool { return removed[entry] }) {
			if len(old.entries) > 0 {
				d.manifests = append(d.manifests, withCounts(old))
			}
			continue
		}
		err := d.writeManifest(ctx, manifestKind{old.PartitionSpecID(), old.ManifestContent()}, func(writer *iceberg.ManifestWriter) error {
			for _, entry := range old.entries {
				write := writer.Existing
				if removed[entry] {
					write = writer.Delete
				}
				if err := write(entry); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withCounts fills in the counts that version 1 may leave out, and later versions need.
func withCounts(old manifest) iceberg.ManifestFile {
	if min(old.AddedRows(), old.ExistingRows(), int64(old.AddedDataFiles()), int64(old.ExistingDataFiles())) >= 0 {
		return old.ManifestFile
	}
	var rows int64
	for _, entry := range old.entries {
		rows += entry.DataFile().Count()
	}
	return iceberg.NewManifestFile(old.Version(), old.FilePath(), old.Length(), old.PartitionSpecID(), old.SnapshotID()).
		SequenceNum(old.SequenceNum(), old.MinSequenceNum()).Partitions(old.Partitions()).
		ExistingFiles(int32(len(old.entries))).ExistingRows(rows).Build()
}

func (d *draft) newPath(suffix string) string {
	return storage.Join(d.table.info.MetadataFolder, conventionalName(d.namePrefix)+suffix+".avro")
}

func (d *draft) writeManifest(ctx context.Context, kind manifestKind, fill func(*iceberg.ManifestWriter) error) error {
	path, spec := d.newPath(fmt.Sprint("-m", len(d.manifests))), d.table.metadata.PartitionSpecByID(int(kind.specID))
	var writer *iceberg.ManifestWriter
	size, err := storage.Create(ctx, d.table.info.Store, path, func(out io.Writer) (err error) {
		writer, err = iceberg.NewManifestWriter(d.table.metadata.Version(), out, *spec, d.table.schemaFor(spec), d.SnapshotID,
			iceberg.WithManifestWriterContent(kind.content))
		if err == nil {
			err = fill(writer)
		}
		if err != nil {
			return err
		}
		return writer.Close()
	})
	if err != nil {
		return err
	}
	written, err := writer.ToManifestFile(path, size)
	d.manifests = append(d.manifests, written)
	return err
}

// schemaFor returns the newest schema that has all of a spec's columns, which gives its partitions their types.
func (t *loadedTable) schemaFor(spec *iceberg.PartitionSpec) *iceberg.Schema {
	for _, schema := range slices.Backward(append(t.metadata.Schemas(), t.schema)) {
		if len(boundFields(spec, schema)) == spec.NumFields() {
			return schema
		}
	}
	return t.schema
}

// boundFields returns the partition fields whose columns are in the schema.
func boundFields(spec *iceberg.PartitionSpec, schema *iceberg.Schema) []iceberg.PartitionField {
	var bound []iceberg.PartitionField
	for _, field := range spec.Fields() {
		if _, exists := schema.FindFieldByID(field.SourceID()); exists {
			bound = append(bound, field)
		}
	}
	return bound
}

func (d *draft) writeList(ctx context.Context, firstRowID int64) error {
	d.ManifestList = d.newPath("")
	_, err := storage.Create(ctx, d.table.info.Store, d.ManifestList, func(out io.Writer) error {
		if version := d.table.metadata.Version(); version < 3 {
			return iceberg.WriteManifestList(version, out, d.SnapshotID, d.ParentSnapshotID, &d.SequenceNumber, 0, d.manifests)
		}
		writer, err := iceberg.NewManifestListWriterV3(out, d.SnapshotID, d.SequenceNumber, firstRowID, d.ParentSnapshotID)
		if err == nil {
			err = writer.AddManifests(d.manifests)
		}
		if err != nil {
			return err
		}
		d.FirstRowID = new(d.table.metadata.NextRowID())
		d.AddedRows = new(*writer.NextRowID() - *d.FirstRowID)
		return writer.Close()
	})
	return err
}
