// Package rank groups rows by key, picks the survivor of each key, and reports the other rows as losers.
//
// Writers distribute records into buckets by the hash of the key. Each bucket is then ranked in a hash table that
// is small enough for the CPU cache. Hashes are used only to group keys: a row loses only after its key has been
// compared with the winner's, byte for byte.
package rank

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/parallel"
)

const (
	rowsPerBucket = 32 << 10
	// With more buckets than this, writing records to them causes cache misses.
	maxBuckets    = 2048
	maxChunkWords = 768 // words
	minChunkWords = 48
	minTableBytes = 4 << 20
)

// Ranker ranks the rows that its Writers are given.
type Ranker struct {
	layout     Layout
	resources  engines.Resources
	hashMask   uint64
	seed       uint64
	buckets    int
	chunkWords int
	// uncertainFrom is set by CountUndecided.
	uncertainFrom []uint32
	// only is set by Restrict.
	only func(Group) bool
	// onGrouped is set by ListGroups.
	onGrouped func([]GroupedRow) error

	mu      sync.Mutex
	writers []*Writer
}

// New returns a Ranker sized for about this many rows. It must be closed.
func New(ctx context.Context, layout Layout, rows int64, resources engines.Resources) *Ranker {
	affordable := resources.Memory.Limit() / int64(runtime.GOMAXPROCS(0)) / (32 << 10)
	return newRanker(ctx, layout, resources, bucketSeed, int(max(1, min(rows/rowsPerBucket, affordable, maxBuckets))))
}

func newRanker(ctx context.Context, layout Layout, resources engines.Resources, seed uint64, buckets int) *Ranker {
	bytesPerBucket := resources.Memory.Limit() / int64(runtime.GOMAXPROCS(0)*buckets)
	chunkWords := int(min(max(bytesPerBucket/8/16, minChunkWords), maxChunkWords))
	return &Ranker{
		layout: layout, resources: resources, hashMask: faults.HashMask(ctx), seed: seed,
		buckets: buckets, chunkWords: chunkWords - chunkWords%headWords,
	}
}

// CountUndecided makes Rank count the undecided keys: those whose survivor is not known to have been written last.
// The upper 32 bits of each order value must be the rank of the file that the row was first written to. A key is
// undecided if its survivor is from file f and one of its losers is from file uncertainFrom[f] or a later one.
func (r *Ranker) CountUndecided(uncertainFrom []uint32) { r.uncertainFrom = uncertainFrom }

// Restrict makes Rank ignore the rows whose Group is not wanted.
func (r *Ranker) Restrict(wanted func(Group) bool) { r.only = wanted }

// Close frees the memory and the scratch files.
func (r *Ranker) Close() error {
	var errs []error
	for _, writer := range r.writers {
		errs = append(errs, writer.close())
	}
	r.writers = nil
	return errors.Join(errs...)
}

// Result is the outcome of ranking. The caller must fill in Stats.Rows and Stats.NullKeyRows.
type Result struct {
	Stats engines.Stats
	// TopKeys holds the keys with the most rows, in descending order.
	TopKeys []Key
}

// Key is a key with more than one row.
type Key struct {
	Copies int64
	// Rows holds the numbers of up to engines.MaxSampleRows of its rows, the survivor first.
	Rows []int64

	bucket int
	// record is the survivor's encoded record.
	record []uint64
}

// Rank passes every Member to onMembers, which is called from many goroutines and may get the same loser more than
// once. It also returns the topKeys keys with the most rows. No Writer may be in use during the call.
func (r *Ranker) Rank(ctx context.Context, topKeys int, onMembers func([]Member)) (Result, error) {
	tables := make([]*hashTable, min(runtime.GOMAXPROCS(0), r.buckets))
	memoryCap := max(r.resources.Memory.Limit()/4/int64(len(tables)), minTableBytes)
	for i := range tables {
		tables[i] = &hashTable{ranker: r, onMembers: onMembers, maxTopKeys: topKeys, memoryCap: int(memoryCap)}
	}
	var taken atomic.Int32
	err := parallel.WithState(ctx, len(tables), parallel.Indexes(r.buckets), func() func(context.Context, int) error {
		own := tables[taken.Add(1)-1]
		return func(ctx context.Context, bucket int) error { return own.rank(ctx, bucket, pass{}) }
	})
	if err != nil {
		return Result{}, err
	}

	var result Result
	for _, each := range tables {
		result.Stats.Add(each.stats)
		result.TopKeys = append(result.TopKeys, each.topKeys...)
	}
	result.TopKeys = keepTopKeys(result.TopKeys, topKeys)
	for i := range result.TopKeys {
		if err := r.findRows(&result.TopKeys[i]); err != nil {
			return Result{}, err
		}
	}
	return result, nil
}

// keepTopKeys sorts keys by descending number of rows, then by the survivor's row number, and keeps the first n.
func keepTopKeys(keys []Key, n int) []Key {
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(b.Copies, a.Copies), cmp.Compare(a.Rows[0], b.Rows[0]))
	})
	return keys[:min(n, len(keys))]
}

// findRows appends the key's lowest-numbered losers to its Rows.
func (r *Ranker) findRows(key *Key) error {
	var losers []int64
	err := r.eachChunk(key.bucket, new(chunkReader), func(words []uint64) error {
		for ; len(words) > 0; words = words[r.layout.size(words):] {
			row := Row(words[rowWord]).Number()
			if row != key.Rows[0] && !Row(words[rowWord]).isTombstone() && r.layout.sameKey(words, key.record[keyWord], Row(key.record[rowWord]), key.record[headWords:]) {
				at, _ := slices.BinarySearch(losers, row)
				losers = slices.Insert(losers, at, row)
				losers = losers[:min(len(losers), engines.MaxSampleRows-1)]
			}
		}
		return nil
	})
	key.Rows = append(key.Rows, losers...)
	return err
}

// eachChunk visits a bucket's records, both spilled and in memory. A chunk always holds whole records.
func (r *Ranker) eachChunk(bucket int, reader *chunkReader, visit func(words []uint64) error) error {
	for _, writer := range r.writers {
		if err := writer.spilled.eachChunk(bucket, reader, visit); err != nil {
			return err
		}
		if err := writer.eachChunk(bucket, visit); err != nil {
			return err
		}
	}
	return nil
}

// maxRecords returns an upper bound on the number of records in a bucket.
func (r *Ranker) maxRecords(bucket int) int {
	records := 0
	for _, writer := range r.writers {
		size := headWords
		if r.layout.hasTail() {
			size = writer.minRecordWords
		}
		records += (writer.words[bucket] + len(writer.open[bucket])) / size
	}
	return records
}
