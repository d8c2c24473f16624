package iceberg

import (
	"maps"
	"regexp"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// The first release tagged each run's snapshot and its parent, so another engine could expire the
// snapshots between those and main. That is dangerous: when a table's only ref is main, Java Iceberg
// before 1.10 takes an expired snapshot that main's parents do not lead to for one that was rolled
// back, and deletes the files that it added. A tag on such a detached snapshot is therefore only
// ever removed together with the snapshot.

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

// lineage holds the ids of main's snapshot and its ancestors.
func (t *loadedTable) lineage() map[int64]bool {
	ids := map[int64]bool{}
	for _, ancestor := range t.ancestors(t.metadata.CurrentSnapshot()) {
		ids[ancestor.SnapshotID] = true
	}
	return ids
}

// retireTags ends our tags, except those which alone keep the snapshots of a run that can still be
// undone. It returns the ids of the detached snapshots that lose a tag.
func (t *loadedTable) retireTags(plan *expiry, horizon lake.Horizon) map[int64]bool {
	attached, detached := t.lineage(), map[int64]bool{}
	for name, ref := range t.metadata.Refs() {
		if !isOwnTag(name, ref) {
			continue
		}
		key := ownTag.FindStringSubmatch(name)[1]
		run := t.metadata.SnapshotByName(afterTag(key))
		isUndone := len(t.Keys(lake.UndoKey(key))) > 0
		if run == nil || attached[run.SnapshotID] || isUndone || !t.isTagged(key) || !plan.keepsForUndo(run, horizon) {
			plan.untagged++
			plan.updates = append(plan.updates, table.NewRemoveSnapshotRefUpdate(name))
			detached[ref.SnapshotID] = !attached[ref.SnapshotID]
			continue
		}
		plan.keep(ref.SnapshotID, lake.NeededForUndo)
		// Java must not let the tag age out.
		if forever := engines.MaxUndoWindow.Milliseconds(); orZero(ref.MaxRefAgeMs) < forever {
			plan.updates = append(plan.updates, table.NewSetSnapshotRefUpdate(name, ref.SnapshotID, table.TagRef, forever, 0, 0))
		}
	}
	return detached
}

// dropTagsOf is for the commit that undoes a run. The tags would outlast that commit's snapshot, and
// the run would then look as if it had never been undone.
func (t *loadedTable) dropTagsOf(key string) (updates []table.Update) {
	refs, attached := maps.Collect(t.metadata.Refs()), t.lineage()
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
