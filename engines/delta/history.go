package delta

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/onerow/onerow/engines/delta/deltalog"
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
		return lake.Forgotten, nil
	} else if since == t.state.Version {
		return lake.Grown, nil
	}
	base, err := t.state.Log.Read(ctx, since)
	if err != nil && !errors.Is(err, deltalog.ErrGone) {
		return 0, err
	}
	gone := map[[2]string]bool{}
	for _, action := range base.Actions {
		if action.Remove != nil {
			gone[t.identify(action.Remove.Path, action.Remove.Vector)] = true
		}
	}
	history := lake.Grown
	err = t.state.Log.Each(ctx, since+1, t.state.Version, func(later deltalog.Commit) {
		history = max(history, t.effect(later, since, gone))
	})
	if errors.Is(err, deltalog.ErrGone) {
		return lake.Forgotten, nil
	}
	return history, err
}

func (t *table) identify(path string, vector *deltalog.Vector) [2]string {
	return [2]string{t.state.Log.Resolve(path), vector.ID()}
}

// effect says what a commit did to an earlier version, given the files that this version removed.
func (t *table) effect(commit deltalog.Commit, since int64, gone map[[2]string]bool) lake.History {
	to, restores := commit.Restores()
	bringsBack := func(action deltalog.Action) bool {
		return action.Add != nil && gone[t.identify(action.Add.Path, action.Add.Vector)]
	}
	removesRows := func(action deltalog.Action) bool { return action.Remove != nil && action.Remove.DataChange }
	switch {
	case t.state.Forgets(commit):
		return lake.Forgotten
	case restores && to >= 0 && to < since, slices.ContainsFunc(commit.Actions, bringsBack):
		return lake.Abandoned
	case restores, slices.ContainsFunc(commit.Actions, removesRows):
		return lake.Changed
	}
	return lake.Grown
}
