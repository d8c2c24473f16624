package activities

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/profile"
)

// Profile proposes a table's key. The rows that it weighs stay in the activity.
func (a *Activities) Profile(ctx context.Context, run engines.Run) (engines.Profile, error) {
	return onEngine(ctx, a, run.Table, "", func(ctx context.Context, engine engines.Engine, try *attempt) (engines.Profile, error) {
		hasher, canHash := engine.(profile.Engine)
		if !canHash {
			return engines.Profile{}, engines.Invalid.Errorf("%s: its engine cannot profile a table. Use scan with --keys.", run.Table)
		}
		// The samples grow by copying, so only half of this is for them.
		reserved := min(a.Memory.Limit()/4, 256<<20)
		if a.Memory.TryAcquire(reserved) {
			defer a.Memory.Release(reserved)
		}
		return profile.Table(ctx, hasher, run, try, reserved/2)
	})
}
