package iceberg

import (
	"maps"
	"regexp"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// onerow's first release tagged each run's snapshot and its parent. Another engine could then expire the snapshots
// between those and main, which leaves the tagged ones detached from main's history. That is dangerous: when a
// table's only ref is main, Iceberg Java before 1.10 treats an expired snapshot that is not an ancestor of main as
// rolled back, and deletes the files that it added. A tag on a detached snapshot is therefore only ever removed
// together with the snapshot.

// ownTag matches those tags, and captures the key of their commit. No other tag or branch is ever removed.
var ownTag = regexp.MustCompile(`^onerow-((?:undo-)?[0-9a-f]{8})-(?:before|after)$`)

func afterTag(key string) string  { return "onerow-" + key + "-after" }
func beforeTag(key string) string { return "onerow-" + key + "-before" }

func isOwnTag(name string, ref table.SnapshotRef) bool {
	return ref.SnapshotRefType == table.TagRef && ownTag.MatchString(name)
}

func (t *loadedTable) isTagged(key string) bool {
	return t.metadata.SnapshotByName(beforeTag(key)) != nil && t.metadata.SnapshotByName(afterTag(key)) != nil
}

// mainAncestorIDs returns the ids of main's snapshot and its ancestors.
func (t *loadedTable) mainAncestorIDs() map[int64]bool {
	ids := map[int64]bool{}
	for _, ancestor := range t.ancestors(t.metadata.CurrentSnapshot()) {
		ids[ancestor.SnapshotID] = true
	}
	return ids
}

// expireTags removes onerow's tags, except those that are the only protection for the snapshots of a run that can
// still be undone. In the result, the id of each detached snapshot that loses a tag maps to true.
func (t *loadedTable) expireTags(plan *expiryPlan, horizon lake.ExpiryPolicy) map[int64]bool {
	attached, detached := t.mainAncestorIDs(), map[int64]bool{}
	for name, ref := range t.metadata.Refs() {
		if !isOwnTag(name, ref) {
			continue
		}
		key := ownTag.FindStringSubmatch(name)[1]
		run := t.metadata.SnapshotByName(afterTag(key))
		isUndone := len(t.CommitKeys(lake.UndoKey(key))) > 0
		if run == nil || attached[run.SnapshotID] || isUndone || !t.isTagged(key) || !plan.keepsForUndo(run, horizon) {
			plan.untagged++
			plan.updates = append(plan.updates, table.NewRemoveSnapshotRefUpdate(name))
			detached[ref.SnapshotID] = !attached[ref.SnapshotID]
			continue
		}
		plan.keep(ref.SnapshotID, lake.NeededForUndo)
		// Raise the tag's max-ref-age-ms, so that Iceberg Java does not expire it.
		if forever := engines.MaxUndoWindow.Milliseconds(); orZero(ref.MaxRefAgeMs) < forever {
			plan.updates = append(plan.updates, table.NewSetSnapshotRefUpdate(name, ref.SnapshotID, table.TagRef, forever, 0, 0))
		}
	}
	return detached
}

// dropTagsOf returns the updates that remove a run's tags, for the commit that undoes the run. Otherwise the tags
// would outlive the undo's snapshot, and the run would look as if it had never been undone.
func (t *loadedTable) dropTagsOf(key string) (updates []table.Update) {
	refs, attached := maps.Collect(t.metadata.Refs()), t.mainAncestorIDs()
	var detached []int64
	for _, name := range []string{beforeTag(key), afterTag(key)} {
		if ref, exists := refs[name]; exists && isOwnTag(name, ref) {
			delete(refs, name)
			updates = append(updates, table.NewRemoveSnapshotRefUpdate(name))
			if !attached[ref.SnapshotID] {
				detached = append(detached, ref.SnapshotID)
			}
		}
	}
	for _, ref := range refs {
		reached := []*table.Snapshot{{SnapshotID: ref.SnapshotID}}
		if ref.SnapshotRefType == table.BranchRef {
			reached = t.ancestors(t.metadata.SnapshotByID(ref.SnapshotID))
		}
		detached = slices.DeleteFunc(detached, func(id int64) bool {
			return slices.ContainsFunc(reached, func(each *table.Snapshot) bool { return each.SnapshotID == id })
		})
	}
	return append(updates, removeSnapshots(detached)...)
}
