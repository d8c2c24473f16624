package storage

import (
	"context"
	"sync"
	"time"
)

// renewalMargin is how long before their expiry credentials are renewed. It must cover a multipart upload, which
// uses the same credentials throughout.
const renewalMargin = 10 * time.Minute

// Renew asks a catalog for settings with fresh credentials.
type Renew func(ctx context.Context) (Settings, error)

// clientProvider holds a bucket's client, and replaces it when its credentials are renewed.
type clientProvider struct {
	renew   Renew
	connect func(context.Context, Settings) (client, error)

	mu       sync.Mutex
	settings Settings
	client   client
	// renewals counts the renewals so far, so that requests that are denied at the same time cause only one.
	renewals int
	// renewAt is zero if the credentials have no known expiry.
	renewAt time.Time
}

func newClientProvider(settings Settings, renew Renew, connect func(context.Context, Settings) (client, error)) *clientProvider {
	created := &clientProvider{renew: renew, connect: connect}
	created.setSettings(settings)
	return created
}

func (a *clientProvider) setSettings(settings Settings) {
	a.settings, a.client = settings, nil
	a.scheduleRenewal()
}

// scheduleRenewal sets renewAt. It ignores an expiry in the past: either the clocks disagree, or the next
// request will be denied and trigger a renewal.
func (a *clientProvider) scheduleRenewal() {
	end := a.settings.expiry()
	a.renewAt = time.Time{}
	if a.renew != nil && end.After(time.Now()) {
		a.renewAt = end.Add(-min(renewalMargin, time.Until(end)/2))
	}
}

// current returns the client, and the renewal count to pass to renewAfterDenial if a request is denied.
func (a *clientProvider) current(ctx context.Context) (_ client, renewals int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.renewAt.IsZero() && time.Now().After(a.renewAt) && a.refresh(ctx) != nil {
		a.scheduleRenewal() // The renewal failed, but the old credentials are still valid.
	}
	if a.client == nil {
		a.client, err = a.connect(ctx, a.settings)
	}
	return a.client, a.renewals, err
}

// renewAfterDenial renews the credentials, unless another request already has.
func (a *clientProvider) renewAfterDenial(ctx context.Context, renewals int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if renewals != a.renewals {
		return nil
	}
	return a.refresh(ctx)
}

func (a *clientProvider) refresh(ctx context.Context) error {
	settings, err := a.renew(ctx)
	if err == nil {
		a.setSettings(settings)
		a.renewals++
	}
	return err
}
