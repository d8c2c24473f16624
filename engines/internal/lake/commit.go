package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

const (
	mostRaces   = 100
	sendTimeout = 2 * time.Minute

	// A checkpoint is sentOn and the state that a commit was built on, or else withdrawn.
	sentOn    = "sent on "
	withdrawn = "withdrawn"
)

// committer lands one change exactly once, on top of whatever other writers commit meanwhile.
type committer struct {
	name    engines.TableName
	attempt engines.Attempt
	change  Change
	// check says whether the change is still right for the table in this state.
	check func(context.Context, Table) error
	// find returns the commit with the change's key, or nil.
	find func(context.Context, Table, string) (*ownCommit, error)
	// mayLand is set while the attempt's files are, or may yet be, a part of the table.
	mayLand bool
}

// commit returns the commit with the change's key, this attempt's or another's, and the table with it.
func (c *committer) commit(ctx context.Context, table Table) (*ownCommit, Table, error) {
	id, earlier := table.Info().ID, cmp.Or(c.attempt.Checkpoint(), withdrawn)
	for race := range mostRaces {
		c.attempt.Report(engines.Progress{Doing: "committing"})
		base := table.Info().Current
		send, err := c.prepare(ctx, table, race)
		if err != nil {
			return nil, nil, err
		}
		sendErr := c.send(ctx, send)

		// Whatever the reply was, only the table can say what happened. A client that repeats a
		// request can even be told of a conflict with its own commit.
		var landed *ownCommit
		if table, landed, err = c.look(ctx, table, id); err != nil {
			return nil, nil, err
		} else if landed != nil {
			c.mayLand = landed.Attempt == c.change.NamePrefix
			return landed, table, nil
		} else if sendErr == nil {
			return nil, nil, fmt.Errorf("%s: the commit was accepted, and the table does not show it", c.name)
		}
		overtaken := errors.Is(sendErr, ErrConflict) || table.Info().Current != base
		if !overtaken && !errors.Is(sendErr, ErrNotSent) && engines.KindOf(sendErr) == "" {
			return nil, nil, fmt.Errorf("%s: the commit was not confirmed: %w", c.name, sendErr)
		}
		c.mayLand = false
		_ = c.attempt.Save(ctx, earlier) // Without it, Settle is only more careful than it need be.
		if !overtaken {
			return nil, nil, sendErr
		}
		if err := pause(ctx, race); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, fmt.Errorf("%s: other writers committed first %d times in a row", c.name, mostRaces)
}

func (c *committer) prepare(ctx context.Context, table Table, race int) (Send, error) {
	if err := c.check(ctx, table); err != nil {
		return nil, err
	}
	change := c.change
	change.NamePrefix = fmt.Sprintf("%stry%d-", change.NamePrefix, race)
	send, err := table.Prepare(ctx, change)
	if err != nil {
		return nil, err
	}
	return send, c.attempt.Save(ctx, sentOn+table.Info().Current)
}

func (c *committer) send(ctx context.Context, send Send) error {
	if err := faults.At(ctx, faults.BeforeCommit); err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	// A cancel must not cut the commit short and leave its outcome open.
	sending, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer done()
	c.mayLand = true
	if err := send(sending); err != nil {
		return err
	}
	return faults.At(ctx, faults.AfterCommit)
}

func (c *committer) look(ctx context.Context, table Table, id string) (Table, *ownCommit, error) {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer done()
	table, err := table.Reload(ctx)
	if err == nil {
		err = describe(c.name, table.Info()).Is(id)
	}
	if err != nil {
		return nil, nil, err
	}
	landed, err := c.find(ctx, table, c.change.Key)
	return table, landed, err
}

// pause is short and uneven, so that a writer with a steady beat cannot win every race.
func pause(ctx context.Context, race int) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(rand.N(time.Duration(race)*5*time.Millisecond + 1)):
		return nil
	}
}

// abandon removes the attempt's files unless they may be in the table. What it misses, Settle
// finds; it is here for an attempt that wakes up after its run has ended.
func (c *committer) abandon(ctx context.Context, info Info) {
	if !c.mayLand {
		ctx, done := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
		defer done()
		_ = removeAll(ctx, info.Store, pathPrefixes(info, c.change.NamePrefix)...)
	}
}
