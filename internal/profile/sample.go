package profile

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"
)

const (
	maxSampleRows = 32 << 10
	minSampleRows = 512
	// The rows that show how often two unrelated rows agree.
	maxRandomRows = 4 << 10
)

// sample holds the hashes of some rows: those for which a chosen hash starts with as many zero bits as the level.
type sample struct {
	width, limit int
	level        uint
	chosenBy     []uint64
	hashes       []uint64
}

func (s *sample) len() int { return len(s.chosenBy) }

func (s *sample) row(i int32) []uint64 { return s.hashes[int(i)*s.width:][:s.width] }

// scale is about how many of the table's rows each sampled row stands for.
func (s *sample) scale() float64 { return math.Ldexp(1, int(s.level)) }

func (s *sample) add(chosenBy []uint64, columns [][]uint64) {
	for row, hash := range chosenBy {
		if hash == 0 || hash>>(64-s.level) != 0 {
			continue
		}
		s.chosenBy = append(s.chosenBy, hash)
		for _, column := range columns {
			s.hashes = append(s.hashes, column[row])
		}
		for s.len() > s.limit {
			s.halve()
		}
	}
}

func (s *sample) halve() {
	s.level++
	kept := 0
	for i, hash := range s.chosenBy {
		if hash>>(64-s.level) == 0 {
			s.chosenBy[kept] = hash
			copy(s.row(int32(kept)), s.row(int32(i)))
			kept++
		}
	}
	s.chosenBy, s.hashes = s.chosenBy[:kept], s.hashes[:kept*s.width]
}

// sampler keeps a sample for each column that could be part of a key. A random sample would seldom hold both copies of a
// row. One that is chosen by a column's value holds all the copies of every key that includes the column.
type sampler struct {
	mutex    sync.Mutex
	rows     int64
	byColumn map[int]*sample
	random   *sample
	// dice is seeded, so that a table in one file always gets the same profile.
	dice   *rand.Rand
	throws []uint64
}

func newSampler(width int, keyColumns []int, memory int64) *sampler {
	limit := int(min(max(memory/int64(8*(width+1)*(len(keyColumns)+1)), minSampleRows), maxSampleRows))
	s := &sampler{byColumn: map[int]*sample{}, random: &sample{width: width, limit: min(limit, maxRandomRows)}, dice: rand.New(rand.NewPCG(1, 2))}
	for _, column := range keyColumns {
		s.byColumn[column] = &sample{width: width, limit: limit}
	}
	return s
}

// add is safe for concurrent use.
func (s *sampler) add(columns [][]uint64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rows, s.throws = s.rows+int64(len(columns[0])), s.throws[:0]
	for range columns[0] {
		s.throws = append(s.throws, s.dice.Uint64())
	}
	s.random.add(s.throws, columns)
	for column, sample := range s.byColumn {
		sample.add(columns[column], columns)
	}
}

// pair is two rows of a sample, the earlier first.
type pair [2]int32

// repeats finds, among some rows of a sample, each one that agrees with an earlier one in all of the columns. Unless
// nullsMatch, a row with a NULL there agrees with none. It also returns the rows that are in any pair.
func (s *sample) repeats(among []int32, columns []int, nullsMatch bool) (pairs []pair, repeated []int32) {
	type slot struct {
		hash uint64
		// last is the latest such row, plus one.
		last     int32
		isListed bool
	}
	slots := make([]slot, 1<<bits.Len(uint(2*len(among))))
	mask := uint64(len(slots) - 1)
rows:
	for _, row := range among {
		var hash uint64
		for _, column := range columns {
			value := s.row(row)[column]
			if value == 0 && !nullsMatch {
				continue rows
			}
			hash = bits.RotateLeft64((hash^value)*0x9e3779b97f4a7c15, 29)
		}
		at := hash & mask
		for slots[at].last != 0 && slots[at].hash != hash {
			at = (at + 1) & mask
		}
		if found := &slots[at]; found.last != 0 {
			if !found.isListed {
				repeated, found.isListed = append(repeated, found.last-1), true
			}
			pairs, repeated = append(pairs, pair{found.last - 1, row}), append(repeated, row)
		}
		slots[at].hash, slots[at].last = hash, row+1
	}
	return pairs, repeated
}

func (s *sample) allRows() []int32 {
	rows := make([]int32, s.len())
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// agreement returns, for each column, the share of the pairs that agree in it.
func (s *sample) agreement(pairs []pair) []float64 {
	shares := make([]float64, s.width)
	pairs = someOf(pairs)
	for _, each := range pairs {
		for column, value := range s.row(each[0]) {
			if value == s.row(each[1])[column] {
				shares[column] += 1 / float64(len(pairs))
			}
		}
	}
	return shares
}

// someOf returns enough evenly spaced pairs to measure a share.
func someOf(pairs []pair) (some []pair) {
	const enough = 512
	for i := range min(len(pairs), enough) {
		some = append(some, pairs[i*len(pairs)/min(len(pairs), enough)])
	}
	return some
}
