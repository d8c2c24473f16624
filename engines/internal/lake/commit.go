package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/retry"
)

const (
	// MaxConflicts is how many conflicts in a row a commit tolerates before it fails.
	MaxConflicts = 100
	sendTimeout  = 2 * time.Minute

	// The attempt's checkpoint is checkpointSentPrefix followed by the id of the snapshot that a commit was built
	// on, or checkpointWithdrawn once that commit is known to have failed.
	checkpointSentPrefix = "sent on "
	checkpointWithdrawn  = "withdrawn"
)

// ConflictBackoff is the wait after another writer has committed first. It is short, and its jitter keeps a
// writer with a steady rhythm from winning every time.
var ConflictBackoff = retry.Backoff{Initial: time.Millisecond, Max: 50 * time.Millisecond}

// Committer commits one change exactly once, retrying on top of whatever other writers commit in the meantime.
type Committer struct {
	Name    engines.TableName
	Attempt engines.Attempt
	Change  Change
	// Check returns an error if the change is no longer valid for the table. It is called before every try.
	Check func(context.Context, Table) error
	// Find returns the commit with the change's key, or nil.
	Find func(context.Context, Table, string) (*OwnCommit, error)
	// MayBeCommitted is true while the attempt's files are part of the table, or may still become part of it.
	MayBeCommitted bool
}

// Commit commits the change. It returns the commit with the change's key, which another attempt may have made, and
// the reloaded table.
func (c *Committer) Commit(ctx context.Context, table Table) (*OwnCommit, Table, error) {
	id, previousCheckpoint := table.Info().ID, cmp.Or(c.Attempt.Checkpoint(), checkpointWithdrawn)
	for try := range MaxConflicts {
		c.Attempt.Report(engines.Progress{Doing: "committing"})
		base := table.Info().Current
		send, err := c.prepare(ctx, table, try)
		if err != nil {
			return nil, nil, err
		}
		sendErr := c.send(ctx, send)

		// The reply cannot be trusted, so reload the table to see what happened. A client that retries a request
		// can even get a conflict with its own commit.
		var committed *OwnCommit
		if table, committed, err = c.reloadAndFind(ctx, table, id); err != nil {
			return nil, nil, err
		} else if committed != nil {
			c.MayBeCommitted = committed.Attempt == c.Change.NamePrefix
			return committed, table, nil
		} else if sendErr == nil {
			return nil, nil, fmt.Errorf("%s: the commit was accepted, and the table does not show it", c.Name)
		}
		conflicted := errors.Is(sendErr, ErrConflict) || table.Info().Current != base
		if !conflicted && !errors.Is(sendErr, ErrNotSent) && engines.KindOf(sendErr) == "" {
			return nil, nil, fmt.Errorf("%s: the commit was not confirmed: %w", c.Name, sendErr)
		}
		c.MayBeCommitted = false
		_ = c.Attempt.Save(ctx, previousCheckpoint) // If this fails, Resolve is only more cautious than necessary.
		if !conflicted {
			return nil, nil, sendErr
		}
		if err := ConflictBackoff.Wait(ctx, try+1); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, fmt.Errorf("%s: other writers committed first %d times in a row", c.Name, MaxConflicts)
}

func (c *Committer) prepare(ctx context.Context, table Table, try int) (Send, error) {
	if err := c.Check(ctx, table); err != nil {
		return nil, err
	}
	change := c.Change
	change.NamePrefix = fmt.Sprintf("%stry%d-", change.NamePrefix, try)
	send, err := table.Prepare(ctx, change)
	if err != nil {
		return nil, err
	}
	return send, c.Attempt.Save(ctx, checkpointSentPrefix+table.Info().Current)
}

func (c *Committer) send(ctx context.Context, send Send) error {
	if err := faults.At(ctx, faults.BeforeCommit); err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	// Ignore cancellation: interrupting the commit would leave its outcome unknown.
	sending, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer done()
	c.MayBeCommitted = true
	if err := send(sending); err != nil {
		return err
	}
	return faults.At(ctx, faults.AfterCommit)
}

func (c *Committer) reloadAndFind(ctx context.Context, table Table, id string) (Table, *OwnCommit, error) {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer done()
	table, err := table.Reload(ctx)
	if err == nil {
		err = Describe(c.Name, table.Info()).Is(id)
	}
	if err != nil {
		return nil, nil, err
	}
	committed, err := c.Find(ctx, table, c.Change.Key)
	return table, committed, err
}

// RemoveUncommittedFiles removes the attempt's files unless they may be in the table. Step.Resolve removes any
// that this misses. It is needed for a stalled attempt that resumes after its run has ended.
func (c *Committer) RemoveUncommittedFiles(ctx context.Context, info Info) {
	if !c.MayBeCommitted {
		ctx, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
		defer done()
		_ = removeAll(ctx, info.Store, PathPrefixes(info, c.Change.NamePrefix)...)
	}
}
