package stream

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
)

// clock tracks the stream's event time, which is that of its slowest source that is not idle. The
// watermark is this time minus the allowed lateness.
type clock struct {
	// now never goes back.
	now int64
	// first is the number of the first source.
	first   int32
	sources []sourceClock
}

// sourceClock is one source's event time. An idle source borrows the time of the most advanced source
// until its next event. It borrows a later time only when it is reported idle again, so a source whose
// consumer has crashed holds the watermark back.
type sourceClock struct {
	own, borrowed int64
	ahead         futureStreak
}

// futureStreak tracks a source's consecutive event times that are ahead of the wall clock. They are
// counted in blocks, and only the earliest time in a block is used, so a single outlier has no effect.
type futureStreak struct {
	events int64
	// start and earliest are the earliest times of the first block and of the current one.
	start, earliest int64
}

const futureBlock = 100

func (s sourceClock) time() int64 { return max(s.own, s.borrowed) }

func newClock(first, count int32) clock {
	c := clock{now: minTime, first: first}
	c.source(first + count - 1)
	return c
}

func (c *clock) source(index int32) *sourceClock {
	index -= c.first
	for int(index) >= len(c.sources) {
		c.sources = append(c.sources, sourceClock{own: minTime, borrowed: minTime})
	}
	return &c.sources[index]
}

// observe takes a time that is not ahead of the wall clock.
func (c *clock) observe(index int32, time int64) {
	c.source(index).ahead.events = 0
	c.advance(index, time)
}

// observeFuture records a time that is ahead of the wall clock. A few such times are bad data, and
// must not expire the state. If a source sends only such times for the whole retention period, its
// producer's clock is set ahead. The stream's time then follows it, or its keys would never expire.
func (c *clock) observeFuture(index int32, time, retention int64) {
	streak := &c.source(index).ahead
	if streak.events%futureBlock == 0 || time < streak.earliest {
		streak.earliest = time
	}
	streak.events++
	switch {
	case streak.events == futureBlock:
		streak.start = streak.earliest
	case streak.events%futureBlock == 0 && streak.earliest-streak.start >= retention:
		c.advance(index, streak.earliest)
	}
}

// isAhead reports whether some source's latest times were all ahead of the wall clock.
func (c *clock) isAhead() bool {
	return slices.ContainsFunc(c.sources, func(source sourceClock) bool { return source.ahead.events >= futureBlock })
}

func (c *clock) advance(index int32, to int64) {
	source := c.source(index)
	before := source.time()
	source.own, source.borrowed = max(source.own, to), minTime
	if before <= c.now && source.own > c.now {
		c.advanceToSlowest()
	}
}

func (c *clock) markIdle(index int32) {
	front := int64(minTime)
	for _, source := range c.sources {
		front = max(front, source.own)
	}
	c.source(index).borrowed = front
	c.advanceToSlowest()
}

func (c *clock) advanceToSlowest() {
	slowest := int64(math.MaxInt64)
	for _, source := range c.sources {
		slowest = min(slowest, source.time())
	}
	c.now = max(c.now, slowest)
}

func (c *clock) clone() clock {
	return clock{now: c.now, first: c.first, sources: slices.Clone(c.sources)}
}

// AddSources makes the clock wait for count sources, including any that have not sent an event yet.
func (d *Deduper) AddSources(count int32) { d.clock.source(d.clock.first + count - 1) }

// The number of 64-bit words per source in an encoded clock. Format 1 did not store futureStreak.
const (
	ClockWords   = 4
	ClockWordsV1 = 1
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

// MaxPlausibleTime returns the wall clock plus the allowed lateness. An event time after it is treated
// as being in the future.
func (j *Job) MaxPlausibleTime() int64 { return time.Now().Add(j.Timing.Lateness).UnixNano() }

// maxClockSkew is more than a wrong time zone could explain. For expiry, times further ahead are
// capped to it.
const maxClockSkew = int64(engines.Day)

const aheadNotice = "events are dated ahead of this machine's clock, so their keys are kept for longer. " +
	"A time without a zone is read as UTC: have the producer write its offset"
