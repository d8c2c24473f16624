// Package tombstones remembers the keys that runs have deleted from a lakehouse table, so that a row which arrives
// late cannot bring one back. A tombstone holds the key and the order values of a removed delete marker.
//
// Tombstones are kept in files beside the table's data, in a folder for each rule. A run writes a pending file before
// it commits, and names that file in its commit, so the two take effect together. It then publishes the file, which
// from then on counts even after the commit has left the table's history.
package tombstones

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// folderName is hidden from other engines' clean-up, and from onerow's vacuum.
const folderName = "_onerow_deletes"

// The names have no extension, because a table bucket accepts only those of data files.
const pendingSuffix, publishedSuffix = "-pending", "-keys"

// Set is the tombstones of one rule.
type Set struct {
	*lake.Step
	folder string
	files  []file
	// void holds the runs that were undone or rolled back.
	void map[string]bool
	// abandoned are the pending files that no commit names.
	abandoned []storage.Object
}

type file struct {
	storage.Object
	header
}

func (f file) isPending() bool { return strings.HasSuffix(f.Path, pendingSuffix) }

func rootOf(info lake.Info) string {
	return storage.Join(cmp.Or(info.ScratchParent, info.Location), folderName)
}

// folderOf includes the table's ID, because a new table may take over the location of a dropped one.
func folderOf(info lake.Info, ruleID string) string {
	return storage.Join(rootOf(info), lake.Digest(info.ID, ruleID))
}

// Open finds the tombstones of the rule with this rules.Rule.TombstoneID.
func Open(ctx context.Context, step *lake.Step, ruleID string) (*Set, error) {
	folder := folderOf(step.Info, ruleID)
	listed, err := step.Info.Store.List(ctx, folder+"/")
	if lake.IsNotAllowed(err) {
		return nil, engines.Refused.Errorf("%s: to remember deleted keys onerow must list files, and the store does not let it (%w). "+
			"Grant the right, or use --remember-deletes 0.", step.Run.Table, err)
	} else if err != nil {
		return nil, err
	}
	return open(ctx, step, folder, listed)
}

func open(ctx context.Context, step *lake.Step, folder string, listed []storage.Object) (*Set, error) {
	set := &Set{Step: step, folder: folder, void: map[string]bool{}}
	for _, object := range listed {
		switch commit, err := commitOf(ctx, step.Table, object.Path); {
		case err != nil:
			return nil, err
		case commit != nil || strings.HasSuffix(object.Path, publishedSuffix):
			head, err := readFile(ctx, step.Info.Store, object.Path, nil)
			if err != nil {
				return nil, err
			}
			if commit != nil {
				head.Segments[0].Snapshot = commit.Snapshot
			}
			set.files = append(set.files, file{object, head})
		default:
			set.abandoned = append(set.abandoned, object)
		}
	}
	return set, set.findVoid(ctx)
}

// commitOf returns the commit that names a pending file, or nil.
func commitOf(ctx context.Context, table lake.Table, path string) (*lake.OwnCommit, error) {
	if !strings.HasSuffix(path, pendingSuffix) {
		return nil, nil
	}
	runID, _, _ := strings.Cut(storage.Base(path), "-")
	commit, err := lake.FindCommit(ctx, table, runID)
	if commit == nil || commit.Tombstones != storage.Base(path) {
		return nil, err
	}
	return commit, nil
}

// findVoid stops at the newest segment that was not rolled back. The run that wrote it had already dropped any
// earlier ones that were.
func (s *Set) findVoid(ctx context.Context) error {
	for _, key := range s.Table.CommitKeys(lake.UndoKey("")) {
		s.void[strings.TrimPrefix(key, lake.UndoKey(""))] = true
	}
	for _, each := range s.newestFirst() {
		if history, err := s.Table.HistorySince(ctx, each.Snapshot); err != nil || history != lake.RolledBack {
			return err
		}
		s.void[each.RunID] = true
	}
	return nil
}

func (s *Set) newestFirst() (segments []segment) {
	for _, each := range s.files {
		segments = append(segments, each.Segments...)
	}
	slices.SortFunc(segments, func(a, b segment) int { return b.Created.Compare(a.Created) })
	return segments
}

// Each visits the tombstones that are younger than the window, as batches of the ranked columns. It may visit one twice.
func (s *Set) Each(ctx context.Context, ranked []columns.Column, now time.Time, window time.Duration, visit func(columns.Batch) error) error {
	applies := func(of segment) bool {
		return !of.Checkpoint && !s.void[of.RunID] && of.Until.After(now) && of.Created.Add(window).After(now)
	}
	for _, each := range s.files {
		if !slices.ContainsFunc(each.Segments, applies) {
			continue
		}
		if !slices.Equal(each.Types, storedTypes(ranked)) {
			return engines.Refused.Errorf("%s: a key or order column has changed its type since keys were deleted, so late rows can no longer "+
				"be compared with those. Remove the folder %s to forget them.", s.Run.Table, s.folder)
		}
		_, err := readFile(ctx, s.Info.Store, each.Path, func(next block) error {
			if !applies(each.Segments[next.Segment]) {
				return nil
			}
			return visit(next.batch())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// WritePending writes the batches that fill adds as the run's tombstones, and returns the name for its lake.Record.
func WritePending(
	ctx context.Context, s *lake.Step, ruleID string, ranked []columns.Column, window time.Duration, fill func(add func(columns.Batch) error) error,
) (string, error) {
	name, now := s.Run.ID()+"-"+lake.NewToken()+pendingSuffix, time.Now()
	head := header{Types: storedTypes(ranked), Segments: []segment{{RunID: s.Run.ID(), Created: now, Until: now.Add(window)}}}
	return name, writeFile(ctx, s.Info.Store, storage.Join(folderOf(s.Info, ruleID), name), head, func(add func(block) error) error {
		return fill(func(batch columns.Batch) error { return add(blockOf(batch)) })
	})
}
