package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines/internal/lake"
)

// ownTag matches the tags that keep a run's state. No other tag or branch is ever removed.
var ownTag = regexp.MustCompile(`^onerow-(undo-)?[0-9a-f]{8}-(before|after)$`)

// expiry is what goes when the states that ended before a cutoff are let go.
type expiry struct {
	tags      []string
	snapshots []int64
}

func (t *loadedTable) expiryAt(cutoff time.Time) expiry {
	var gone expiry
	kept, now := map[int64]bool{}, time.Now().UnixMilli()
	least, _ := strconv.Atoi(t.properties[table.MinSnapshotsToKeepKey])
	for name, ref := range t.metadata.Refs() {
		head := t.metadata.SnapshotByID(ref.SnapshotID)
		switch {
		case head == nil:
		case ref.SnapshotRefType == table.BranchRef:
			// A branch's own settings can only keep more.
			since := min(cutoff.UnixMilli(), now-orZero(ref.MaxSnapshotAgeMs))
			for i, snapshot := range t.ancestors(head) {
				kept[snapshot.SnapshotID] = true
				// This one was the table's state at the cutoff, so a query that began since then may read it.
				if snapshot.TimestampMs <= since && i+1 >= max(least, orZero(ref.MinSnapshotsToKeep)) {
					break
				}
			}
		case ownTag.MatchString(name) && ref.MaxRefAgeMs != nil && now-head.TimestampMs > *ref.MaxRefAgeMs:
			gone.tags = append(gone.tags, name)
		default:
			kept[head.SnapshotID] = true
		}
	}
	for _, snapshot := range t.metadata.Snapshots() {
		if !kept[snapshot.SnapshotID] && snapshot.TimestampMs <= cutoff.UnixMilli() && formatID(snapshot.SnapshotID) != t.info.Current {
			gone.snapshots = append(gone.snapshots, snapshot.SnapshotID)
		}
	}
	return gone
}

func (t *loadedTable) HasOutlived(cutoff time.Time) bool {
	return len(t.expiryAt(cutoff).snapshots) > 0
}

func (t *loadedTable) Needs(ctx context.Context, cutoff time.Time) (lake.Needs, error) {
	gone := t.expiryAt(cutoff)
	expired := map[int64]bool{}
	for _, id := range gone.snapshots {
		expired[id] = true
	}
	needed, released := map[string]bool{t.metadataPath: true}, map[string]bool{}
	for entry := range t.metadata.PreviousFiles() {
		needed[entry.MetadataFile] = true
	}
	for file := range t.metadata.Statistics() {
		needed[file.StatisticsPath] = true
	}
	for file := range t.metadata.PartitionStatistics() {
		needed[file.StatisticsPath] = true
	}
	for _, snapshot := range t.metadata.Snapshots() {
		if !expired[snapshot.SnapshotID] {
			if err := t.addReferences(ctx, &snapshot, needed); err != nil {
				return lake.Needs{}, err
			}
		} else if err := t.addReferences(ctx, &snapshot, released); err != nil && !errors.Is(err, fs.ErrNotExist) {
			// Whatever a missing file named is then taken for an orphan, which is only kept longer.
			return lake.Needs{}, err
		}
	}
	needs := lake.Needs{Needed: slices.Collect(maps.Keys(needed)), Released: slices.Collect(maps.Keys(released)), Expired: len(gone.snapshots)}
	if len(gone.snapshots)+len(gone.tags) > 0 {
		needs.Expire = func(ctx context.Context) error { return t.expire(ctx, gone) }
	}
	return needs, nil
}

// addReferences reads only the manifests that are not in paths yet, and keeps none of them in memory.
func (t *loadedTable) addReferences(ctx context.Context, snapshot *table.Snapshot, paths map[string]bool) error {
	paths[snapshot.ManifestList] = true
	manifests, err := t.readManifests(ctx, snapshot, new(manifestCache), func(file iceberg.ManifestFile) bool { return !paths[file.FilePath()] })
	for _, each := range manifests {
		paths[each.FilePath()] = true
		for _, entry := range each.entries {
			paths[entry.DataFile().FilePath()] = true
		}
	}
	return err
}

func (t *loadedTable) expire(ctx context.Context, gone expiry) error {
	// Any of them could have been set back to a snapshot that goes.
	required := []table.Requirement{table.AssertTableUUID(t.metadata.TableUUID())}
	for name, ref := range t.metadata.Refs() {
		required = append(required, table.AssertRefSnapshotID(name, &ref.SnapshotID))
	}
	var updates []table.Update
	for _, name := range gone.tags {
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(name))
	}
	if len(gone.snapshots) > 0 {
		updates = append(updates, table.NewRemoveSnapshotsUpdate(gone.snapshots, false))
	}
	return t.connection.catalog.commit(ctx, identifierOf(t.name), required, updates)
}
