package profile

import (
	"slices"

	"github.com/onerow/onerow/engines/datatype"
)

// maxKeyColumns is how many columns are tried in combinations.
const maxKeyColumns = 16

// column is what is known of one column.
type column struct {
	datatype.Column
	role role
	// chance is how often two unrelated rows agree in it.
	chance, distinct, nullShare float64
	// isUnique means that its sample has no repeat and no NULL.
	isUnique bool
}

// mayBeKey leaves out measures, whose repeats are chance, and what describes the load and not the row.
func (c column) mayBeKey() bool {
	switch c.Kind {
	case datatype.Integer, datatype.Text, datatype.UUID, datatype.Date, datatype.Timestamp, datatype.TimestampTZ:
		return !c.role.isMark()
	}
	return c.role.isID() && !c.NoEquality
}

// isSurrogate reports whether the column just numbers the rows, so that even two copies differ in it.
func (c column) isSurrogate() bool {
	return c.isUnique && (c.role == ownID || c.role == reference || c.Kind == datatype.UUID)
}

// keyColumnsOf prefers the declared key and ids, and then the first columns.
func keyColumnsOf(columns []column, declared []int) []int {
	var all []int
	for i, each := range columns {
		if each.mayBeKey() && !slices.Contains(declared, i) {
			all = append(all, i)
		}
	}
	rank := func(i int) int {
		if columns[i].role.isID() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(all, func(a, b int) int { return rank(a) - rank(b) })
	all = slices.Concat(declared, all)
	return all[:min(len(all), maxKeyColumns)]
}

func (s *sampler) measure(columns []column) {
	rows := float64(s.random.len())
	for i := range columns {
		counts, matches := map[uint64]float64{}, 0.0
		for _, row := range s.random.allRows() {
			value := s.random.row(row)[i]
			matches += counts[value]
			counts[value]++
		}
		each := &columns[i]
		each.chance, each.distinct, each.nullShare = max(2*matches/max(rows*(rows-1), 1), 1/float64(s.rows)), float64(len(counts)), counts[0]/rows
		if own := s.byColumn[i]; own != nil {
			pairs, _ := own.repeats(own.allRows(), []int{i}, false)
			each.distinct = max(each.distinct, min(float64(own.len()-len(pairs))*own.scale(), float64(s.rows)))
			each.isUnique = len(pairs) == 0 && own.len() > 0 && each.nullShare == 0
		}
	}
}
