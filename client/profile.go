package client

import (
	"context"
	"sync/atomic"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
	"github.com/onerow/onerow/workflows"
)

// profilesAtOnce is small because one profile uses every core of its worker.
const profilesAtOnce = 3

// ProfileResult has a profile for each table.
type ProfileResult struct {
	Tables []engines.Profile `json:"tables"`
}

// MatchTables returns the tables that a pattern matches, by connection.
func (c *Client) MatchTables(ctx context.Context, pattern string) ([]activities.Matches, error) {
	return read[[]activities.Matches](ctx, c, "MatchTables", workflows.TableRequest{Table: pattern})
}

// StartProfile starts to look for one table's key.
func (c *Client) StartProfile(ctx context.Context, table string) (*Run[engines.Profile], error) {
	return startReadOf[engines.Profile](ctx, c, "Profile", table, workflows.TableRequest{Table: table})
}

// Profile proposes the key of a table, or of each that a pattern matches. Under a pattern, a table that cannot be read
// has an Error, and does not stop the others. progress may be nil, and is called from several goroutines.
func (c *Client) Profile(ctx context.Context, tableOrPattern string, progress func(Progress)) (ProfileResult, error) {
	if !engines.IsPattern(tableOrPattern) {
		profile, err := c.profile(ctx, tableOrPattern, progress)
		return ProfileResult{Tables: []engines.Profile{profile}}, err
	}
	matches, err := c.MatchTables(ctx, tableOrPattern)
	if err != nil {
		return ProfileResult{}, err
	}
	var tables []engines.Profile
	for _, match := range matches {
		if match.Error != "" {
			match.Tables = []string{match.Connection.Name + "/**"}
		}
		for _, table := range match.Tables {
			tables = append(tables, engines.Profile{Table: table, Candidates: []engines.Candidate{}, Error: match.Error})
		}
	}
	var done atomic.Int64
	return ProfileResult{Tables: tables}, parallel.Each(ctx, profilesAtOnce, parallel.Indexes(len(tables)), func(ctx context.Context, i int) error {
		if progress != nil {
			progress(Progress{Step: "Profile", Progress: engines.Progress{Done: done.Load(), Total: int64(len(tables)), Unit: "tables"}})
		}
		defer done.Add(1)
		if tables[i].Error != "" {
			return nil
		}
		if profile, err := c.profile(ctx, tables[i].Table, nil); err == nil {
			tables[i] = profile
		} else {
			tables[i].Error = err.Error()
		}
		return ctx.Err()
	})
}

// profile cancels its run if ctx ends, since nobody else wants the result.
func (c *Client) profile(ctx context.Context, table string, progress func(Progress)) (engines.Profile, error) {
	run, err := c.StartProfile(ctx, table)
	if err != nil {
		return engines.Profile{}, err
	}
	profile, err := run.Wait(ctx, progress)
	if ctx.Err() != nil {
		_ = run.Cancel(context.WithoutCancel(ctx)) // It changes nothing if it goes on.
	}
	return profile, err
}
