package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/retry"
)

// FollowStatus is what a follow has done so far, and what holds it up.
type FollowStatus struct {
	Name string `json:"name"`
	// CaughtUpAt is a time before which every commit has been deduplicated. Until the first run has ended, it is
	// when the follow began.
	CaughtUpAt time.Time `json:"caught_up_at"`

	Runs        int64 `json:"runs"`
	RowsRemoved int64 `json:"rows_removed"`
	KeysDeleted int64 `json:"keys_deleted"`
	Optimized   int64 `json:"optimized"`
	Vacuumed    int64 `json:"vacuumed"`
	// KeysLeft is that of the last run, and LastRunID names the last one that removed rows.
	KeysLeft  int64  `json:"keys_left,omitempty"`
	LastRunID string `json:"last_run_id,omitempty"`

	// Paused is the refusal that has stopped the follow until it is resumed.
	Paused string `json:"paused,omitempty"`
	// Failing is why the last run failed, while the follow keeps trying.
	Failing string `json:"failing,omitempty"`
}

// CommitWait says when AwaitCommit is to return.
type CommitWait struct {
	Run engines.Run `json:"run"`
	// Known is the state of the table that needs no run. If it is nil, every state does.
	Known *string       `json:"known,omitempty"`
	Every time.Duration `json:"every"`
	// NotBefore is the time of the first check. Until, unless it is zero, ends the wait even without a commit.
	NotBefore time.Time `json:"not_before,omitzero"`
	Until     time.Time `json:"until,omitzero"`
}

// Sighting is a table's state at one time.
type Sighting struct {
	State string    `json:"state"`
	At    time.Time `json:"at"`
	// UnchangedAt is when the table was last seen in the known state, if it ever was.
	UnchangedAt time.Time `json:"unchanged_at,omitzero"`
}

// AwaitCommit checks a table at intervals, and returns once it has a new commit. Until then it only sends
// heartbeats, which add nothing to the workflow's history.
func (a *Activities) AwaitCommit(ctx context.Context, wait CommitWait) (Sighting, error) {
	var earlier Heartbeat
	_ = activity.GetHeartbeatDetails(ctx, &earlier) // The first attempt has none.
	return onEngine(ctx, a, wait.Run.Table, "", func(ctx context.Context, engine engines.Engine, try *attempt) (Sighting, error) {
		try.unchangedAt.Store(&earlier.UnchangedAt)
		go try.abortWhenWorkerStops()
		watcher, ok := engine.(engines.Watcher)
		if !ok {
			return Sighting{}, CannotFollow(wait.Run.Table)
		}
		current, err := watcher.Watch(ctx, wait.Run)
		// The limit guards against another worker's clock.
		for pause := min(time.Until(wait.NotBefore), wait.Every); err == nil; pause = wait.Every {
			if err = retry.Sleep(ctx, pause); err != nil {
				break
			}
			seen := Sighting{At: time.Now().UTC(), UnchangedAt: *try.unchangedAt.Load()}
			if seen.State, err = current(ctx); err != nil || wait.Known == nil || seen.State != *wait.Known {
				return seen, err
			}
			seen.UnchangedAt = seen.At
			try.unchangedAt.Store(&seen.At)
			if !wait.Until.IsZero() && seen.At.After(wait.Until) {
				return seen, nil
			}
		}
		return Sighting{}, err
	})
}

// CannotFollow is the error for a table whose engine has no commits to follow.
func CannotFollow(table engines.TableName) error {
	return engines.Invalid.Errorf("%s: follow is for Iceberg and Delta Lake tables. Run dedup on a schedule instead.", table)
}
