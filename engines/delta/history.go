package delta

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines/delta/internal/deltalog"
	"github.com/onerow/onerow/engines/internal/lake"
)

// Find reports every commit as kept. Delta Lake has no way to pin a version, so only reading an old version shows
// whether it still exists.
func (t *table) Find(ctx context.Context, key string) (*lake.Commit, error) {
	commit, err := t.state.Find(ctx, key)
	if commit == nil || err != nil {
		return nil, err
	}
	return &lake.Commit{Snapshot: formatVersion(commit.Version), Parent: formatVersion(commit.Version - 1), Record: commit.Record(), Undoable: true}, nil
}

func (t *table) CommitKeys(prefix string) []string { return t.state.Keys(prefix) }

func (t *table) AddedFiles(ctx context.Context, own lake.Commit) (paths []string, err error) {
	version, err := strconv.ParseInt(own.Snapshot, 10, 64)
	if err != nil {
		return nil, err
	}
	commit, err := t.state.Log.Read(ctx, version)
	if err != nil {
		return nil, err
	}
	for _, action := range commit.Actions {
		if action.CDC != nil {
			paths = append(paths, t.state.Log.Resolve(action.CDC.Path))
		} else if action.Add != nil {
			vectors, err := t.state.Log.VectorFile(action.Add.DeletionVector)
			if err != nil {
				return nil, err
			}
			paths = append(paths, t.state.Log.Resolve(action.Add.Path), vectors)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" }), nil
}

func (t *table) HistorySince(ctx context.Context, id string) (lake.History, error) {
	since, err := strconv.ParseInt(id, 10, 64)
	if err != nil || since > t.state.Version {
		return lake.Expired, nil
	} else if since == t.state.Version {
		return lake.AppendOnly, nil
	}
	base, err := t.state.Log.Read(ctx, since)
	if err != nil && !errors.Is(err, deltalog.ErrCleanedUp) {
		return 0, err
	}
	walk := &historyWalk{table: t, since: since, removedByBase: map[[2]string]bool{}, versions: []versionHistory{{}}}
	for _, action := range base.Actions {
		if action.Remove != nil {
			walk.removedByBase[t.fileKey(action.Remove.Path, action.Remove.DeletionVector)] = true
		}
	}
	err = t.state.Log.Each(ctx, since+1, t.state.Version, walk.add)
	if errors.Is(err, deltalog.ErrCleanedUp) || err == nil && walk.txnExpired {
		return lake.Expired, nil
	}
	return walk.last().history, err
}

func (t *table) fileKey(path string, vector *deltalog.DeletionVector) [2]string {
	return [2]string{t.state.Log.Resolve(path), vector.UniqueID()}
}

// historyWalk classifies how the table has changed since a base version, one commit at a time. A RESTORE inherits
// the history of the version that it restores.
type historyWalk struct {
	table *table
	since int64
	// removedByBase holds the files that the base version removed.
	removedByBase map[[2]string]bool
	// versions has one entry for each version, starting with the base.
	versions   []versionHistory
	txnExpired bool
}

type versionHistory struct {
	history lake.History
	// filesHash is equal for two versions that have the same files.
	filesHash uint64
}

func (w *historyWalk) last() versionHistory { return w.versions[len(w.versions)-1] }

func (w *historyWalk) add(commit deltalog.Commit) {
	next := w.last()
	removes := slices.ContainsFunc(commit.Actions, func(action deltalog.Action) bool { return action.Remove != nil })
	toggle := func(file [2]string) { next.filesHash ^= xxh3.HashString(file[0] + " " + file[1]) }
	for _, action := range commit.Actions {
		if remove := action.Remove; remove != nil {
			toggle(w.table.fileKey(remove.Path, remove.DeletionVector))
			if remove.DataChange {
				next.history = max(next.history, lake.Changed)
			}
		} else if add := action.Add; add != nil && (add.DataChange || removes) { // Any other add only updates statistics.
			toggle(w.table.fileKey(add.Path, add.DeletionVector))
			if w.removedByBase[w.table.fileKey(add.Path, add.DeletionVector)] {
				next.history = lake.RolledBack
			}
		}
	}
	if to, restores := commit.Restores(); restores {
		next.history = w.historyAfterRestore(to, next.filesHash)
	}
	w.versions, w.txnExpired = append(w.versions, next), w.txnExpired || w.table.state.IsTxnExpired(commit)
}

// historyAfterRestore returns the history after a RESTORE. A RESTORE to a timestamp records no version, so its
// target is found by comparing the sets of files.
func (w *historyWalk) historyAfterRestore(to int64, files uint64) lake.History {
	at := int(to - w.since)
	if to < 0 {
		at = slices.IndexFunc(w.versions, func(earlier versionHistory) bool { return earlier.filesHash == files })
	}
	if at < 0 || at >= len(w.versions) {
		return lake.RolledBack
	}
	return max(w.versions[at].history, lake.Changed)
}
