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

// A set of losers holds each one's number. For a loser with a missing key it also holds
// that number plus the number of rows, so that those can be counted for each file.

// denseSet takes two bits for every row, and no lock.
type denseSet struct {
	rows  int64
	words []atomic.Uint64
}

func NewDenseSet(rows int64) denseSet { return denseSet{rows, make([]atomic.Uint64, rows/32+1)} }

func (s denseSet) Add(losers []rank.Row) {
	for _, loser := range losers {
		number := loser.Number()
		s.words[number/64].Or(1 << (number % 64))
		if loser&rank.MissingKey != 0 {
			number += s.rows
			s.words[number/64].Or(1 << (number % 64))
		}
	}
}

func (s denseSet) All(yield func(int64) bool) {
	for at := range s.words {
		for word := s.words[at].Load(); word != 0; word &= word - 1 {
			if !yield(int64(64*at + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// SparseSet is for one share of a large table, whose losers are few among all its rows.
type SparseSet struct {
	Rows    int64
	mu      sync.Mutex
	numbers roaring64.Bitmap
}

func (s *SparseSet) Add(losers []rank.Row) {
	numbers := make([]uint64, 0, len(losers))
	for _, loser := range losers {
		if numbers = append(numbers, uint64(loser.Number())); loser&rank.MissingKey != 0 {
			numbers = append(numbers, uint64(loser.Number()+s.Rows))
		}
	}
	slices.Sort(numbers)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.numbers.AddMany(numbers)
}

func (s *SparseSet) All(yield func(int64) bool) {
	for numbers := s.numbers.Iterator(); numbers.HasNext(); {
		if !yield(int64(numbers.Next())) {
			return
		}
	}
}

// AssignLosers hands a set's members, which come in order, to the files that were numbered together.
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
		if file == nil || member >= file.First+file.Span {
			flush()
			file = FileAt(files, member)
			file.Losers.Positions = roaring.New()
		}
		if positions = append(positions, uint32(member-file.First)); len(positions) == cap(positions) {
			flush()
		}
	}
	flush()
}
