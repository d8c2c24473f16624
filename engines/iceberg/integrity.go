package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// An Avro file that is truncated at a block boundary still parses, with fewer records. To detect that, each
// manifest is checked against its manifest list, and each manifest list against its snapshot's summary.

// errUndecodable replaces the decoder's own message, which can leak a partition value or a column bound.
var errUndecodable = errors.New("it is not a whole Avro file of the kind that Iceberg writes")

// decodeAvro reads and decodes a file. It reports a decoding failure as a damaged file, and returns a read failure
// unchanged.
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

// readLiveEntries reads a manifest, and fails if it has fewer entries or bytes than the manifest list records.
func readLiveEntries(ctx context.Context, store storage.Store, file iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	return decodeAvro(ctx, store, file.FilePath(), func(data *bytes.Reader) ([]iceberg.ManifestEntry, error) {
		entries, err := readManifest(file, data)
		// Prefer the file count to the length, because tools that move a table leave stale lengths in its manifest
		// lists.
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

// liveFiles returns a manifest's number of live files according to the manifest list. The counts are optional in
// format version 1.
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
	missing := missingFileCount(of, listed)
	if missing == 0 {
		return listed, nil
	}
	// Writers compute totals from the parent's, so one miscount carries into every later summary. That is not
	// damage, so accept the list if an adjacent snapshot is short by at least as much.
	if neighbour := t.adjacentSnapshot(of); neighbour != nil {
		theirs, err := t.decodeManifestList(ctx, neighbour)
		if err != nil || missingFileCount(neighbour, theirs) >= missing {
			return listed, err
		}
	}
	return nil, engines.Damaged(of.ManifestList, fmt.Errorf("it lacks %d of the files that the summary of snapshot %d counts", missing, of.SnapshotID))
}

func (t *loadedTable) decodeManifestList(ctx context.Context, of *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if of.ManifestList != "" {
		return decodeAvro(ctx, t.info.Store, of.ManifestList, func(data *bytes.Reader) ([]iceberg.ManifestFile, error) {
			return iceberg.ReadManifestList(data)
		})
	} else if of.ManifestLocations == nil {
		return nil, engines.Damaged(t.metadataPath, fmt.Errorf("snapshot %d has no manifest list", of.SnapshotID))
	}
	return of.Manifests(fileIO{ctx, t.info.Store}) // Version 1 can name them in the metadata itself.
}

// missingFileCount returns how many more files a snapshot's summary counts than its manifests do. It is 0 if
// either omits the counts.
func missingFileCount(of *table.Snapshot, listed []iceberg.ManifestFile) int64 {
	if of.Summary == nil {
		return 0
	}
	listedFiles := map[iceberg.ManifestContent]int64{}
	for _, file := range listed {
		files, counted := liveFiles(file)
		if !counted {
			return 0
		}
		listedFiles[file.ManifestContent()] += files
	}
	data, _ := strconv.ParseInt(of.Summary.Properties["total-data-files"], 10, 64) // The totals are optional.
	deletes, _ := strconv.ParseInt(of.Summary.Properties["total-delete-files"], 10, 64)
	return max(data-listedFiles[iceberg.ManifestContentData], 0) + max(deletes-listedFiles[iceberg.ManifestContentDeletes], 0)
}

// adjacentSnapshot returns a snapshot's parent, or a child if the parent has expired, or nil.
func (t *loadedTable) adjacentSnapshot(of *table.Snapshot) *table.Snapshot {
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
