package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// An Avro file that is cut short between two blocks still parses, and seems to hold fewer records.
// So manifests and their lists are read here, and compared with what the level above records of them.

// errUndecodable stands in for the decoder's own message, which can quote a partition value or a bound.
var errUndecodable = errors.New("it is not a whole Avro file of the kind that Iceberg writes")

// decodeAvro tells a file that could not be fetched from one that could not be decoded.
func decodeAvro[T any](ctx context.Context, store storage.Store, path string, decode func(*bytes.Reader) (T, error)) (decoded T, err error) {
	data, err := storage.Read(ctx, store, path)
	if err != nil {
		return decoded, err
	}
	defer func() {
		// iceberg-go panics on a header whose schema lacks a field.
		if recover() != nil || err != nil && engines.KindOf(err) == "" {
			err = engines.Damaged(path, errUndecodable)
		}
	}()
	return decode(bytes.NewReader(data))
}

// readLiveEntries reads a manifest, and refuses one that holds less than its list says.
func readLiveEntries(ctx context.Context, store storage.Store, file iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	return decodeAvro(ctx, store, file.FilePath(), func(data *bytes.Reader) ([]iceberg.ManifestEntry, error) {
		entries, err := readManifest(file, data)
		// The count comes first, since tools that move a table leave the old lengths in its lists.
		switch listed, counted := liveFiles(file); {
		case err != nil:
			return nil, err
		case counted && int64(len(entries)) < listed:
			return nil, engines.Damaged(file.FilePath(), fmt.Errorf("it holds %d files, and the manifest list says %d", len(entries), listed))
		case !counted && data.Size() < file.Length():
			return nil, engines.Damaged(file.FilePath(), fmt.Errorf("it has %d bytes, and the manifest list says %d", data.Size(), file.Length()))
		}
		return entries, nil
	})
}

// liveFiles is how many files a list says that a manifest holds. Version 1 need not say.
func liveFiles(file iceberg.ManifestFile) (files int64, counted bool) {
	added, existing := file.AddedDataFiles(), file.ExistingDataFiles()
	return int64(added) + int64(existing), added >= 0 && existing >= 0
}

// readManifestList returns a snapshot's manifests, and refuses a list that holds fewer files than
// the snapshot's summary says.
func (t *loadedTable) readManifestList(ctx context.Context, of *table.Snapshot) ([]iceberg.ManifestFile, error) {
	listed, err := t.decodeManifestList(ctx, of)
	if err != nil {
		return nil, err
	}
	short := shortfall(of, listed)
	if short == 0 {
		return listed, nil
	}
	// Writers add to the parent's totals, so one miscount stays in every later summary.
	if neighbour := t.neighbourOf(of); neighbour != nil {
		theirs, err := t.decodeManifestList(ctx, neighbour)
		if err != nil || shortfall(neighbour, theirs) >= short {
			return listed, err
		}
	}
	return nil, engines.Damaged(of.ManifestList, fmt.Errorf("it lacks %d of the files that the summary of snapshot %d counts", short, of.SnapshotID))
}

func (t *loadedTable) decodeManifestList(ctx context.Context, of *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if of.ManifestList != "" {
		return decodeAvro(ctx, t.info.Store, of.ManifestList, func(data *bytes.Reader) ([]iceberg.ManifestFile, error) {
			return iceberg.ReadManifestList(data)
		})
	} else if of.ManifestLocations == nil {
		return nil, engines.Damaged(t.metadataPath, fmt.Errorf("snapshot %d has no manifest list", of.SnapshotID))
	}
	return of.Manifests(metadataFiles{ctx, t.info.Store}) // Version 1 can name them in the metadata itself.
}

// shortfall is how many files a snapshot's summary counts beyond those of its manifests, where both say.
func shortfall(of *table.Snapshot, listed []iceberg.ManifestFile) int64 {
	if of.Summary == nil {
		return 0
	}
	held := map[iceberg.ManifestContent]int64{}
	for _, file := range listed {
		files, counted := liveFiles(file)
		if !counted {
			return 0
		}
		held[file.ManifestContent()] += files
	}
	data, _ := strconv.ParseInt(of.Summary.Properties["total-data-files"], 10, 64) // The totals are optional.
	deletes, _ := strconv.ParseInt(of.Summary.Properties["total-delete-files"], 10, 64)
	return max(data-held[iceberg.ManifestContentData], 0) + max(deletes-held[iceberg.ManifestContentDeletes], 0)
}

// neighbourOf returns a snapshot's parent, or where that has expired a child, or nil.
func (t *loadedTable) neighbourOf(of *table.Snapshot) *table.Snapshot {
	if of.ParentSnapshotID != nil {
		if parent := t.metadata.SnapshotByID(*of.ParentSnapshotID); parent != nil {
			return parent
		}
	}
	for _, other := range t.metadata.Snapshots() {
		if other.ParentSnapshotID != nil && *other.ParentSnapshotID == of.SnapshotID {
			return &other
		}
	}
	return nil
}

// classifySQLite gives the kind Failed to the faults of a SQLite catalog that no retry will fix.
func classifySQLite(err error) error {
	failure, isSQLite := errors.AsType[*sqlite.Error](err)
	if !isSQLite {
		return err
	}
	switch failure.Code() & 0xff { // The other bits only say more.
	case sqlitelib.SQLITE_READONLY, sqlitelib.SQLITE_CANTOPEN, sqlitelib.SQLITE_PERM:
		return engines.Failed.Codef(engines.CodeAccessDenied, "%w. Give the user that runs onerow the right to write to the file in catalog.uri, and to its folder.", err)
	case sqlitelib.SQLITE_FULL:
		return engines.Failed.Codef(engines.CodeDiskFull, "%w. Free some space for the file in catalog.uri, and run again.", err)
	case sqlitelib.SQLITE_CORRUPT, sqlitelib.SQLITE_NOTADB:
		return engines.Damaged("the file in catalog.uri", err)
	}
	return err
}
