package profile

import (
	"cmp"
	"maps"
	"slices"
)

const (
	maxKeyLength = 3
	// A column with more NULLs than this identifies too few rows.
	maxNullShare = 0.3
)

// search tries the combinations of one table's columns as keys.
type search struct {
	*sampler
	columns  []column
	declared []int
	found    []*candidate
	// subsets caches the repeats of the keys that longer ones are made from.
	subsets map[subsetID]*subset
}

// candidate is a set of columns that is nearly unique.
type candidate struct {
	// key is in the order of the table. For the whole row, it has all columns but those in except.
	key, except []int
	isWholeRow  bool
	isDeclared  bool
	sample      *sample
	pairs       []pair
	evidence
}

type subsetID struct {
	sample *sample
	key    [maxKeyLength - 1]int
}

type subset struct {
	pairs    []pair
	repeated []int32
}

// subset returns the repeats of one or two columns in a sample.
func (s *search) subset(in *sample, key ...int) *subset {
	id := subsetID{in, [2]int{slices.Min(key), slices.Max(key)}}
	if s.subsets[id] == nil {
		found := new(subset)
		found.pairs, found.repeated = in.repeats(in.allRows(), key, false)
		s.subsets[id] = found
	}
	return s.subsets[id]
}

func (s *search) run() {
	// A key is looked for in the sample of its column with the most values, which is the fairest of them.
	usable := slices.DeleteFunc(slices.Sorted(maps.Keys(s.byColumn)), func(i int) bool {
		return s.columns[i].nullShare > maxNullShare || s.columns[i].distinct < 2
	})
	slices.SortStableFunc(usable, func(a, b int) int { return cmp.Compare(s.columns[b].distinct, s.columns[a].distinct) })
	for length := 1; length <= maxKeyLength; length++ {
		for at, first := range usable {
			s.extend([]int{first}, usable[at+1:], length)
			clear(s.subsets)
		}
	}
	if len(s.declared) > 0 {
		first := slices.MaxFunc(s.declared, func(a, b int) int { return cmp.Compare(s.columns[a].distinct, s.columns[b].distinct) })
		declared := &candidate{key: s.declared, isDeclared: true, sample: s.byColumn[first]}
		declared.pairs, _ = declared.sample.repeats(declared.sample.allRows(), declared.key, false)
		declared.evidence = s.weigh(declared)
		s.found = append(slices.DeleteFunc(s.found, func(other *candidate) bool { return slices.Equal(other.key, slices.Sorted(slices.Values(s.declared))) }), declared)
	}
	s.tryWholeRow(usable)
}

// extend tries each key of the given length that starts with these columns.
func (s *search) extend(key, others []int, length int) {
	if slices.ContainsFunc(s.found, func(shorter *candidate) bool { return shorter.needsNoMoreColumns() && containsAll(key, shorter.key) }) {
		return
	}
	if len(key) < length {
		for at, next := range others {
			s.extend(append(slices.Clip(key), next), others[at+1:], length)
		}
		return
	}
	in := s.byColumn[key[0]]
	if s.combinations(key) < float64(s.rows)*(1-maxRepeatShare) || in.len() == 0 {
		return
	}
	tried := &candidate{key: slices.Sorted(slices.Values(key)), sample: in}
	if len(key) < maxKeyLength {
		tried.pairs = s.subset(in, key...).pairs
	} else {
		tried.pairs, _ = in.repeats(s.subset(in, key[:2]...).repeated, key, false)
	}
	if tried.repeatShare() > maxRepeatShare || len(key) > 1 && tried.repeatShare() > maxRepeatShareOfSeveral {
		return
	}
	if tried.evidence = s.weigh(tried); tried.areCopies || len(tried.pairs) == 0 {
		s.found = append(s.found, tried)
	}
}

// combinations is how many values the columns could have together.
func (s *search) combinations(key []int) float64 {
	product := 1.0
	for _, column := range key {
		product *= s.columns[column].distinct
	}
	return product
}

// tryWholeRow tries all columns but those that a load fills in.
func (s *search) tryWholeRow(usable []int) {
	whole := &candidate{isWholeRow: true}
	for i, column := range s.columns {
		if column.isSurrogate() || column.role.isMark() {
			whole.except = append(whole.except, i)
		} else {
			whole.key = append(whole.key, i)
		}
	}
	at := slices.IndexFunc(usable, func(i int) bool { return slices.Contains(whole.key, i) })
	if at < 0 {
		return
	}
	whole.sample = s.byColumn[usable[at]]
	whole.pairs, _ = whole.sample.repeats(whole.sample.allRows(), whole.key, true)
	whole.agreement, whole.purity = whole.sample.agreement(whole.pairs), 1
	whole.except = slices.DeleteFunc(whole.except, func(i int) bool { return whole.agreement[i] > 0.999 })
	hasSameCopies := slices.ContainsFunc(s.found, func(other *candidate) bool { return other.areCopies && len(other.pairs) > 0 && other.likeness > 0.999 })
	if whole.areCopies = len(whole.pairs) > 0 && (hasSameCopies || s.exceedsChance(whole, usable[at])); whole.areCopies {
		s.found = append(s.found, whole)
	}
}

func (c *candidate) repeatShare() float64 {
	return float64(len(c.pairs)) / float64(max(c.sample.len(), 1))
}

func (c *candidate) needsNoMoreColumns() bool {
	return len(c.pairs) == 0 || c.areCopies && c.purity == 1
}

func containsAll(all, some []int) bool {
	return !slices.ContainsFunc(some, func(column int) bool { return !slices.Contains(all, column) })
}
