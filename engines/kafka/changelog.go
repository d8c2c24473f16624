package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/internal/stream"
)

// The changelog is a compacted topic, with a partition for each shard. Every value starts with
// the format. A record with a number for its key is a page: the entries that one batch stored.
// It gets a tombstone when they have all expired. The record with clockKey holds the settings'
// fingerprint, the next page's number, and the clock.
const (
	clockKey       = "clock"
	entriesPerPage = 4096
)

// shard is the state of one partition.
type shard struct {
	*stream.Deduper

	run       *run
	partition int32
	nextPage  uint64
	// pages lists those without a tombstone, the first to expire first.
	pages []page
}

type page struct {
	number uint64
	until  int64
}

func comparePages(a, b page) int {
	return cmp.Or(cmp.Compare(a.until, b.until), cmp.Compare(a.number, b.number))
}

func (s *shard) record(key string, value []byte) outgoing {
	return s.run.changelog.outgoing(&kgo.Record{Partition: s.partition, Key: []byte(key), Value: value})
}

// appendChanges appends what the last batch adds to the changelog.
func (s *shard) appendChanges(records []outgoing) []outgoing {
	// An entry from the far future goes on a page of its own, or it would keep the others for longer.
	var near, far []stream.Entry
	limit := s.run.job.LatestBelievable()
	for entry := range s.Changes() {
		if entry.Time > limit {
			far = append(far, entry)
		} else {
			near = append(near, entry)
		}
	}
	records = s.appendPages(s.appendPages(records, near), far)

	expired, _ := slices.BinarySearchFunc(s.pages, page{until: s.Horizon()}, comparePages)
	expired = min(expired, maxBatch)
	for _, old := range s.pages[:expired] {
		records = append(records, s.record(strconv.FormatUint(old.number, 10), nil))
	}
	s.pages = s.pages[expired:]

	clock := little.AppendUint64(little.AppendUint64([]byte{format}, s.run.job.Fingerprint()), s.nextPage)
	return append(records, s.record(clockKey, s.AppendClock(clock)))
}

func (s *shard) appendPages(records []outgoing, entries []stream.Entry) []outgoing {
	for chunk := range slices.Chunk(entries, entriesPerPage) {
		value := append(make([]byte, 0, 1+len(chunk)*stream.EntrySize), format)
		for _, entry := range chunk {
			value = entry.AppendTo(value)
		}
		added := page{number: s.nextPage, until: lastUntil(chunk)}
		at, _ := slices.BinarySearchFunc(s.pages, added, comparePages)
		s.pages, s.nextPage = slices.Insert(s.pages, at, added), s.nextPage+1
		records = append(records, s.record(strconv.FormatUint(added.number, 10), value))
	}
	return records
}

func lastUntil(entries []stream.Entry) int64 {
	until := int64(math.MinInt64)
	for _, entry := range entries {
		until = max(until, entry.Until)
	}
	return until
}

// restoring is a shard whose changelog is being read.
type restoring struct {
	*shard

	live map[uint64]page
}

// restore reads the shards' changelogs.
func (r *run) restore(ctx context.Context, shards map[int32]*shard) error {
	if len(shards) == 0 {
		return nil
	}
	pending := map[int32]restoring{}
	for partition, s := range shards {
		pending[partition] = restoring{shard: s, live: map[uint64]page{}}
	}
	defer r.job.Notice("restore", "")
	err := r.replay(ctx, r.changelog.name, slices.Collect(maps.Keys(shards)), func(record *kgo.Record) error {
		r.job.Notice("restore", "restoring the state from "+r.changelog.name)
		return pending[record.Partition].apply(record)
	})
	for _, s := range pending {
		s.pages = slices.SortedFunc(maps.Values(s.live), comparePages)
	}
	return err
}

// replay reads some partitions of a topic to their present ends. That waits out a dead writer's open transaction.
func (r *run) replay(ctx context.Context, name string, partitions []int32, apply func(*kgo.Record) error) error {
	extent, err := r.admin.extent(ctx, name)
	if err != nil {
		return err
	}
	pending := map[int32]kgo.Offset{}
	for _, partition := range partitions {
		if at := extent[partition]; at.committed < at.end {
			pending[partition] = kgo.NewOffset().AtStart()
		}
	}
	if len(pending) == 0 {
		return nil
	}
	client, err := kgo.NewClient(r.cluster.consuming(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{name: maps.Clone(pending)}))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for len(pending) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		for record := range fetches.RecordsAll() {
			if _, wanted := pending[record.Partition]; wanted && !record.Attrs.IsControl() {
				if err := apply(record); err != nil {
					return err
				}
			}
			if record.Offset+1 >= extent[record.Partition].end {
				delete(pending, record.Partition)
			}
		}
	}
	return nil
}

func (s restoring) apply(record *kgo.Record) error {
	number, err := strconv.ParseUint(string(record.Key), 10, 64)
	value, isPage := record.Value, err == nil
	if isPage && len(value) == 0 {
		delete(s.live, number)
		return nil
	}
	switch err := checkFormat(record, value); {
	case err != nil:
		return err
	case isPage && len(value)%stream.EntrySize == 1:
		entries := stream.DecodeEntries(value[1:])
		s.live[number], s.nextPage = page{number: number, until: lastUntil(entries)}, max(s.nextPage, number+1)
		return s.Restore(entries)
	case string(record.Key) == clockKey && len(value)%8 == 1 && len(value) > 3*8:
		s.applyClock(value[0], value[1:])
		return nil
	}
	return foreignRecord(record)
}

func (s restoring) applyClock(version byte, value []byte) {
	s.nextPage = max(s.nextPage, little.Uint64(value[8:]))
	switch {
	case little.Uint64(value) != s.run.job.Fingerprint(): // Its times are those of another field, or of other partitions.
	case version == 1:
		s.RestoreClock(value[16:], stream.FirstClockWords)
	default:
		s.RestoreClock(value[16:], stream.ClockWords)
	}
}
