package stream

// The state has an entry for each event that passed, until that entry expires.
//
// With windows, an entry is stored under the key's hash and the window number. With a TTL, the entry
// for a key's latest event is stored under the hash alone, so a new key costs one lookup. The events
// of one key that pass are more than a TTL apart, so if time is divided into periods of one TTL, no
// two share a period. Each earlier event is therefore stored under the hash and its period number.

// entriesPerEvent is the most that one event stores: its own, and the one that it displaces.
const entriesPerEvent = 2

// retracted is the Time of an entry whose event was retracted.
const retracted = minTime

func (d *Deduper) decide(event *Event) Verdict {
	span, watermark, entry := int64(d.job.Timing.Span), d.Watermark(), d.entryFor(event)
	latest, slot := d.state.find(entry.Hi, entry.Lo, watermark)
	var known Entry
	if latest != nil {
		known = *latest
		if first, found := d.findDuplicate(known, event.Time); found {
			// A duplicate often has the same event time as the original, so the stream's clock estimates
			// when it arrived.
			event.Delay = max(event.Time, d.clock.now, first.Time) - first.Time
			return Dropped
		}
	}
	late := event.Time < watermark
	if d.job.Timing.Windowed {
		late = entry.Expiry < watermark
	}
	if late { // Keep it for one span past the watermark, so that its duplicates are dropped.
		entry.Expiry = watermark + span
	}
	if latest == nil || known.Time == retracted {
		d.state.put(slot, entry)
		if late {
			return PassedLate
		}
		return Passed
	}
	earlier := entry
	if entry.Time > known.Time {
		d.state.put(slot, entry)
		earlier = known
	}
	earlier.Lo = inPeriod(earlier.Lo, periodOf(earlier.Time, span))
	d.state.put(d.state.table.slotOf(earlier.Hi, earlier.Lo), earlier)
	if late {
		return PassedLate
	}
	return PassedAfterTTL
}

// findDuplicate returns the entry, if any, of which an event at this time is a duplicate. It is
// given the entry that entryFor's hash leads to.
func (d *Deduper) findDuplicate(latest Entry, time int64) (Entry, bool) {
	if d.job.Timing.Windowed {
		return latest, latest.Time != retracted
	}
	span := int64(d.job.Timing.Span)
	isNear := func(entry *Entry) bool { return entry != nil && entry.Time >= time-span && entry.Time <= time+span }
	if isNear(&latest) {
		return latest, true
	}
	for period := periodOf(time, span) - 1; period <= periodOf(time, span)+1; period++ {
		if earlier, _ := d.state.find(latest.Hi, inPeriod(latest.Lo, period), d.Watermark()); isNear(earlier) {
			return *earlier, true
		}
	}
	return Entry{}, false
}

// retract cancels the entry that an event stored, so that a duplicate of that event can pass.
func (d *Deduper) retract(event *Event) {
	entry := d.entryFor(event)
	for _, lo := range [...]uint64{entry.Lo, inPeriod(entry.Lo, periodOf(event.Time, int64(d.job.Timing.Span)))} {
		if stored, slot := d.state.find(entry.Hi, lo, d.Watermark()); stored != nil && stored.Time == event.Time {
			d.state.put(slot, Entry{Hi: entry.Hi, Lo: lo, Time: retracted, Expiry: stored.Expiry})
		}
	}
}

// entryFor returns what the event stores if it passes.
func (d *Deduper) entryFor(event *Event) Entry {
	span := int64(d.job.Timing.Span)
	entry := Entry{Hi: event.Hash.Hi, Lo: event.Hash.Lo, Time: event.Time, Expiry: event.Time + span}
	if d.job.Timing.Windowed {
		window := periodOf(event.Time, span)
		entry.Lo, entry.Expiry = entry.Lo+uint64(window)*periodStride, (window+1)*span-1
	}
	entry.Expiry = min(entry.Expiry, d.maxPlausibleTime+maxClockSkew+span)
	return entry
}

// periodStride distributes a key's periods over the hash space. Stored state depends on it.
const periodStride = 0x9E3779B97F4A7C15

// inPeriod returns the hash for a key in a period. It inverts lo so that period 0 also differs from
// the plain hash.
func inPeriod(lo uint64, period int64) uint64 { return ^lo + uint64(period)*periodStride }

func periodOf(time, span int64) int64 {
	period := time / span
	if time < period*span {
		period--
	}
	return period
}
