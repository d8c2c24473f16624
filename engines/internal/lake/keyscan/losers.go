package keyscan

import (
	"iter"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/onerow/onerow/engines/internal/rank"
)

// Both DenseSet and SparseSet hold the row number of each loser. For a loser with a missing key they also hold
// that number plus the total number of rows, so that such losers can be counted for each file.

// DenseSet is a lock-free set of losers that takes two bits for every scanned row.
type DenseSet struct {
	rows  int64
	words []atomic.Uint64
}

// NewDenseSet returns an empty set for a scan of this many rows.
func NewDenseSet(rows int64) DenseSet { return DenseSet{rows, make([]atomic.Uint64, rows/32+1)} }

// Add adds the members that are to be removed. It is safe for concurrent use.
func (s DenseSet) Add(members []rank.Member) {
	for _, member := range members {
		if !member.Role.IsRemoved() {
			continue
		}
		number := member.Row.Number()
		s.words[number/64].Or(1 << (number % 64))
		if member.Row&rank.MissingKey != 0 {
			number += s.rows
			s.words[number/64].Or(1 << (number % 64))
		}
	}
}

// Has reports whether the row with this number is in the set.
func (s DenseSet) Has(row int64) bool { return s.words[row/64].Load()>>(row%64)&1 == 1 }

// All yields the set's members in ascending order.
func (s DenseSet) All(yield func(int64) bool) {
	for at := range s.words {
		for word := s.words[at].Load(); word != 0; word &= word - 1 {
			if !yield(int64(64*at + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// SparseSet is a compressed set of losers. It suits one shuffle partition of a large table, whose losers are a
// small fraction of the table's rows.
type SparseSet struct {
	Rows    int64
	mu      sync.Mutex
	numbers roaring64.Bitmap
}

// Add adds the members that are to be removed. It is safe for concurrent use.
func (s *SparseSet) Add(members []rank.Member) {
	numbers := make([]uint64, 0, len(members))
	for _, member := range members {
		if !member.Role.IsRemoved() {
			continue
		}
		numbers = append(numbers, uint64(member.Row.Number()))
		if member.Row&rank.MissingKey != 0 {
			numbers = append(numbers, uint64(member.Row.Number()+s.Rows))
		}
	}
	slices.Sort(numbers)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.numbers.AddMany(numbers)
}

// All yields the set's members in ascending order.
func (s *SparseSet) All(yield func(int64) bool) {
	for numbers := s.numbers.Iterator(); numbers.HasNext(); {
		if !yield(int64(numbers.Next())) {
			return
		}
	}
}

// AssignLosers sets each file's Losers from the members of a set, which must be in ascending order. The files must
// have been numbered together by NumberRows.
func AssignLosers(files []*FileScan, rows int64, members iter.Seq[int64]) {
	var file *FileScan
	positions := make([]uint32, 0, 4096)
	flush := func() {
		if len(positions) > 0 {
			file.Losers.Positions.AddMany(positions)
			positions = positions[:0]
		}
	}
	for member := range members {
		if member >= rows {
			FileAt(files, member-rows).Losers.NullKeys++
			continue
		}
		if file == nil || member >= file.FirstRow+file.TotalRows {
			flush()
			file = FileAt(files, member)
			file.Losers.Positions = roaring.New()
		}
		positions = append(positions, uint32(member-file.FirstRow))
		if len(positions) == cap(positions) {
			flush()
		}
	}
	flush()
}
