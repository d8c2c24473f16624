package stream

// The state has an entry for each event that passed, until it expires.
//
// With windows, an entry is stored under the key's hash and the window's number. With a TTL, the
// entry of a key's latest event is stored under the hash alone, so that a new key costs one
// lookup. The events of a key that pass are more than a TTL apart, so each earlier one has a
// period of that length to itself, and is stored under the hash and the period's number.

// entriesPerEvent is the most that one event stores: its own, and the one that it displaces.
const entriesPerEvent = 2

// retracted is the time of an entry that no longer stands for an event.
const retracted = never

func (d *Deduper) decide(event *Event) Verdict {
	span, horizon, entry := int64(d.job.Timing.Span), d.Horizon(), d.entryFor(event)
	latest, slot := d.state.find(entry.Hi, entry.Lo, horizon)
	var known Entry
	if latest != nil {
		known = *latest
		if first, found := d.findDuplicate(known, event.Time); found {
			// A copy often bears the first one's time, so its arrival is told by the stream's clock.
			event.Delay = max(event.Time, d.clock.now, first.Time) - first.Time
			return Dropped
		}
	}
	late := event.Time < horizon
	if d.job.Timing.Windowed {
		late = entry.Until < horizon
	}
	if late { // It stays for a span from now, so that its own copies are dropped.
		entry.Until = horizon + span
	}
	if latest == nil || known.Time == retracted {
		if d.state.put(slot, entry); late {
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
	if d.state.put(d.state.table.slotOf(earlier.Hi, earlier.Lo), earlier); late {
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
		if earlier, _ := d.state.find(latest.Hi, inPeriod(latest.Lo, period), d.Horizon()); isNear(earlier) {
			return *earlier, true
		}
	}
	return Entry{}, false
}

// retract takes back the entry that an event stored, so that a copy of it may pass.
func (d *Deduper) retract(event *Event) {
	entry := d.entryFor(event)
	for _, lo := range [...]uint64{entry.Lo, inPeriod(entry.Lo, periodOf(event.Time, int64(d.job.Timing.Span)))} {
		if stored, slot := d.state.find(entry.Hi, lo, d.Horizon()); stored != nil && stored.Time == event.Time {
			d.state.put(slot, Entry{Hi: entry.Hi, Lo: lo, Time: retracted, Until: stored.Until})
		}
	}
}

// entryFor returns what the event stores if it passes.
func (d *Deduper) entryFor(event *Event) Entry {
	span := int64(d.job.Timing.Span)
	entry := Entry{Hi: event.Hash.Hi, Lo: event.Hash.Lo, Time: event.Time, Until: event.Time + span}
	if d.job.Timing.Windowed {
		window := periodOf(event.Time, span)
		entry.Lo, entry.Until = entry.Lo+uint64(window)*periodStride, (window+1)*span-1
	}
	entry.Until = min(entry.Until, d.believable+furthestAhead+span)
	return entry
}

// periodStride spreads a key's periods over the hashes. Stored state depends on it.
const periodStride = 0x9E3779B97F4A7C15

// inPeriod differs from the plain hash in period 0 too.
func inPeriod(lo uint64, period int64) uint64 { return ^lo + uint64(period)*periodStride }

func periodOf(time, span int64) int64 {
	period := time / span
	if time < period*span {
		period--
	}
	return period
}
