package iceberg

import (
	"context"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/internal/parallel"
)

// manifest is a manifest with its live entries.
type manifest struct {
	iceberg.ManifestFile
	entries []iceberg.ManifestEntry
}

// manifestCache avoids reading every manifest again when a commit is retried after a conflict.
type manifestCache struct {
	mu      sync.Mutex
	entries map[manifestKey][]iceberg.ManifestEntry
}

// manifestKey includes hasRowIDs because entries inherit row ids from the manifest list, and an upgrade to v3
// changes that for the same path.
type manifestKey struct {
	path      string
	hasRowIDs bool
}

func (c *manifestCache) read(files fileIO, file iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	key := manifestKey{file.FilePath(), file.FirstRowID() != nil}
	c.mu.Lock()
	entries, cached := c.entries[key]
	c.mu.Unlock()
	if cached {
		return entries, nil
	}
	entries, err := readLiveEntries(files.ctx, files.store, file)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[manifestKey][]iceberg.ManifestEntry{}
	}
	c.entries[key] = entries
	return entries, nil
}

// readManifests reads the snapshot's manifests for which wanted returns true, newest first.
func (t *loadedTable) readManifests(ctx context.Context, of *table.Snapshot, cache *manifestCache, wanted func(iceberg.ManifestFile) bool) ([]manifest, error) {
	listed, err := t.readManifestList(ctx, of)
	if err != nil {
		return nil, err
	}
	var read []manifest
	for _, file := range listed {
		if wanted(file) {
			read = append(read, manifest{ManifestFile: file})
		}
	}
	return read, parallel.ForIO(ctx, parallel.Indexes(len(read)), func(ctx context.Context, i int) (err error) {
		read[i].entries, err = cache.read(fileIO{ctx, t.info.Store}, read[i].ManifestFile)
		return err
	})
}

func (t *loadedTable) AddedFiles(ctx context.Context, commit lake.Commit) ([]string, error) {
	committed := t.snapshotByID(commit.Snapshot)
	manifests, err := t.readManifests(ctx, committed, t.manifests, func(file iceberg.ManifestFile) bool {
		return file.SnapshotID() == committed.SnapshotID
	})
	paths := []string{committed.ManifestList}
	for _, each := range manifests {
		paths = append(paths, each.FilePath())
		for _, entry := range each.entries {
			paths = append(paths, entry.DataFile().FilePath())
		}
	}
	return paths, err
}

// withEmptyBounds fixes the partition summaries of a newly written manifest. iceberg-go stores the bound "" as
// NULL. Java reads a NULL bound as "no values", and skips the manifest for every filter.
func withEmptyBounds(written iceberg.ManifestFile) iceberg.ManifestFile {
	summaries := written.Partitions()
	for _, summary := range summaries {
		for _, bound := range []*[]byte{summary.LowerBound, summary.UpperBound} {
			if bound != nil && *bound == nil {
				*bound = []byte{}
			}
		}
	}
	return iceberg.NewManifestFile(written.Version(), written.FilePath(), written.Length(), written.PartitionSpecID(), written.SnapshotID()).
		Content(written.ManifestContent()).SequenceNum(written.SequenceNum(), written.MinSequenceNum()).Partitions(summaries).
		AddedFiles(written.AddedDataFiles()).ExistingFiles(written.ExistingDataFiles()).DeletedFiles(written.DeletedDataFiles()).
		AddedRows(written.AddedRows()).ExistingRows(written.ExistingRows()).DeletedRows(written.DeletedRows()).Build()
}
