package profile

import (
	"math"
	"slices"

	"github.com/onerow/onerow/engines/datatype"
)

// Agreement in a column is weighed in bits: the rarer it is between unrelated rows, the more it says.
const (
	maxBits = 8
	// Two versions of one thing often differ in a time, so a time counts for less.
	maxTimeBits = 4
	// minBits is the least that a pair must agree in, and minTotalBits all pairs together, to be more than luck.
	minBits, minTotalBits = 5, 20
	minPurity             = 0.9

	// A change log can have ten versions of each key. No other table is taken to be mostly duplicates, unless they are
	// exact copies.
	maxRepeatShare, maxRepeatShareOfSeveral, usualRepeatShare = 0.9, 0.8, 0.6
)

// evidence says whether the rows that repeat a key look like copies or versions of one thing.
type evidence struct {
	// agreement has, for each column, the share of the pairs that agree in it.
	agreement []float64
	// likeness is how much of the other columns' weight agrees in the average pair, and purity the share of the pairs that
	// look like copies.
	likeness, purity float64
	areCopies        bool
}

// weights returns the bits that agreement in each other column is worth. A column that follows from a part of the key,
// as a month from a date, is worth none.
func (s *search) weights(c *candidate) []float64 {
	chances := make([]float64, len(s.columns))
	for i, column := range s.columns {
		chances[i] = column.chance
	}
	for i := 0; len(c.key) > 1 && len(c.key) <= maxKeyLength && i < len(c.key); i++ {
		others := slices.DeleteFunc(someOf(s.subset(c.sample, slices.Delete(slices.Clone(c.key), i, i+1)...).pairs), func(each pair) bool {
			return c.sample.row(each[0])[c.key[i]] == c.sample.row(each[1])[c.key[i]]
		})
		for column, share := range c.sample.agreement(others) {
			chances[column] = max(chances[column], share)
		}
	}
	weights := make([]float64, len(s.columns))
	for i, column := range s.columns {
		switch {
		case slices.Contains(c.key, i) || column.isSurrogate() || column.role.isMark():
		case column.Kind.IsTime():
			weights[i] = min(-math.Log2(min(chances[i], 1)), maxTimeBits)
		default:
			weights[i] = min(-math.Log2(min(chances[i], 1)), maxBits)
		}
	}
	return weights
}

// minLikeness is how alike two rows with this key must be. If each row has an id of its own, rows that share another
// column are more likely related than the same.
func (s *search) minLikeness(c *candidate) float64 {
	switch {
	case len(c.key) == 1 && s.columns[c.key[0]].role == natural && c.repeatShare() < 0.3:
		return 0.25
	case slices.ContainsFunc(s.columns, column.isSurrogate):
		return 0.7
	case !slices.ContainsFunc(c.key, func(i int) bool { return !s.columns[i].role.isID() }):
		return 0.4
	}
	return 0.6
}

func (s *search) weigh(c *candidate) (e evidence) {
	pairs := someOf(c.pairs)
	if len(pairs) == 0 {
		return e
	}
	weights, needed := s.weights(c), s.minLikeness(c)
	var possible, total float64
	for _, weight := range weights {
		possible += weight
	}
	copies := 0
	for _, each := range pairs {
		agreed := s.agreedBits(c.sample.row(each[0]), c.sample.row(each[1]), weights)
		e.likeness += agreed / max(possible, 1) / float64(len(pairs))
		if agreed >= max(needed*possible, minBits) {
			copies, total = copies+1, total+agreed
		}
	}
	e.agreement, e.purity = c.sample.agreement(pairs), float64(copies)/float64(len(pairs))
	isHistory := slices.ContainsFunc(s.differing(e), func(i int) bool { return s.columns[i].role == validity })
	switch {
	case c.isDeclared, !isHistory && s.looksLikeVersions(c, e):
		e.areCopies, e.purity = true, 1
	case possible >= minBits:
		e.areCopies = !isHistory && e.purity >= minPurity && total >= minTotalBits && (c.repeatShare() <= usualRepeatShare || e.likeness > 0.98)
	}
	return e
}

func (s *search) agreedBits(a, b []uint64, weights []float64) (agreed float64) {
	for i, weight := range weights {
		if a[i] == b[i] {
			agreed += weight
		}
	}
	return agreed
}

// differing lists the columns in which a good part of the pairs differ.
func (s *search) differing(e evidence) (columns []int) {
	for i, share := range e.agreement {
		if share < 0.8 {
			columns = append(columns, i)
		}
	}
	return columns
}

// looksLikeVersions trusts the names where the values cannot tell, as when every other column has been updated: the
// table's own id repeats, with a mark that tells the versions apart or with nothing that differs.
func (s *search) looksLikeVersions(c *candidate, e evidence) bool {
	if len(c.key) > 1 || s.columns[c.key[0]].role != ownID || slices.ContainsFunc(s.columns, func(other column) bool { return other.role == ownID && other.isUnique }) {
		return false
	}
	differing := s.differing(e)
	return len(differing) == 0 || slices.ContainsFunc(differing, func(i int) bool { return s.columns[i].role.isMark() })
}

// exceedsChance reports whether whole rows repeat far more often than their columns would by themselves. A column that
// mostly follows from the first is not taken to be independent of it.
func (s *search) exceedsChance(whole *candidate, first int) bool {
	const timesChance = 5
	if len(whole.key) > 1 && !slices.ContainsFunc(whole.key, func(i int) bool { return s.columns[i].role != reference }) && len(whole.except) == 0 {
		return whole.repeatShare() <= usualRepeatShare // A link table says nothing twice.
	}
	groups := map[uint64]float64{}
	var expected float64
	for _, value := range whole.sample.chosenBy {
		expected += groups[value]
		groups[value]++
	}
	given := whole.sample.agreement(s.subset(whole.sample, first).pairs)
	for _, i := range whole.key {
		if given[i] < 0.5 {
			given[i] = s.columns[i].chance
		}
		expected *= given[i]
	}
	return float64(len(whole.pairs)) >= timesChance*expected+2
}

// score ranks the candidates of one table. Exact copies repeat every unique column alike, so it is mostly names and shapes
// that decide.
func (s *search) score(c *candidate) float64 {
	if c.isDeclared {
		return math.MaxFloat64
	}
	score := 40 * c.repeatShare()
	if len(c.pairs) > 0 && c.purity < 1 {
		score -= 10 + 100*(1-c.purity)
	}
	if c.isWholeRow {
		return score + 12
	}
	for _, i := range c.key {
		score += (s.columns[i].keyLikeness() - 0.1*float64(i)) / float64(len(c.key))
	}
	if len(c.key) == 1 {
		return score
	}
	// The columns of a designed key have nearly all of their combinations, as sensors and hours do.
	spare := math.Log2(s.combinations(c.key) / (float64(s.rows) * (1 - c.repeatShare())))
	if spare < 1.5 && !slices.ContainsFunc(c.key, func(i int) bool { return s.columns[i].distinct > 0.9*float64(s.rows)*(1-c.repeatShare()) }) {
		score += 13
	}
	return score - 4*float64(len(c.key)-1) - 0.3*spare
}

func (c column) keyLikeness() float64 {
	switch {
	case c.role == ownID:
		return 32
	case c.role.isID() || c.Kind == datatype.UUID:
		return 20
	case c.Kind == datatype.Text:
		return 5
	}
	return 8
}
