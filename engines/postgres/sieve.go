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
	// sieveBits is how many of a hash's low bits the largest sieve tells apart. That one takes 8 MB.
	sieveBits = 26
	// integerModulus is a prime, which spreads out integers that differ only in their high bits.
	integerModulus = 1_000_000_007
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

// isOneInteger tells the commonest key, whose hash is simple enough for both sides to compute.
func isOneInteger(keys []expression) bool {
	return len(keys) == 1 && keys[0].kind == datatype.Integer
}

func (p *plan) hashSignature() string {
	return fmt.Sprint(hashSQL(p.keys), each(p.keys, func(key expression) uint32 { return key.base }))
}

// candidates returns the FROM and WHERE of the rows that pass the filter and the sieve.
func (p *plan) candidates(ctx context.Context, sieve sieve) (from string, args []any) {
	args = append(slices.Clone(p.filterArgs), sieve.bits)
	// Without the subquery, the planner would copy the sieve's megabytes for each partition.
	conditions := append(slices.Clone(p.filter), fmt.Sprintf("get_bit((SELECT $%d::bytea), %s & %d) = 1",
		len(args), hashSQL(p.keys), uint64(len(sieve.bits)*8-1)&faults.HashMask(ctx)))
	if p.rule.NullsDistinct {
		conditions = append(conditions, "NOT "+p.hasNullKey())
	}
	return p.table.root().SQL + whereClause(conditions), inBinary(args...)
}

// sieveLength is the number of bytes that lets few other keys through. The server looks into the
// sieve for every row, so past the size of a processor's cache a coarser one is faster.
func sieveLength(keys int64) int {
	const fine, coarse, cached = 256, 32, 1 << 21
	wanted := max(coarse*keys, min(fine*keys, cached), 8)
	return 1 << min(bits.Len64(uint64(wanted-1)), sieveBits) / 8
}

// fold makes a shorter sieve that passes all that this one does.
func fold(bitmap []byte, length int) []byte {
	folded := make([]byte, length)
	for i, set := range bitmap {
		folded[i&(length-1)] |= set
	}
	return folded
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

func runOf(run engines.Run) string { return run.RunID + " " + run.TableID }

func (s *sieveShelf) put(run engines.Run, sieve sieve) {
	const mostKept = 4
	s.take(run)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.kept = append(slices.Delete(s.kept, 0, max(0, len(s.kept)-mostKept+1)), shelvedSieve{sieve, runOf(run)})
}

// take returns the zero sieve if the run has none here.
func (s *sieveShelf) take(run engines.Run) (found sieve) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if at := slices.IndexFunc(s.kept, func(kept shelvedSieve) bool { return kept.run == runOf(run) }); at >= 0 {
		found = s.kept[at].sieve
		s.kept = slices.Delete(s.kept, at, at+1)
	}
	return found
}
