package lake

import (
	"context"
	"errors"
	"strings"

	"github.com/onerow/onerow/engines"
)

// Resolve ends a run, however it went. It returns what the run committed, or nil, and removes the files
// that the run wrote and the table does not reference.
func (s *Step) Resolve(ctx context.Context) (*engines.Removal, error) {
	commit, err := FindCommit(ctx, s.Table, s.Run.ID())
	if err != nil {
		return nil, err
	}
	if commit != nil {
		// Leftovers cost space and nothing else, so they must not hide that the run committed.
		_ = errors.Join(RemoveLeftovers(ctx, s.Table, s.Run.ID(), commit), s.Scratch.Clear(ctx))
		return new(commit.Removal()), nil
	}

	if base, wasSent := strings.CutPrefix(s.Attempt.Checkpoint(), sentOn); wasSent {
		if base == s.Info.Current {
			return nil, engines.Undecided.Errorf("%s: a commit was sent and is not in the table, but it may still land.", s.Run.Table)
		}
		history, err := s.Table.Since(ctx, base)
		if err != nil {
			return nil, err
		} else if history == Expired {
			// Our commit may be among the states that are gone, and its files still in use.
			_ = s.Scratch.Clear(ctx)
			return nil, engines.Failed.Errorf("%s: the snapshots that would show whether the run committed have expired.", s.Run.Table)
		}
	}
	return nil, errors.Join(RemoveLeftovers(ctx, s.Table, s.Run.ID(), nil), s.Scratch.Clear(ctx))
}
