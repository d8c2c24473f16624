package stream

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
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
type sourceClock struct {
	own, borrowed int64
	ahead         futureRun
}

// futureRun is a source's unbroken run of times that are ahead of the wall clock. It is taken in
// blocks, of which only the earliest time counts, so that no single wild time has any effect.
type futureRun struct {
	events int64
	// start and earliest are the earliest times of the first block and of the current one.
	start, earliest int64
}

const futureBlock = 100

func (s sourceClock) time() int64 { return max(s.own, s.borrowed) }

func newClock(first, count int32) clock {
	c := clock{now: never, first: first}
	c.source(first + count - 1)
	return c
}

func (c *clock) source(index int32) *sourceClock {
	index -= c.first
	for int(index) >= len(c.sources) {
		c.sources = append(c.sources, sourceClock{own: never, borrowed: never})
	}
	return &c.sources[index]
}

// observe takes a time that is not ahead of the wall clock.
func (c *clock) observe(index int32, time int64) {
	c.source(index).ahead.events = 0
	c.advance(index, time)
}

// observeFuture takes a time that is ahead of the wall clock. A few such times are mistakes, and
// must not expire the state. A source that has sent nothing else for as long as keys are kept has
// a clock that is set ahead, and is followed, or else its keys would never expire.
func (c *clock) observeFuture(index int32, time, keysAreKept int64) {
	run := &c.source(index).ahead
	if run.events%futureBlock == 0 || time < run.earliest {
		run.earliest = time
	}
	run.events++
	switch {
	case run.events == futureBlock:
		run.start = run.earliest
	case run.events%futureBlock == 0 && run.earliest-run.start >= keysAreKept:
		c.advance(index, run.earliest)
	}
}

// isAhead reports whether some source's latest times were all ahead of the wall clock.
func (c *clock) isAhead() bool {
	return slices.ContainsFunc(c.sources, func(source sourceClock) bool { return source.ahead.events >= futureBlock })
}

func (c *clock) advance(index int32, to int64) {
	source := c.source(index)
	before := source.time()
	source.own, source.borrowed = max(source.own, to), never
	if before <= c.now && source.own > c.now {
		c.followSlowest()
	}
}

func (c *clock) idle(index int32) {
	front := int64(never)
	for _, source := range c.sources {
		front = max(front, source.own)
	}
	c.source(index).borrowed = front
	c.followSlowest()
}

func (c *clock) followSlowest() {
	slowest := int64(math.MaxInt64)
	for _, source := range c.sources {
		slowest = min(slowest, source.time())
	}
	c.now = max(c.now, slowest)
}

func (c *clock) clone() clock {
	return clock{now: c.now, first: c.first, sources: slices.Clone(c.sources)}
}

// AddSources makes the clock wait for so many sources, even if it has yet to hear from some.
func (d *Deduper) AddSources(count int32) { d.clock.source(d.clock.first + count - 1) }

// The number of words that an encoded clock has for each source. The first format had no future runs.
const (
	ClockWords      = 4
	FirstClockWords = 1
)

func (s *sourceClock) words() [ClockWords]*int64 {
	return [...]*int64{&s.own, &s.ahead.events, &s.ahead.start, &s.ahead.earliest}
}

// AppendClock encodes the stream's time, and then that of each source.
func (d *Deduper) AppendClock(data []byte) []byte {
	data = binary.LittleEndian.AppendUint64(data, uint64(d.clock.now))
	for i := range d.clock.sources {
		for _, word := range d.clock.sources[i].words() {
			data = binary.LittleEndian.AppendUint64(data, uint64(*word))
		}
	}
	return data
}

// RestoreClock is the reverse of AppendClock. The data holds at least the stream's time.
func (d *Deduper) RestoreClock(data []byte, wordsPerSource int) {
	d.clock.now = int64(binary.LittleEndian.Uint64(data))
	for i := range len(data)/8 - 1 {
		source := d.clock.source(d.clock.first + int32(i/wordsPerSource))
		*source.words()[i%wordsPerSource] = int64(binary.LittleEndian.Uint64(data[8+8*i:]))
	}
}

// LatestBelievable is the last time that is not ahead of the wall clock now.
func (j *Job) LatestBelievable() int64 { return time.Now().Add(j.Timing.Lateness).UnixNano() }

// furthestAhead is more than any time zone explains. For expiry, a later time counts as this far ahead.
const furthestAhead = int64(engines.Day)

const aheadNotice = "events are dated ahead of this machine's clock, so their keys are kept for longer. " +
	"A time without a zone is read as UTC: have the producer write its offset"
