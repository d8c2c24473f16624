package iceberg

import (
	"errors"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// entryChanges holds the manifest entries that a commit adds and removes.
type entryChanges struct {
	added   []iceberg.DataFile
	removed map[iceberg.ManifestEntry]bool
}

// targetPartition is the partition of a new file: that of the source file, under the given spec.
type targetPartition struct {
	spec   iceberg.PartitionSpec
	source iceberg.DataFile
}

func (p targetPartition) newFile(content iceberg.ManifestEntryContent, path string, format iceberg.FileFormat, rows, size int64) (*iceberg.DataFileBuilder, error) {
	return iceberg.NewDataFileBuilder(p.spec, content, path, format, p.source.Partition(), nil, nil, rows, size)
}

// entryChangesFor converts edits into manifest entries. Every file that they remove must be in current.
func (t *loadedTable) entryChangesFor(change lake.Change, current *snapshot) (entryChanges, error) {
	from := change.From.(*snapshot)
	result := entryChanges{removed: map[iceberg.ManifestEntry]bool{}}
	editsByDeleteFile := map[string][]lake.Edit{}
	partitionFor := func(edit lake.Edit) targetPartition {
		source := from.data[edit.Source].DataFile()
		return targetPartition{*t.metadata.PartitionSpecByID(int(source.SpecID())), source}
	}
	for _, edit := range change.Edits {
		isVector := edit.Deletes != nil && edit.Deletes.Length > 0
		if edit.Drop || isVector {
			result.removeFileScopedDeletes(current.data[edit.Source])
		}
		if edit.Drop {
			result.removed[current.data[edit.Source].ManifestEntry] = true
		}
		var err error
		if edit.Added != nil {
			order := partitionFor(edit).source.SortOrderID()
			if change.Compaction {
				order = t.sortOrderID
			}
			err = result.add(t.newDataFile(partitionFor(edit), edit, order))
		}
		if isVector {
			err = errors.Join(err, result.add(newVector(partitionFor(edit), edit)))
		} else if edit.Deletes != nil {
			editsByDeleteFile[edit.Deletes.Path] = append(editsByDeleteFile[edit.Deletes.Path], edit)
		}
		if err != nil {
			return entryChanges{}, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(editsByDeleteFile)) {
		if err := result.add(newPositionDeletes(partitionFor(editsByDeleteFile[path][0]), editsByDeleteFile[path])); err != nil {
			return entryChanges{}, err
		}
	}
	if change.Compaction {
		result.removeUnusedDeletes(current)
	}
	return result, t.checkListings(result, current)
}

// checkListings refuses to remove only some of the entries of a path that the table lists more than once. Snapshot
// expiry would delete the file while the other entries still reference it.
func (t *loadedTable) checkListings(result entryChanges, current *snapshot) error {
	isDropped := map[string]bool{}
	for _, file := range current.files {
		if file.Listing == "" {
			continue
		}
		dropped := result.removed[current.data[file.ID()].ManifestEntry]
		if earlier, seen := isDropped[file.Path]; seen && earlier != dropped {
			return engines.Outdated.Errorf("%s: another writer changed the listings of %s during the run.", t.name, file.Path)
		}
		isDropped[file.Path] = dropped
	}
	return nil
}

func (d *entryChanges) removeUnusedDeletes(current *snapshot) {
	used := current.deletesInUse(d.removed)
	for _, each := range current.manifests {
		for _, entry := range each.entries {
			if entry.DataFile().ContentType() != iceberg.EntryContentData && !used[entry] {
				d.removed[entry] = true
			}
		}
	}
}

func (d *entryChanges) add(file *iceberg.DataFileBuilder, err error) error {
	if err == nil {
		d.added = append(d.added, file.Build())
	}
	return err
}

// removeFileScopedDeletes removes the deletes that apply only to this data file. Two deletion vectors for one file
// would make the table unreadable.
func (d *entryChanges) removeFileScopedDeletes(of *dataFile) {
	if of.vector != nil {
		d.removed[of.vector] = true
	}
	for _, deletes := range of.positions {
		if deletes.referencedFile != "" {
			d.removed[deletes.ManifestEntry] = true
		}
	}
}

func newVector(in targetPartition, edit lake.Edit) (*iceberg.DataFileBuilder, error) {
	vector := edit.Deletes
	file, err := in.newFile(iceberg.EntryContentPosDeletes, vector.Path, iceberg.PuffinFile, vector.Rows, vector.Size)
	if err != nil {
		return nil, err
	}
	return file.ReferencedDataFile(edit.DeletesTarget()).ContentOffset(vector.Offset).ContentSizeInBytes(vector.Length), nil
}

func newPositionDeletes(in targetPartition, edits []lake.Edit) (*iceberg.DataFileBuilder, error) {
	var rows int64
	var sources []string
	for _, edit := range edits {
		rows, sources = rows+edit.Deletes.Rows, append(sources, edit.DeletesTarget())
	}
	file, err := in.newFile(iceberg.EntryContentPosDeletes, edits[0].Deletes.Path, iceberg.ParquetFile, rows, edits[0].Deletes.Size)
	if err != nil {
		return nil, err
	}
	if len(sources) == 1 {
		file.ReferencedDataFile(sources[0])
	}
	return file.
		ValueCounts(map[int]int64{pathField: rows, positionField: rows}).
		NullValueCounts(map[int]int64{pathField: 0, positionField: 0}).
		LowerBoundValues(map[int][]byte{pathField: []byte(slices.Min(sources))}).
		UpperBoundValues(map[int][]byte{pathField: []byte(slices.Max(sources))}), nil
}

// newDataFile builds the manifest entry of a data file in the source's partition. If sortOrder is nil, no sort
// order id is recorded.
func (t *loadedTable) newDataFile(in targetPartition, edit lake.Edit, sortOrder *int) (*iceberg.DataFileBuilder, error) {
	source, rows := in.source, edit.Added.Rows
	if edit.Verbatim {
		rows = source.Count()
	}
	file, err := in.newFile(iceberg.EntryContentData, edit.Added.Path, iceberg.ParquetFile, rows, edit.Added.Size)
	if err != nil {
		return nil, err
	}
	if sortOrder != nil {
		file.SortOrderID(*sortOrder)
	}
	if !edit.Verbatim {
		return t.withMetrics(file, edit.Added), nil
	}
	return withCopiedMetrics(file, source, t.info.Schema), nil
}
