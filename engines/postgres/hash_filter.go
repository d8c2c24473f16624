package postgres

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/faults"
)

const (
	// hashFilterBits is how many low bits of a hash the largest filter uses. That filter takes 8 MB.
	hashFilterBits = 26
	// integerModulus is a prime, which spreads out integers that differ only in their high bits.
	integerModulus = 1_000_000_007
)

// hashFilter is a bitmap with a bit set for the hash of each key that may have duplicates, so that the
// server ranks only those keys' rows. A collision costs time but cannot remove a wrong row, because
// the server compares the values.
type hashFilter struct {
	// hash is the SQL that was hashed, with the types that it was applied to.
	hash string
	bits []byte
	// duplicates counts the repeats among what was read to build the filter.
	duplicates engines.Stats
}

// hashSQL uses the server's own hashes, which agree with each type's equality. A column that has
// none is left out, which only lets more rows through.
func hashSQL(keys []expression) string {
	if isOneInteger(keys) {
		return fmt.Sprintf("coalesce(%s::bigint %% %d, 0)", keys[0].sql, integerModulus)
	}
	var hashes, others []string
	for i, key := range keys {
		// The functions for common types are twice as fast as the one for records.
		direct := func(function string) {
			hashes = append(hashes, fmt.Sprintf("coalesce(%s(%s, %d), 0)", function, key.grouped(), i+1))
		}
		switch {
		case key.kind == datatype.Integer:
			direct("hashint8extended")
		case key.kind == datatype.UUID:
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

// isOneInteger detects the most common kind of key, whose hash is simple enough to compute both here
// and on the server.
func isOneInteger(keys []expression) bool {
	return len(keys) == 1 && keys[0].kind == datatype.Integer
}

func (p *plan) hashSignature() string {
	return fmt.Sprint(hashSQL(p.keys), each(p.keys, func(key expression) uint32 { return key.base }))
}

// candidateRows returns the rows that pass both the user's filter and the hash filter.
func (p *plan) candidateRows(ctx context.Context, hashFilter hashFilter) (rows rowSource, args []any) {
	rows, args = p.rankedRows(), append(slices.Clone(p.filterArgs), hashFilter.bits)
	// Without the subquery, the planner would copy the bitmap, which may be megabytes, for each
	// partition.
	rows.conditions = append(rows.conditions, fmt.Sprintf("get_bit((SELECT $%d::bytea), %s & %d) = 1",
		len(args), hashSQL(rows.keys), uint64(len(hashFilter.bits)*8-1)&faults.HashMask(ctx)))
	if p.rule.NullsDistinct {
		rows.conditions = append(rows.conditions, "NOT "+p.hasNullKey(rows.keys))
	}
	return rows, inBinary(args...)
}

// hashFilterSize returns a size in bytes that gives few false positives. The server probes the filter
// for every row, so beyond the size of a CPU cache a coarser filter is faster.
func hashFilterSize(keys int64) int {
	const fine, coarse, cached = 256, 32, 1 << 21
	wanted := max(coarse*keys, min(fine*keys, cached), 8)
	return 1 << min(bits.Len64(uint64(wanted-1)), hashFilterBits) / 8
}

// fold shrinks a bitmap to length bytes. Every hash that passed before still passes.
func fold(bitmap []byte, length int) []byte {
	folded := make([]byte, length)
	for i, set := range bitmap {
		folded[i&(length-1)] |= set
	}
	return folded
}

// hashFilterCache keeps a run's hash filter between Scan and Delete. Delete may run on another worker
// and never take it, so the oldest entries are evicted.
type hashFilterCache struct {
	mutex   sync.Mutex
	entries []cachedHashFilter
}

type cachedHashFilter struct {
	hashFilter
	run string
}

func cacheKey(run engines.Run) string { return run.RunID + " " + run.TableID }

func (s *hashFilterCache) put(run engines.Run, hashFilter hashFilter) {
	const maxEntries = 4
	s.take(run)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.entries = append(slices.Delete(s.entries, 0, max(0, len(s.entries)-maxEntries+1)), cachedHashFilter{hashFilter, cacheKey(run)})
}

// take removes and returns the run's filter, or the zero filter if it is not cached.
func (s *hashFilterCache) take(run engines.Run) (found hashFilter) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if at := slices.IndexFunc(s.entries, func(kept cachedHashFilter) bool { return kept.run == cacheKey(run) }); at >= 0 {
		found = s.entries[at].hashFilter
		s.entries = slices.Delete(s.entries, at, at+1)
	}
	return found
}
