package iceberg

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines/internal/storage"
)

// manifestGroup is the key by which entries are grouped. All entries of one manifest have the same key.
type manifestGroup struct {
	specID  int32
	content iceberg.ManifestContent
	// signs has one signClass byte for each partition field.
	signs string
}

// signClass assigns a partition value to a class within which all readers agree on the sort order.
//
// A manifest's partition summary has a lower and an upper bound for each partition field. Java compares the two
// halves of a UUID as signed numbers, and sorts -0 before 0. Other readers do neither, so bounds over values from
// different classes cannot be correct for both.
func signClass(value any) byte {
	switch value := value.(type) {
	case uuid.UUID:
		return value[0]>>7<<1 | value[8]>>7
	case float32:
		return signClass(float64(value))
	case float64:
		if value == 0 && math.Signbit(value) {
			return 1
		}
	}
	return 0
}

// entriesPerManifest keeps a manifest near the 8 MB that Iceberg aims for.
const entriesPerManifest = 10_000

func (d *pendingSnapshot) addEntries(ctx context.Context, files []iceberg.DataFile) error {
	entries := make([]iceberg.ManifestEntry, len(files))
	for i, file := range files {
		entries[i] = iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &d.SnapshotID, nil, nil, file)
	}
	err := d.writeManifests(ctx, entries, (*iceberg.ManifestWriter).Add)
	slices.Reverse(d.manifests) // A manifest list has the newest manifest first.
	return err
}

// carryOver reuses the parent's manifests. Those from which entries are removed are rewritten, and merged as they are.
func (d *pendingSnapshot) carryOver(ctx context.Context, manifests []manifest, removed map[iceberg.ManifestEntry]bool) error {
	var touched []manifest
	for _, old := range manifests {
		if slices.ContainsFunc(old.entries, func(entry iceberg.ManifestEntry) bool { return removed[entry] }) {
			touched = append(touched, old)
			continue
		} else if len(old.entries) == 0 {
			continue
		}
		// Version 1 has no sequence numbers, so the order of its manifests is all that records the order of writing.
		if old.Version() == 1 {
			if err := d.rewrite(ctx, touched, removed); err != nil {
				return err
			}
			touched = nil
		}
		d.manifests = append(d.manifests, withCounts(old))
	}
	return d.rewrite(ctx, touched, removed)
}

// earlierTries is what a commit has written before it lost to another writer. A try that wrote everything again could
// take longer than that writer's pauses, and never win.
type earlierTries struct {
	attempt    string
	snapshotID int64
	// rewrites are found by the first entry that they hold.
	rewrites map[iceberg.ManifestEntry]rewrittenManifests
}

type rewrittenManifests struct {
	entries, removed []iceberg.ManifestEntry
	files            []iceberg.ManifestFile
}

// snapshotIDFor returns the same id for all tries of one commit, because their manifests contain it.
func (t *loadedTable) snapshotIDFor(namePrefix string) int64 {
	attempt, _, _ := strings.Cut(namePrefix, "-try")
	if t.tries.attempt != attempt || t.metadata.SnapshotByID(t.tries.snapshotID) != nil {
		*t.tries = earlierTries{attempt: attempt, snapshotID: rand.Int64(), rewrites: map[iceberg.ManifestEntry]rewrittenManifests{}}
	}
	return t.tries.snapshotID
}

func (d *pendingSnapshot) rewrite(ctx context.Context, manifests []manifest, removed map[iceberg.ManifestEntry]bool) error {
	var next rewrittenManifests
	for _, old := range slices.Backward(manifests) {
		next.entries = append(next.entries, old.entries...)
	}
	if len(next.entries) == 0 {
		return nil
	}
	next.removed = slices.DeleteFunc(slices.Clone(next.entries), func(entry iceberg.ManifestEntry) bool { return !removed[entry] })
	if earlier := d.table.tries.rewrites[next.entries[0]]; slices.Equal(earlier.entries, next.entries) && slices.Equal(earlier.removed, next.removed) {
		d.manifests = append(d.manifests, earlier.files...)
		return nil
	}
	first := len(d.manifests)
	err := d.writeManifests(ctx, next.entries, func(writer *iceberg.ManifestWriter, entry iceberg.ManifestEntry) error {
		if removed[entry] {
			return writer.Delete(entry)
		}
		return writer.Existing(entry)
	})
	if err == nil {
		slices.Reverse(d.manifests[first:])
		next.files = slices.Clone(d.manifests[first:])
		d.table.tries.rewrites[next.entries[0]] = next
	}
	return err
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

func (d *pendingSnapshot) newPath(suffix string) string {
	return storage.Join(d.table.info.MetadataFolder, conventionalName(d.namePrefix)+suffix+".avro")
}

// writeEntry adds an entry to a manifest, with the status that it is to have.
type writeEntry func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error

// writeManifests splits entries into manifests by manifestGroup, and preserves their order within each group.
func (d *pendingSnapshot) writeManifests(ctx context.Context, entries []iceberg.ManifestEntry, write writeEntry) error {
	var kinds []manifestGroup
	byKind, specs := map[manifestGroup][]iceberg.ManifestEntry{}, map[int32]*iceberg.PartitionSpec{}
	for _, entry := range entries {
		file := entry.DataFile()
		if specs[file.SpecID()] == nil {
			specs[file.SpecID()] = d.table.metadata.PartitionSpecByID(int(file.SpecID()))
		}
		kind := manifestGroupOf(file, specs[file.SpecID()])
		if byKind[kind] == nil {
			kinds = append(kinds, kind)
		}
		byKind[kind] = append(byKind[kind], entry)
	}
	for _, kind := range kinds {
		for some := range slices.Chunk(byKind[kind], entriesPerManifest) {
			if err := d.writeManifest(ctx, specs[kind.specID], kind.content, some, write); err != nil {
				return err
			}
		}
	}
	return nil
}

func manifestGroupOf(file iceberg.DataFile, spec *iceberg.PartitionSpec) manifestGroup {
	var signs []byte
	partition := file.Partition()
	for _, field := range spec.Fields() {
		signs = append(signs, signClass(partition[field.FieldID]))
	}
	kind := manifestGroup{specID: file.SpecID(), content: iceberg.ManifestContentDeletes, signs: string(signs)}
	if file.ContentType() == iceberg.EntryContentData {
		kind.content = iceberg.ManifestContentData
	}
	return kind
}

func (d *pendingSnapshot) writeManifest(
	ctx context.Context, spec *iceberg.PartitionSpec, content iceberg.ManifestContent, entries []iceberg.ManifestEntry, write writeEntry,
) error {
	path := d.newPath(fmt.Sprint("-m", len(d.manifests)))
	var writer *iceberg.ManifestWriter
	size, err := storage.Create(ctx, d.table.info.Store, path, func(out io.Writer) (err error) {
		writer, err = iceberg.NewManifestWriter(d.table.metadata.Version(), out, withAvroNames(spec), d.table.schemaFor(spec), d.SnapshotID,
			iceberg.WithManifestWriterContent(content))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := write(writer, entry); err != nil {
				return err
			}
		}
		return writer.Close()
	})
	if err != nil {
		return err
	}
	written, err := writer.ToManifestFile(path, size)
	if err != nil {
		return err
	}
	d.manifests = append(d.manifests, withEmptyBounds(written))
	return nil
}

// schemaFor returns the newest schema that has all of a spec's source columns. The partition types are derived
// from it.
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
