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

// The changelog is a compacted topic with one partition per shard. Every value starts with the format
// version. A record with a numeric key is a page: the entries that one batch stored. A page gets a
// tombstone once all of its entries have expired. The record with clockKey holds the settings'
// fingerprint, the next page number, and the clock.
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
	// pages lists the pages that have no tombstone yet, in order of expiry.
	pages []page
}

type page struct {
	number uint64
	expiry int64
}

func comparePages(a, b page) int {
	return cmp.Or(cmp.Compare(a.expiry, b.expiry), cmp.Compare(a.number, b.number))
}

func (s *shard) record(key string, value []byte) outgoing {
	return s.run.changelog.outgoing(&kgo.Record{Partition: s.partition, Key: []byte(key), Value: value})
}

// appendChanges appends what the last batch adds to the changelog.
func (s *shard) appendChanges(records []outgoing) []outgoing {
	// Entries dated in the future get their own pages, so that they do not delay the expiry of the
	// others.
	var near, far []stream.Entry
	limit := s.run.job.MaxPlausibleTime()
	for entry := range s.Changes() {
		if entry.Time > limit {
			far = append(far, entry)
		} else {
			near = append(near, entry)
		}
	}
	records = s.appendPages(s.appendPages(records, near), far)

	expired, _ := slices.BinarySearchFunc(s.pages, page{expiry: s.Watermark()}, comparePages)
	expired = min(expired, maxBatch)
	for _, old := range s.pages[:expired] {
		records = append(records, s.record(strconv.FormatUint(old.number, 10), nil))
	}
	s.pages = s.pages[expired:]

	clock := littleEndian.AppendUint64(littleEndian.AppendUint64([]byte{format}, s.run.job.Fingerprint()), s.nextPage)
	return append(records, s.record(clockKey, s.AppendClock(clock)))
}

func (s *shard) appendPages(records []outgoing, entries []stream.Entry) []outgoing {
	for chunk := range slices.Chunk(entries, entriesPerPage) {
		value := append(make([]byte, 0, 1+len(chunk)*stream.EntrySize), format)
		for _, entry := range chunk {
			value = entry.AppendTo(value)
		}
		added := page{number: s.nextPage, expiry: maxExpiry(chunk)}
		at, _ := slices.BinarySearchFunc(s.pages, added, comparePages)
		s.pages, s.nextPage = slices.Insert(s.pages, at, added), s.nextPage+1
		records = append(records, s.record(strconv.FormatUint(added.number, 10), value))
	}
	return records
}

func maxExpiry(entries []stream.Entry) int64 {
	until := int64(math.MinInt64)
	for _, entry := range entries {
		until = max(until, entry.Expiry)
	}
	return until
}

// shardRestore is a shard whose changelog is being read.
type shardRestore struct {
	*shard

	live map[uint64]page
}

// restore reads the shards' changelogs.
func (r *run) restore(ctx context.Context, shards map[int32]*shard) error {
	if len(shards) == 0 {
		return nil
	}
	pending := map[int32]shardRestore{}
	for partition, s := range shards {
		pending[partition] = shardRestore{shard: s, live: map[uint64]page{}}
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

// replay reads some partitions of a topic up to their current end offsets. If a crashed producer left
// a transaction open, it waits until that ends.
func (r *run) replay(ctx context.Context, name string, partitions []int32, apply func(*kgo.Record) error) error {
	ranges, err := r.admin.offsetRanges(ctx, name)
	if err != nil {
		return err
	}
	pending := map[int32]kgo.Offset{}
	for _, partition := range partitions {
		if at := ranges[partition]; at.committed < at.end {
			pending[partition] = kgo.NewOffset().AtStart()
		}
	}
	if len(pending) == 0 {
		return nil
	}
	client, err := kgo.NewClient(r.cluster.consumerOptions(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{name: maps.Clone(pending)}))...)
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
			if record.Offset+1 >= ranges[record.Partition].end {
				delete(pending, record.Partition)
			}
		}
	}
	return nil
}

func (s shardRestore) apply(record *kgo.Record) error {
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
		s.live[number], s.nextPage = page{number: number, expiry: maxExpiry(entries)}, max(s.nextPage, number+1)
		return s.Restore(entries)
	case string(record.Key) == clockKey && len(value)%8 == 1 && len(value) > 3*8:
		s.applyClock(value[0], value[1:])
		return nil
	}
	return foreignRecord(record)
}

func (s shardRestore) applyClock(version byte, value []byte) {
	s.nextPage = max(s.nextPage, littleEndian.Uint64(value[8:]))
	switch {
	case littleEndian.Uint64(value) != s.run.job.Fingerprint(): // The saved clock is for another time field or other partitions.
	case version == 1:
		s.RestoreClock(value[16:], stream.ClockWordsV1)
	default:
		s.RestoreClock(value[16:], stream.ClockWords)
	}
}
