package lake

import (
	"context"
	"errors"
	"strings"

	"github.com/onerow/onerow/engines"
)

// Resolve finds out whether the run committed, and cleans up after it, whether it succeeded or failed. It returns
// what the run committed, or nil, and removes the files that the run wrote and the table does not reference.
func (s *Step) Resolve(ctx context.Context) (*engines.Removal, error) {
	commit, err := FindCommit(ctx, s.Table, s.Run.ID())
	if err != nil {
		return nil, err
	}
	if commit != nil {
		// Leftover files only waste space, so a failure to remove them must not hide that the run committed.
		_ = errors.Join(RemoveLeftovers(ctx, s.Table, s.Run.ID(), commit), s.Scratch.Clear(ctx))
		return new(commit.Removal()), nil
	}

	if base, wasSent := strings.CutPrefix(s.Attempt.Checkpoint(), checkpointSentPrefix); wasSent {
		if base == s.Info.Current {
			return nil, engines.Undecided.Errorf("%s: a commit was sent and is not in the table, but it may still land.", s.Run.Table)
		}
		history, err := s.Table.HistorySince(ctx, base)
		if err != nil {
			return nil, err
		} else if history == Expired {
			// The run's commit may be among the expired snapshots, so its files may still be in use.
			_ = s.Scratch.Clear(ctx)
			return nil, engines.Failed.Errorf("%s: the snapshots that would show whether the run committed have expired.", s.Run.Table)
		}
	}
	return nil, errors.Join(RemoveLeftovers(ctx, s.Table, s.Run.ID(), nil), s.Scratch.Clear(ctx))
}
