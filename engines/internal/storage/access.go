package storage

import (
	"context"
	"sync"
	"time"
)

// renewalMargin is long enough for an upload in parts, which ends with the credentials it began with.
const renewalMargin = 10 * time.Minute

// Renew asks a catalog for settings with fresh credentials.
type Renew func(ctx context.Context) (Settings, error)

// access keeps a client whose credentials are valid.
type access struct {
	renew   Renew
	connect func(context.Context, Settings) (client, error)

	mu       sync.Mutex
	settings Settings
	client   client
	// renewals counts them, so that requests which are denied together cause one.
	renewals int
	// renewAt is zero for credentials without a known end.
	renewAt time.Time
}

func newAccess(settings Settings, renew Renew, connect func(context.Context, Settings) (client, error)) *access {
	made := &access{renew: renew, connect: connect}
	made.adopt(settings)
	return made
}

func (a *access) adopt(settings Settings) {
	a.settings, a.client = settings, nil
	a.schedule()
}

// schedule trusts no end that has passed, since then the clocks disagree or a denial will follow.
func (a *access) schedule() {
	end := a.settings.expiry()
	if a.renewAt = (time.Time{}); a.renew != nil && end.After(time.Now()) {
		a.renewAt = end.Add(-min(renewalMargin, time.Until(end)/2))
	}
}

// current returns the client, and the number by which to report that it was denied.
func (a *access) current(ctx context.Context) (_ client, renewals int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.renewAt.IsZero() && time.Now().After(a.renewAt) && a.refresh(ctx) != nil {
		a.schedule() // The old credentials still serve.
	}
	if a.client == nil {
		a.client, err = a.connect(ctx, a.settings)
	}
	return a.client, a.renewals, err
}

// denied renews the credentials, unless another request already has.
func (a *access) denied(ctx context.Context, renewals int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if renewals != a.renewals {
		return nil
	}
	return a.refresh(ctx)
}

func (a *access) refresh(ctx context.Context) error {
	settings, err := a.renew(ctx)
	if err == nil {
		a.adopt(settings)
		a.renewals++
	}
	return err
}
