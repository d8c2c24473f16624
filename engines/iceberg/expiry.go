package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// expiryPlan says which snapshots to keep and which to expire for a given horizon.
type expiryPlan struct {
	// need says why each snapshot is kept. Snapshots to expire have no entry.
	need              map[int64]lake.Need
	undoUntil         time.Time
	updates           []table.Update
	expired, untagged int
}

func (e *expiryPlan) keep(id int64, need lake.Need) { e.need[id] = max(e.need[id], need) }

// keepsForUndo reports whether the snapshot belongs to a run that is still inside its undo window. If so, it
// extends undoUntil to the end of that window.
func (e *expiryPlan) keepsForUndo(run *table.Snapshot, horizon lake.ExpiryPolicy) bool {
	end := undoDeadline(run)
	if horizon.ReleaseUndo || !end.After(horizon.Now) {
		return false
	}
	if end.After(e.undoUntil) {
		e.undoUntil = end
	}
	return true
}

// undoDeadline returns the time until which vacuum keeps a snapshot and its parent for undo. It is zero for a
// snapshot that has no undo window, as most have not.
func undoDeadline(of *table.Snapshot) time.Time {
	if of.Summary == nil {
		return time.Time{}
	}
	keptFor := lake.KeptFor(of.Summary.Properties[recordProperty])
	if keptFor == 0 {
		return time.Time{}
	}
	return time.UnixMilli(of.TimestampMs).Add(keptFor)
}

func (t *loadedTable) planExpiry(horizon lake.ExpiryPolicy) *expiryPlan {
	plan := &expiryPlan{need: map[int64]lake.Need{}}
	for name, ref := range t.metadata.Refs() {
		switch {
		case ref.SnapshotRefType == table.BranchRef:
			t.keepBranch(plan, name, ref, horizon)
		case !isOwnTag(name, ref):
			plan.keep(ref.SnapshotID, lake.NeededByRef)
		}
	}
	if current := t.metadata.CurrentSnapshot(); current != nil {
		plan.keep(current.SnapshotID, lake.NeededNow)
	}
	detached := t.expireTags(plan, horizon)
	var expired []int64
	for _, snapshot := range t.metadata.Snapshots() {
		id := snapshot.SnapshotID
		isRecent := snapshot.TimestampMs > horizon.Cutoff.UnixMilli()
		if plan.need[id] == lake.Released && isRecent && !detached[id] {
			plan.keep(id, lake.NeededForRetention)
		} else if plan.need[id] == lake.Released {
			expired = append(expired, id)
		}
	}
	plan.updates, plan.expired = append(plan.updates, removeSnapshots(expired)...), len(expired)
	return plan
}

// keepBranch keeps a branch's newest snapshots as one contiguous chain of ancestors. tags.go explains why a gap is
// dangerous.
func (t *loadedTable) keepBranch(plan *expiryPlan, name string, ref table.SnapshotRef, horizon lake.ExpiryPolicy) {
	ancestors := t.ancestors(t.metadata.SnapshotByID(ref.SnapshotID))
	// The table's and the branch's retention settings can only increase what is kept.
	minSnapshots, _ := strconv.Atoi(t.properties[table.MinSnapshotsToKeepKey])
	retained, keptForUndo := max(1, minSnapshots, orZero(ref.MinSnapshotsToKeep)), 0
	since := min(horizon.Cutoff.UnixMilli(), horizon.Now.UnixMilli()-orZero(ref.MaxSnapshotAgeMs))
	for i, snapshot := range ancestors {
		// Keep the parent too. It was the current snapshot at the cutoff, so a query that started since then may
		// still read it.
		if snapshot.TimestampMs > since {
			retained = max(retained, i+2)
		}
		if name == table.MainBranch && plan.keepsForUndo(snapshot, horizon) {
			keptForUndo = i + 2
		}
	}
	for i, snapshot := range ancestors {
		switch {
		case i < retained && name == table.MainBranch:
			plan.keep(snapshot.SnapshotID, lake.NeededForRetention)
		case i < retained:
			plan.keep(snapshot.SnapshotID, lake.NeededByRef)
		case i < keptForUndo:
			plan.keep(snapshot.SnapshotID, lake.NeededForUndo)
		}
	}
}

// removeSnapshots returns one update for each id, because Java's REST server up to 1.8 accepts only one id in an
// update.
func removeSnapshots(ids []int64) (updates []table.Update) {
	for _, id := range ids {
		updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{id}, false))
	}
	return updates
}

func (t *loadedTable) HasHistoryBefore(cutoff time.Time) bool {
	return len(t.planExpiry(lake.ExpiryPolicy{Cutoff: cutoff, Now: time.Now()}).updates) > 0
}

func (t *loadedTable) Needs(ctx context.Context, horizon lake.ExpiryPolicy) (lake.Needs, error) {
	plan := t.planExpiry(horizon)
	needs := lake.Needs{
		Files: map[string]lake.Need{t.metadataPath: lake.NeededNow}, UndoUntil: plan.undoUntil, Expired: plan.expired, Untagged: plan.untagged,
	}
	// A file inherits the need of the first snapshot that references it, so visit the most needed snapshots first.
	byNeed := func(a, b table.Snapshot) int { return cmp.Compare(plan.need[b.SnapshotID], plan.need[a.SnapshotID]) }
	for _, snapshot := range slices.SortedStableFunc(slices.Values(t.metadata.Snapshots()), byNeed) {
		need := plan.need[snapshot.SnapshotID]
		// An expired snapshot's manifests may be missing. The files that they listed are then treated as orphans,
		// which only keeps them longer.
		if err := t.addReferences(ctx, &snapshot, need, needs.Files); err != nil && (need > lake.Released || !errors.Is(err, fs.ErrNotExist)) {
			return lake.Needs{}, err
		}
	}
	for path, need := range needs.Files {
		if need > lake.Released {
			needs.Required = append(needs.Required, path)
		}
	}
	for entry := range t.metadata.PreviousFiles() {
		needs.Files[entry.MetadataFile] = lake.NeededNow
	}
	for file := range t.metadata.Statistics() {
		needs.Files[file.StatisticsPath] = lake.NeededNow
	}
	for file := range t.metadata.PartitionStatistics() {
		needs.Files[file.StatisticsPath] = lake.NeededNow
	}
	needs.IsSuperseded = func(path string) bool {
		version, isNumbered := metadataVersion(path)
		current, _ := metadataVersion(t.metadataPath)
		return isNumbered && version < current
	}
	if len(plan.updates) > 0 {
		needs.Expire = func(ctx context.Context) error { return t.expire(ctx, horizon) }
	}
	return needs, nil
}

// addReferences reads only the manifests that are not in paths yet, and keeps none of them in memory.
func (t *loadedTable) addReferences(ctx context.Context, snapshot *table.Snapshot, need lake.Need, paths map[string]lake.Need) error {
	add := func(path string) { paths[path] = max(paths[path], need) }
	isNew := func(file iceberg.ManifestFile) bool {
		_, known := paths[file.FilePath()]
		return !known
	}
	if snapshot.ManifestList != "" {
		add(snapshot.ManifestList)
	}
	manifests, err := t.readManifests(ctx, snapshot, new(manifestCache), isNew)
	for _, each := range manifests {
		add(each.FilePath())
		for _, entry := range each.entries {
			add(entry.DataFile().FilePath())
		}
	}
	return err
}

// expire plans the expiry again for each try. That takes only the table's metadata, and so is quick enough to get in
// between the commits of a busy writer. Needs, which reads every manifest list, is not.
func (t *loadedTable) expire(ctx context.Context, horizon lake.ExpiryPolicy) error {
	for try, now := 1, t; ; try++ {
		var err error
		if now, err = now.reload(ctx); err != nil {
			return err
		} else if now.info.ID != t.info.ID {
			return lake.ErrConflict
		}
		if err = now.commitExpiry(ctx, now.planExpiry(horizon)); !errors.Is(err, lake.ErrConflict) || try == lake.MaxConflicts {
			return err
		}
		if err := lake.ConflictBackoff.Wait(ctx, try); err != nil {
			return err
		}
	}
}

func (t *loadedTable) commitExpiry(ctx context.Context, plan *expiryPlan) error {
	if len(plan.updates) == 0 {
		return nil
	}
	// Assert every ref, because any of them could have been rolled back to a snapshot that is about to expire.
	required := []table.Requirement{table.AssertTableUUID(t.metadata.TableUUID())}
	for name, ref := range t.metadata.Refs() {
		required = append(required, table.AssertRefSnapshotID(name, &ref.SnapshotID))
	}
	return t.connection.catalog.commit(ctx, identifierOf(t.name), required, plan.updates)
}

// OwnsMetadata looks for the table's UUID in the file. A file that has just been deleted counts as owned, because
// it is no evidence of another table.
func (t *loadedTable) OwnsMetadata(ctx context.Context, path, relativePath string) (bool, error) {
	if !strings.HasPrefix(relativePath, "metadata/") {
		return false, nil
	}
	text, err := storage.ReadMaybeCompressed(ctx, t.info.Store, path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return bytes.Contains(text, []byte(t.info.ID)), err
}
