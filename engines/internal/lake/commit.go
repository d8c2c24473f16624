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
	MaxConflicts = 100
	sendTimeout  = 2 * time.Minute

	// A checkpoint is sentOn and the state that a commit was built on, or else withdrawn.
	sentOn    = "sent on "
	withdrawn = "withdrawn"
)

// ConflictBackoff is the wait after another writer has committed first. It is short, and its jitter keeps a
// writer with a steady rhythm from winning every time.
var ConflictBackoff = retry.Backoff{First: time.Millisecond, Longest: 50 * time.Millisecond}

// Committer lands one change exactly once, on top of whatever other writers commit meanwhile.
type Committer struct {
	Name    engines.TableName
	Attempt engines.Attempt
	Change  Change
	// Check says whether the change is still right for the table in this state.
	Check func(context.Context, Table) error
	// Find returns the commit with the change's key, or nil.
	Find func(context.Context, Table, string) (*OwnCommit, error)
	// MayLand is set while the attempt's files are, or may yet be, a part of the table.
	MayLand bool
}

// Commit returns the commit with the change's key, this attempt's or another's, and the table with it.
func (c *Committer) Commit(ctx context.Context, table Table) (*OwnCommit, Table, error) {
	id, earlier := table.Info().ID, cmp.Or(c.Attempt.Checkpoint(), withdrawn)
	for race := range MaxConflicts {
		c.Attempt.Report(engines.Progress{Doing: "committing"})
		base := table.Info().Current
		send, err := c.prepare(ctx, table, race)
		if err != nil {
			return nil, nil, err
		}
		sendErr := c.send(ctx, send)

		// Whatever the reply was, only the table can say what happened. A client that repeats a
		// request can even be told of a conflict with its own commit.
		var landed *OwnCommit
		if table, landed, err = c.look(ctx, table, id); err != nil {
			return nil, nil, err
		} else if landed != nil {
			c.MayLand = landed.Attempt == c.Change.NamePrefix
			return landed, table, nil
		} else if sendErr == nil {
			return nil, nil, fmt.Errorf("%s: the commit was accepted, and the table does not show it", c.Name)
		}
		overtaken := errors.Is(sendErr, ErrConflict) || table.Info().Current != base
		if !overtaken && !errors.Is(sendErr, ErrNotSent) && engines.KindOf(sendErr) == "" {
			return nil, nil, fmt.Errorf("%s: the commit was not confirmed: %w", c.Name, sendErr)
		}
		c.MayLand = false
		_ = c.Attempt.Save(ctx, earlier) // Without it, Settle is only more careful than it need be.
		if !overtaken {
			return nil, nil, sendErr
		}
		if err := ConflictBackoff.Wait(ctx, race+1); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, fmt.Errorf("%s: other writers committed first %d times in a row", c.Name, MaxConflicts)
}

func (c *Committer) prepare(ctx context.Context, table Table, race int) (Send, error) {
	if err := c.Check(ctx, table); err != nil {
		return nil, err
	}
	change := c.Change
	change.NamePrefix = fmt.Sprintf("%stry%d-", change.NamePrefix, race)
	send, err := table.Prepare(ctx, change)
	if err != nil {
		return nil, err
	}
	return send, c.Attempt.Save(ctx, sentOn+table.Info().Current)
}

func (c *Committer) send(ctx context.Context, send Send) error {
	if err := faults.At(ctx, faults.BeforeCommit); err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	// A cancel must not cut the commit short and leave its outcome open.
	sending, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer done()
	c.MayLand = true
	if err := send(sending); err != nil {
		return err
	}
	return faults.At(ctx, faults.AfterCommit)
}

func (c *Committer) look(ctx context.Context, table Table, id string) (Table, *OwnCommit, error) {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer done()
	table, err := table.Reload(ctx)
	if err == nil {
		err = Describe(c.Name, table.Info()).Is(id)
	}
	if err != nil {
		return nil, nil, err
	}
	landed, err := c.Find(ctx, table, c.Change.Key)
	return table, landed, err
}

// Abandon removes the attempt's files unless they may be in the table. What it misses, Settle
// finds; it is here for an attempt that wakes up after its run has ended.
func (c *Committer) Abandon(ctx context.Context, info Info) {
	if !c.MayLand {
		ctx, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
		defer done()
		_ = removeAll(ctx, info.Store, PathPrefixes(info, c.Change.NamePrefix)...)
	}
}
