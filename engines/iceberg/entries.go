package iceberg

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// difference is what a commit does to a snapshot's entries.
type difference struct {
	added   []iceberg.DataFile
	removed map[iceberg.ManifestEntry]bool
}

// place is the partition that a new file goes to.
type place struct {
	spec   iceberg.PartitionSpec
	source iceberg.DataFile
}

func (p place) newFile(content iceberg.ManifestEntryContent, path string, format iceberg.FileFormat, rows, size int64) (*iceberg.DataFileBuilder, error) {
	return iceberg.NewDataFileBuilder(p.spec, content, path, format, p.source.Partition(), nil, nil, rows, size)
}

// differenceOf turns edits into entries. What they remove must be in current.
func (t *loadedTable) differenceOf(change lake.Change, current *snapshot) (difference, error) {
	from := change.From.(*snapshot)
	made := difference{removed: map[iceberg.ManifestEntry]bool{}}
	var deleteFiles []string
	sharing := map[string][]lake.Edit{}
	placeOf := func(edit lake.Edit) place {
		source := from.data[edit.Source].DataFile()
		return place{*t.metadata.PartitionSpecByID(int(source.SpecID())), source}
	}
	for _, edit := range change.Edits {
		isVector := edit.Deletes != nil && edit.Deletes.Length > 0
		if edit.Drop || isVector {
			made.retireDeletes(current.data[edit.Source])
		}
		if edit.Drop {
			made.removed[current.data[edit.Source].ManifestEntry] = true
		}
		var err error
		switch {
		case edit.Added != nil:
			order := placeOf(edit).source.SortOrderID()
			if change.Compaction {
				order = t.sortOrderID
			}
			err = made.add(t.newDataFile(placeOf(edit), edit, order))
		case isVector:
			err = made.add(newVector(placeOf(edit), edit))
		case edit.Deletes != nil:
			if sharing[edit.Deletes.Path] = append(sharing[edit.Deletes.Path], edit); len(sharing[edit.Deletes.Path]) == 1 {
				deleteFiles = append(deleteFiles, edit.Deletes.Path)
			}
		}
		if err != nil {
			return difference{}, err
		}
	}
	for _, path := range deleteFiles {
		if err := made.add(newPositionDeletes(placeOf(sharing[path][0]), sharing[path])); err != nil {
			return difference{}, err
		}
	}
	if change.Compaction {
		made.retireUnusedDeletes(current)
	}
	return made, t.checkListings(made, current)
}

// checkListings refuses to drop only some of a path's listings. Snapshot expiry would delete the file from under the others.
func (t *loadedTable) checkListings(made difference, current *snapshot) error {
	isDropped := map[string]bool{}
	for _, file := range current.files {
		if file.Listing == "" {
			continue
		}
		dropped := made.removed[current.data[file.ID()].ManifestEntry]
		if earlier, seen := isDropped[file.Path]; seen && earlier != dropped {
			return engines.Outdated.Errorf("%s: another writer changed the listings of %s during the run.", t.name, file.Path)
		}
		isDropped[file.Path] = dropped
	}
	return nil
}

func (d *difference) retireUnusedDeletes(current *snapshot) {
	used := current.deletesInUse(d.removed)
	for _, each := range current.manifests {
		for _, entry := range each.entries {
			if entry.DataFile().ContentType() != iceberg.EntryContentData && !used[entry] {
				d.removed[entry] = true
			}
		}
	}
}

func (d *difference) add(file *iceberg.DataFileBuilder, err error) error {
	if err == nil {
		d.added = append(d.added, file.Build())
	}
	return err
}

// retireDeletes removes the deletes that are for this data file alone. Two vectors for one file
// would make the table unreadable.
func (d *difference) retireDeletes(of *dataFile) {
	if of.vector != nil {
		d.removed[of.vector] = true
	}
	for _, deletes := range of.positions {
		if deletes.only != "" {
			d.removed[deletes.ManifestEntry] = true
		}
	}
}

func newVector(in place, edit lake.Edit) (*iceberg.DataFileBuilder, error) {
	vector := edit.Deletes
	file, err := in.newFile(iceberg.EntryContentPosDeletes, vector.Path, iceberg.PuffinFile, vector.Rows, vector.Size)
	if err != nil {
		return nil, err
	}
	return file.ReferencedDataFile(edit.Source).ContentOffset(vector.Offset).ContentSizeInBytes(vector.Length), nil
}

func newPositionDeletes(in place, edits []lake.Edit) (*iceberg.DataFileBuilder, error) {
	var rows int64
	var sources []string
	for _, edit := range edits {
		rows, sources = rows+edit.Deletes.Rows, append(sources, edit.Source)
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

// newDataFile describes a file of rows from the source's partition. A nil sortOrder claims none.
func (t *loadedTable) newDataFile(in place, edit lake.Edit, sortOrder *int) (*iceberg.DataFileBuilder, error) {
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
