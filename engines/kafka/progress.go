package kafka

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/onerow/onerow/internal/stream"
)

const (
	// progressEvery is how often every partition of the repartition topic hears how far the sources are.
	progressEvery = 200 * time.Millisecond
	// longestIdleCheck is the most time between two looks for idle sources.
	longestIdleCheck = 5 * time.Second
)

// progress tells each partition of the repartition topic the time of each source, since it may get
// few claims from a source, or none. This goes in line with the claims, and so never overtakes one.
type progress struct {
	*run

	// reached holds the time of each source that has moved since the last announcement.
	reached     map[int32]int64
	believable  int64
	announcedAt time.Time
	idle        []int32
	quiet       map[int32]quiet
	lookedAt    time.Time
	// changed means that something has happened since idle sources were last announced.
	changed bool
}

// quiet is since when a source has stood at a position.
type quiet struct {
	position

	since time.Time
	idle  bool
}

func newProgress(r *run) *progress {
	return &progress{run: r, reached: map[int32]int64{}, believable: r.job.LatestBelievable(), quiet: map[int32]quiet{}}
}

// findIdle asks the brokers, so that what it says is true whoever owns the source, and a source
// with unread records is never idle, even if its owner has died.
func (p *progress) findIdle(ctx context.Context) error {
	p.idle, p.believable = nil, p.job.LatestBelievable()
	if time.Since(p.lookedAt) < min(p.job.Timing.Idle/2, longestIdleCheck) {
		return nil
	}
	positions, err := p.admin.positions(ctx, p.legs[0])
	if p.lookedAt = time.Now(); err != nil {
		return ctx.Err() // watch reports it, and meanwhile nothing expires early.
	}
	for source, at := range positions {
		was, known := p.quiet[source]
		if !known || was.position != at {
			was, p.changed = quiet{position: at, since: p.lookedAt}, true
		}
		if at.committed >= at.end && p.lookedAt.Sub(was.since) >= p.job.Timing.Idle {
			p.idle, p.changed, was.idle = append(p.idle, source), p.changed || !was.idle, true
		}
		p.quiet[source] = was
	}
	if !p.changed {
		p.idle = nil
	}
	return nil
}

// note keeps a source's latest time that is not ahead of the wall clock, or else its earliest.
func (p *progress) note(event *stream.Event) {
	before, moved := p.reached[event.Source]
	if !moved || before < event.Time && event.Time <= p.believable || before > p.believable && event.Time < before {
		p.reached[event.Source] = event.Time
	}
}

func (p *progress) announce(claims *pages) {
	if len(p.idle) == 0 && (len(p.reached) == 0 || time.Since(p.announcedAt) < progressEvery) {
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
	p.changed, p.announcedAt = p.changed && len(p.idle) == 0, time.Now()
	p.idle = nil
	clear(p.reached)
}
