package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

const (
	smallestFilter = 1 << 10
	largestFilter  = 1 << 30
	largestSieve   = 8 << 20
	// bitsPerRepeat keeps the rows that pass a sieve by chance to about one in 256.
	bitsPerRepeat = 256
	reportEvery   = 1 << 16
)

// sieve has a bit set for the hash of each key that may be repeated, so that the server need
// rank only those keys' rows. A collision costs time, and never a row: the server compares values.
type sieve struct {
	// hash is the SQL that was hashed, with the types that it was applied to.
	hash string
	bits []byte
}

// hashSQL uses the server's own hashes, which agree with each type's equality. A column that has
// none is left out, which only lets more rows through.
func hashSQL(keys []expression) string {
	var hashes, others []string
	for i, key := range keys {
		// The functions for common types are twice as fast as the one for records.
		direct := func(function string) {
			hashes = append(hashes, fmt.Sprintf("coalesce(%s(%s, %d), 0)", function, key.grouped(), i+1))
		}
		switch {
		case key.kind == engines.KindInteger:
			direct("hashint8extended")
		case key.kind == engines.KindUUID:
			direct("uuid_hash_extended")
		case key.plainText():
			direct("hashtextextended")
		case key.hashable:
			others = append(others, key.sql)
		}
	}
	if len(others) > 0 || len(hashes) == 0 {
		hashes = append(hashes, "hash_record_extended(ROW("+commas(others)+"), 0)")
	}
	return "(" + strings.Join(hashes, " # ") + ")"
}

func (p *plan) hashSignature() string {
	return fmt.Sprint(hashSQL(p.keys), each(p.keys, func(key expression) uint32 { return key.base }))
}

// claim takes the largest power of two up to wanted that the allowance can spare. The least is
// had even when it cannot.
func claim(memory *engines.Memory, wanted, least int64) (size int64, release func()) {
	wanted = max(least, min(wanted, memory.Limit()/4))
	for size = 1 << (bits.Len64(uint64(wanted)) - 1); size > least; size /= 2 {
		if memory.Take(size) {
			return size, func() { memory.Return(size) }
		}
	}
	return least, func() {}
}

// sift reads the hash of every key, and counts the rows on the way. Its memory is fixed at the
// start: a table too large for it gets a coarser sieve.
func (p *plan) sift(ctx context.Context) (sieve, engines.Stats, error) {
	var tableBytes, estimate int64
	err := p.QueryRow(ctx, `SELECT sum(pg_relation_size(oid))::bigint, sum(greatest(reltuples, 0) * (relkind = 'r')::int)::bigint
		FROM pg_class WHERE oid = ANY ($1)`, p.table.oids()).Scan(&tableBytes, &estimate)
	if err != nil {
		return sieve{}, engines.Stats{}, err
	}
	if len(p.filter) > 0 {
		estimate = 0
	}
	// The narrowest row takes 32 bytes, so this is at least 16 bits for each.
	size, release := claim(p.engine.resources.Memory, min(tableBytes/8, largestFilter), smallestFilter)
	defer release()
	repeats := repeatFinder{seen: make([]uint64, size/8), repeated: make([]byte, min(size, largestSieve))}

	var stats engines.Stats
	mask := faults.HashMask(ctx)
	err = p.readingRows(ctx, func() error {
		rows, _ := p.Query(ctx, fmt.Sprintf("SELECT %s, %s FROM %s%s", hashSQL(p.keys), p.hasNullKey(),
			p.table.root().SQL, whereClause(p.filter)), inBinary(p.filterArgs...)...) // Err returns the error.
		for ; rows.Next(); stats.Rows++ {
			if stats.Rows%reportEvery == 0 {
				p.report(engines.Progress{Doing: "reading keys", Done: stats.Rows, Total: total(stats.Rows, estimate), Unit: "rows"})
			}
			values := rows.RawValues()
			stats.NullKeyRows += int64(values[1][0])
			repeats.add(binary.BigEndian.Uint64(values[0]) & mask)
		}
		return rows.Err()
	})
	return sieve{hash: p.hashSignature(), bits: repeats.finish()}, stats, err
}

// total is unknown once the rows have outrun the server's estimate.
func total(done, estimate int64) int64 {
	if done > estimate {
		return 0
	}
	return estimate
}

// countRows counts what sift does, for a step that has a sieve already.
func (p *plan) countRows(ctx context.Context) (stats engines.Stats, err error) {
	p.doing("counting rows")
	err = p.readingRows(ctx, func() error {
		return p.QueryRow(ctx, fmt.Sprintf("SELECT count(*), count(*) FILTER (WHERE %s) FROM %s%s", p.hasNullKey(),
			p.table.root().SQL, whereClause(p.filter)), p.filterArgs...).Scan(&stats.Rows, &stats.NullKeyRows)
	})
	return stats, err
}

// candidates returns the FROM and WHERE of the rows that pass the filter and the sieve.
func (p *plan) candidates(ctx context.Context, sieve sieve) (from string, args []any) {
	args = append(slices.Clone(p.filterArgs), sieve.bits)
	conditions := append(slices.Clone(p.filter), fmt.Sprintf("get_bit($%d::bytea, %s & %d) = 1",
		len(args), hashSQL(p.keys), uint64(len(sieve.bits)*8-1)&faults.HashMask(ctx)))
	if p.rule.NullsDistinct {
		conditions = append(conditions, "NOT "+p.hasNullKey())
	}
	return p.table.root().SQL + whereClause(conditions), inBinary(args...)
}

// repeatFinder is a Bloom filter that notes the hashes which it seems to have met before.
type repeatFinder struct {
	seen     []uint64
	repeated []byte
	repeats  int
}

func (f *repeatFinder) add(hash uint64) {
	// Four bits in one word cost one cache miss. The low bits of the hash are the sieve's.
	word := &f.seen[hash>>32&uint64(len(f.seen)-1)]
	mixed := hash * 0x9e3779b97f4a7c15
	pattern := uint64(1)<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63) | 1<<(mixed>>40&63)
	if *word&pattern == pattern {
		f.repeated[hash>>3&uint64(len(f.repeated)-1)] |= 1 << (hash & 7)
		f.repeats++
	}
	*word |= pattern
}

// finish folds the bits into the smallest sieve that is still fine enough. It is empty if no
// key can be repeated.
func (f *repeatFinder) finish() []byte {
	if f.repeats == 0 {
		return nil
	}
	folded := f.repeated
	for half := len(folded) / 2; half*8 >= f.repeats*bitsPerRepeat; half /= 2 {
		for i, upper := range folded[half:] {
			folded[i] |= upper
		}
		folded = folded[:half]
	}
	return slices.Clone(folded)
}

// sieveShelf keeps a run's sieve from Scan to Delete. Those may be on different workers, so old
// sieves are pushed off.
type sieveShelf struct {
	mutex sync.Mutex
	kept  []shelvedSieve
}

type shelvedSieve struct {
	sieve
	run string
}

func runOf(job engines.Job) string { return job.RunID + " " + job.TableID }

func (s *sieveShelf) put(job engines.Job, sieve sieve) {
	const mostKept = 4
	s.take(job)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.kept = append(slices.Delete(s.kept, 0, max(0, len(s.kept)-mostKept+1)), shelvedSieve{sieve, runOf(job)})
}

// take returns the zero sieve if the run has none here.
func (s *sieveShelf) take(job engines.Job) (found sieve) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if at := slices.IndexFunc(s.kept, func(kept shelvedSieve) bool { return kept.run == runOf(job) }); at >= 0 {
		found = s.kept[at].sieve
		s.kept = slices.Delete(s.kept, at, at+1)
	}
	return found
}
