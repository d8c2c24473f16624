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

// Find takes every commit as kept. Delta Lake protects nothing, so only reading an old state
// shows whether it is still there.
func (t *table) Find(ctx context.Context, key string) (*lake.Commit, error) {
	commit, err := t.state.Find(ctx, key)
	if commit == nil || err != nil {
		return nil, err
	}
	return &lake.Commit{Snapshot: formatVersion(commit.Version), Parent: formatVersion(commit.Version - 1), Record: commit.Record(), Kept: true}, nil
}

func (t *table) Keys(prefix string) []string { return t.state.Keys(prefix) }

func (t *table) Added(ctx context.Context, own lake.Commit) (paths []string, err error) {
	version, err := strconv.ParseInt(own.Snapshot, 10, 64)
	if err != nil {
		return nil, err
	}
	commit, err := t.state.Log.Read(ctx, version)
	if err != nil {
		return nil, err
	}
	for _, action := range commit.Actions {
		if action.Change != nil {
			paths = append(paths, t.state.Log.Resolve(action.Change.Path))
		} else if action.Add != nil {
			vectors, err := t.state.Log.VectorFile(action.Add.Vector)
			if err != nil {
				return nil, err
			}
			paths = append(paths, t.state.Log.Resolve(action.Add.Path), vectors)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" }), nil
}

func (t *table) Since(ctx context.Context, id string) (lake.History, error) {
	since, err := strconv.ParseInt(id, 10, 64)
	if err != nil || since > t.state.Version {
		return lake.Expired, nil
	} else if since == t.state.Version {
		return lake.AppendOnly, nil
	}
	base, err := t.state.Log.Read(ctx, since)
	if err != nil && !errors.Is(err, deltalog.ErrGone) {
		return 0, err
	}
	walk := &historyWalk{table: t, since: since, gone: map[[2]string]bool{}, versions: []laterVersion{{}}}
	for _, action := range base.Actions {
		if action.Remove != nil {
			walk.gone[t.identify(action.Remove.Path, action.Remove.Vector)] = true
		}
	}
	err = t.state.Log.Each(ctx, since+1, t.state.Version, walk.add)
	if errors.Is(err, deltalog.ErrGone) || err == nil && walk.forgotten {
		return lake.Expired, nil
	}
	return walk.last().history, err
}

func (t *table) identify(path string, vector *deltalog.Vector) [2]string {
	return [2]string{t.state.Log.Resolve(path), vector.ID()}
}

// historyWalk follows what became of one version through the commits after it. A RESTORE takes up
// the history of the version that it goes back to.
type historyWalk struct {
	table *table
	since int64
	// gone holds the files that the first version removed.
	gone map[[2]string]bool
	// versions starts with the first.
	versions  []laterVersion
	forgotten bool
}

type laterVersion struct {
	history lake.History
	// files is the same for two versions that have the same files.
	files uint64
}

func (w *historyWalk) last() laterVersion { return w.versions[len(w.versions)-1] }

func (w *historyWalk) add(commit deltalog.Commit) {
	next := w.last()
	removes := slices.ContainsFunc(commit.Actions, func(action deltalog.Action) bool { return action.Remove != nil })
	toggle := func(file [2]string) { next.files ^= xxh3.HashString(file[0] + " " + file[1]) }
	for _, action := range commit.Actions {
		if remove := action.Remove; remove != nil {
			toggle(w.table.identify(remove.Path, remove.Vector))
			if remove.DataChange {
				next.history = max(next.history, lake.Changed)
			}
		} else if add := action.Add; add != nil && (add.DataChange || removes) { // Any other only renews statistics.
			toggle(w.table.identify(add.Path, add.Vector))
			if w.gone[w.table.identify(add.Path, add.Vector)] {
				next.history = lake.RolledBack
			}
		}
	}
	if to, restores := commit.Restores(); restores {
		next.history = w.restored(to, next.files)
	}
	w.versions, w.forgotten = append(w.versions, next), w.forgotten || w.table.state.Forgets(commit)
}

// restored is the history after a RESTORE. One that went by time names no version, and is known by its files.
func (w *historyWalk) restored(to int64, files uint64) lake.History {
	at := int(to - w.since)
	if to < 0 {
		at = slices.IndexFunc(w.versions, func(earlier laterVersion) bool { return earlier.files == files })
	}
	if at < 0 || at >= len(w.versions) {
		return lake.RolledBack
	}
	return max(w.versions[at].history, lake.Changed)
}
