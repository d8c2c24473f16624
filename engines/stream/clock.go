package stream

import (
	"math"
	"slices"
	"time"
)

// clock is the event time of a stream: that of its slowest source that is not idle.
type clock struct {
	// now never goes back.
	now int64
	// first is the number of the first source.
	first   int32
	sources []sourceClock
}

// sourceClock lets an idle source borrow the others' time, until its next event. It must say
// again that it is idle to borrow more, so one that falls silent with its reader holds time back.
type sourceClock struct{ own, borrowed int64 }

func (s sourceClock) time() int64 { return max(s.own, s.borrowed) }

func newClock(first, count int32) clock {
	c := clock{now: never, first: first}
	c.source(first + count - 1)
	return c
}

func (c *clock) source(index int32) *sourceClock {
	index -= c.first
	for int(index) >= len(c.sources) {
		c.sources = append(c.sources, sourceClock{never, never})
	}
	return &c.sources[index]
}

func (c *clock) advance(index int32, to int64) {
	source := c.source(index)
	before := source.time()
	source.own, source.borrowed = max(source.own, to), never
	if before <= c.now && source.own > c.now {
		c.settle()
	}
}

func (c *clock) idle(index int32) {
	front := int64(never)
	for _, source := range c.sources {
		front = max(front, source.own)
	}
	c.source(index).borrowed = front
	c.settle()
}

func (c *clock) settle() {
	slowest := int64(math.MaxInt64)
	for _, source := range c.sources {
		slowest = min(slowest, source.time())
	}
	c.now = max(c.now, slowest)
}

func (c *clock) clone() clock {
	return clock{now: c.now, first: c.first, sources: slices.Clone(c.sources)}
}

// LatestBelievable is the last time that may move a clock now. A later one is a producer's
// mistake, and would expire all the state.
func (j *Job) LatestBelievable() int64 { return time.Now().Add(j.Timing.Lateness).UnixNano() }
