// Package rank finds, among rows with equal keys, those that lose.
//
// Writers scatter records into buckets by the key's hash. Each bucket is then ranked in a hash
// table small enough for the processor's cache. A hash only brings keys together: a row loses
// when its key has been compared with the winner's, byte for byte.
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
	// More buckets than this make scattering miss the cache.
	mostBuckets      = 2048
	largestChunk     = 768 // words
	smallestChunk    = 48
	smallestTableCap = 4 << 20
)

// Ranker ranks the rows that its Writers are given.
type Ranker struct {
	layout     Layout
	resources  engines.Resources
	hashMask   uint64
	seed       uint64
	buckets    int
	chunkWords int
	// uncertainFrom is as CountUndecided was given it.
	uncertainFrom []uint32

	mu      sync.Mutex
	writers []*Writer
}

// New returns a Ranker sized for about this many rows. It must be closed.
func New(ctx context.Context, layout Layout, rows int64, resources engines.Resources) *Ranker {
	affordable := resources.Memory.Limit() / int64(runtime.GOMAXPROCS(0)) / (32 << 10)
	return newRanker(ctx, layout, resources, bucketSeed, int(max(1, min(rows/rowsPerBucket, affordable, mostBuckets))))
}

func newRanker(ctx context.Context, layout Layout, resources engines.Resources, seed uint64, buckets int) *Ranker {
	bytesPerBucket := resources.Memory.Limit() / int64(runtime.GOMAXPROCS(0)*buckets)
	chunkWords := int(min(max(bytesPerBucket/8/16, smallestChunk), largestChunk))
	return &Ranker{
		layout: layout, resources: resources, hashMask: faults.HashMask(ctx), seed: seed,
		buckets: buckets, chunkWords: chunkWords - chunkWords%headWords,
	}
}

// CountUndecided is for orders whose upper half is the rank of the file that a row was written to.
// A survivor from file f leaves its key undecided if a loser is from file uncertainFrom[f] or a later one.
func (r *Ranker) CountUndecided(uncertainFrom []uint32) { r.uncertainFrom = uncertainFrom }

// Close frees the memory and the scratch files.
func (r *Ranker) Close() error {
	var errs []error
	for _, writer := range r.writers {
		errs = append(errs, writer.close())
	}
	r.writers = nil
	return errors.Join(errs...)
}

// Result is what ranking found. Of its Stats, Rows and NullKeyRows are the caller's to count.
type Result struct {
	Stats engines.Stats
	// Worst holds the keys with the most rows, worst first.
	Worst []Key
}

// Key is a key with more than one row.
type Key struct {
	Copies int64
	// Rows holds the numbers of up to engines.MaxSampleRows of its rows, the survivor first.
	Rows []int64

	bucket int
	// record is the survivor's.
	record []uint64
}

// Rank passes every losing row to lose, from many goroutines and perhaps more than once, and
// reports the worst keys, up to the number asked for. No Writer may be in use.
func (r *Ranker) Rank(ctx context.Context, worst int, lose func([]Row)) (Result, error) {
	tables := make([]*table, min(runtime.GOMAXPROCS(0), r.buckets))
	memoryCap := max(r.resources.Memory.Limit()/4/int64(len(tables)), smallestTableCap)
	for i := range tables {
		tables[i] = &table{ranker: r, lose: lose, worstWanted: worst, memoryCap: int(memoryCap)}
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
	for _, table := range tables {
		result.Stats.Add(table.stats)
		result.Worst = append(result.Worst, table.worst...)
	}
	result.Worst = Worst(result.Worst, worst)
	for i := range result.Worst {
		if err := r.findRows(&result.Worst[i]); err != nil {
			return Result{}, err
		}
	}
	return result, nil
}

// Worst sorts keys by their copies, then by their survivors, and keeps the first n.
func Worst(keys []Key, n int) []Key {
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(b.Copies, a.Copies), cmp.Compare(a.Rows[0], b.Rows[0]))
	})
	return keys[:min(n, len(keys))]
}

// findRows adds the earliest of a key's losers to its survivor.
func (r *Ranker) findRows(key *Key) error {
	var losers []int64
	err := r.eachChunk(key.bucket, new(chunkReader), func(words []uint64) error {
		for ; len(words) > 0; words = words[r.layout.size(words):] {
			row := Row(words[rowWord]).Number()
			if row != key.Rows[0] && r.layout.sameKey(words, key.record[keyWord], Row(key.record[rowWord]), key.record[headWords:]) {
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

// eachChunk visits a bucket's records, spilled or not, some whole records at a time.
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

// mostRecords is no less than the number of records in a bucket.
func (r *Ranker) mostRecords(bucket int) int {
	records := 0
	for _, writer := range r.writers {
		size := headWords
		if r.layout.hasTail() {
			size = writer.shortest
		}
		records += (writer.words[bucket] + len(writer.open[bucket])) / size
	}
	return records
}
