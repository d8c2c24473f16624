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

	"github.com/onerow/onerow/engines/stream"
)

// The changelog is a compacted topic, with a partition for each shard. Every value starts with
// the format. A record with a number for its key is a page: the entries that one batch stored.
// It gets a tombstone when they have all expired. The record with clockKey holds the settings'
// fingerprint, the next page's number, and the times.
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

func (s *shard) record(key string, value []byte) *kgo.Record {
	return &kgo.Record{Topic: s.run.changelog.name, Partition: s.partition, Key: []byte(key), Value: value}
}

// appendChanges appends what the last batch adds to the changelog.
func (s *shard) appendChanges(records []*kgo.Record) []*kgo.Record {
	// An entry from the far future goes on a page of its own, or it would keep the others for years.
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
	for _, time := range s.Times() {
		clock = little.AppendUint64(clock, uint64(time))
	}
	return append(records, s.record(clockKey, clock))
}

func (s *shard) appendPages(records []*kgo.Record, entries []stream.Entry) []*kgo.Record {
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

	end  int64
	live map[uint64]page
}

// restore reads the shards' changelogs to their ends. That waits out a dead owner's open transaction.
func (r *run) restore(ctx context.Context, shards map[int32]*shard) error {
	if len(shards) == 0 {
		return nil
	}
	extent, err := r.admin.extent(ctx, r.changelog.name)
	if err != nil {
		return err
	}
	pending, starts := map[int32]*restoring{}, map[int32]kgo.Offset{}
	for partition, s := range shards {
		if at := extent[partition]; at.committed < at.end {
			pending[partition], starts[partition] = &restoring{shard: s, end: at.end, live: map[uint64]page{}}, kgo.NewOffset().AtStart()
		}
	}
	if len(pending) == 0 {
		return nil
	}
	r.notice("restore", "restoring the state from "+r.changelog.name)
	defer r.notice("restore", "")
	client, err := kgo.NewClient(r.cluster.consuming(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.changelog.name: starts}))...)
	if err != nil {
		return err
	}
	defer client.Close()
	return replay(ctx, client, pending)
}

func replay(ctx context.Context, client *kgo.Client, pending map[int32]*restoring) error {
	for len(pending) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading the changelog: %w", err)
		}
		for record := range fetches.RecordsAll() {
			s := pending[record.Partition]
			if s == nil {
				continue
			}
			if err := s.apply(record); err != nil {
				return err
			}
			if record.Offset+1 >= s.end {
				s.pages = slices.SortedFunc(maps.Values(s.live), comparePages)
				delete(pending, record.Partition)
			}
		}
	}
	return nil
}

func (s *restoring) apply(record *kgo.Record) error {
	number, err := strconv.ParseUint(string(record.Key), 10, 64)
	value, isPage := record.Value, err == nil
	switch {
	case record.Attrs.IsControl():
	case len(value) > 0 && value[0] > format:
		return newerFormat("The topic " + record.Topic)
	case isPage && len(value) == 0:
		delete(s.live, number)
	case isPage && len(value)%stream.EntrySize == 1:
		var entries []stream.Entry
		for data := range slices.Chunk(value[1:], stream.EntrySize) {
			entries = append(entries, stream.DecodeEntry(data))
		}
		s.live[number], s.nextPage = page{number: number, until: lastUntil(entries)}, max(s.nextPage, number+1)
		return s.Restore(entries)
	case string(record.Key) == clockKey && len(value)%8 == 1 && len(value) > 3*8:
		s.applyClock(value[1:])
	default:
		return foreignRecord(record)
	}
	return nil
}

func (s *restoring) applyClock(value []byte) {
	s.nextPage = max(s.nextPage, little.Uint64(value[8:]))
	if little.Uint64(value) != s.run.job.Fingerprint() {
		return // Its times are those of another field, or of other partitions.
	}
	var times []int64
	for data := range slices.Chunk(value[16:], 8) {
		times = append(times, int64(little.Uint64(data)))
	}
	s.RestoreTimes(times)
}
