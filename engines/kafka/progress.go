package kafka

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/onerow/onerow/internal/stream"
)

const (
	// progressInterval is how often the sources' event times are sent to every partition of the
	// repartition topic.
	progressInterval = 200 * time.Millisecond
	// maxIdleCheckInterval is the longest time between two checks for idle sources.
	maxIdleCheckInterval = 5 * time.Second
)

// progress broadcasts each source's event time to every partition of the repartition topic, so that a
// partition's watermark advances even if it gets few claims from that source, or none. The messages
// travel with the claims, so they never overtake one.
type progress struct {
	*run

	// reached holds the event time of each source that has advanced since the last broadcast.
	reached          map[int32]int64
	maxPlausibleTime int64
	broadcastAt      time.Time
	idle             []int32
	lastMoved        map[int32]lastMovement
	checkedAt        time.Time
	// changed means that something has happened since idle sources were last broadcast.
	changed bool
}

// lastMovement is a source's position, and the time at which it got there.
type lastMovement struct {
	position

	since time.Time
	idle  bool
}

func newProgress(r *run) *progress {
	return &progress{run: r, reached: map[int32]int64{}, maxPlausibleTime: r.job.MaxPlausibleTime(), lastMoved: map[int32]lastMovement{}}
}

// findIdle finds the idle sources from the offsets on the brokers. The result therefore holds
// whichever instance owns a source, and a source with unread records is never idle, even if its owner
// has crashed.
func (p *progress) findIdle(ctx context.Context) error {
	p.idle, p.maxPlausibleTime = nil, p.job.MaxPlausibleTime()
	if time.Since(p.checkedAt) < min(p.job.Timing.Idle/2, maxIdleCheckInterval) {
		return nil
	}
	positions, err := p.admin.positions(ctx, p.groups[0])
	p.checkedAt = time.Now()
	if err != nil {
		return ctx.Err() // monitor reports it, and meanwhile nothing expires early.
	}
	for source, at := range positions {
		was, known := p.lastMoved[source]
		if !known || was.position != at {
			was, p.changed = lastMovement{position: at, since: p.checkedAt}, true
		}
		if at.committed >= at.end && p.checkedAt.Sub(was.since) >= p.job.Timing.Idle {
			p.idle, p.changed, was.idle = append(p.idle, source), p.changed || !was.idle, true
		}
		p.lastMoved[source] = was
	}
	if !p.changed {
		p.idle = nil
	}
	return nil
}

// observe records a source's latest event time that is not in the future. If all of its times are in
// the future, it records the earliest.
func (p *progress) observe(event *stream.Event) {
	before, known := p.reached[event.Source]
	if !known || before < event.Time && event.Time <= p.maxPlausibleTime || before > p.maxPlausibleTime && event.Time < before {
		p.reached[event.Source] = event.Time
	}
}

func (p *progress) broadcast(claims *envelopeBuffer) {
	if len(p.idle) == 0 && (len(p.reached) == 0 || time.Since(p.broadcastAt) < progressInterval) {
		return
	}
	for partition := range p.changelog.partitions {
		for _, source := range slices.Sorted(maps.Keys(p.reached)) {
			claims.add(partition, &stream.Event{Kind: stream.Progress, Source: source, Time: p.reached[source]})
		}
		for _, source := range p.idle {
			claims.add(partition, &stream.Event{Kind: stream.Idle, Source: source})
		}
	}
	p.changed, p.broadcastAt = p.changed && len(p.idle) == 0, time.Now()
	p.idle = nil
	clear(p.reached)
}
