package keyscan

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/internal/parallel"
)

// mostRulers is how many of a key's columns are tested against bounds. Any subset is safe.
const mostRulers = 4

// Overlapping returns the known files whose bounds, in every key column, hold a value of the fresh
// files. It goes by the values and not by the fresh files' own bounds, since one late copy among
// today's keys would stretch those over the whole table.
func (s *Scanner) Overlapping(ctx context.Context, snapshot lake.Snapshot, known, fresh []*FileScan) ([]*FileScan, error) {
	var rulers []*ruler
	var measured []columns.Column
	for _, key := range s.Rule.keyColumns {
		if !key.IsPlain() || key.Kind().IsFloat() || key.Kind() > columns.UUID || len(rulers) == mostRulers {
			continue
		}
		bounds, err := s.boundsOf(ctx, snapshot, known, key.Path)
		if err != nil {
			return nil, err
		}
		if made := newRuler(bounds); len(made.marks) > 0 {
			rulers, measured = append(rulers, made), append(measured, key)
		}
	}
	if len(rulers) == 0 {
		return known, nil
	}

	progress := lake.NewProgressMeter(s.Attempt, "reading new files", CountRows(fresh), "rows")
	measure := func(ctx context.Context, file *FileScan) error {
		source, err := lake.OpenFile(ctx, s.Info, file.file)
		if err != nil {
			return err
		}
		defer source.Close()
		return source.EachInFile(ctx, measured, func(batch columns.Batch) error {
			for i, ruler := range rulers {
				ruler.measure(batch.Vectors[i])
			}
			progress.Add(int64(batch.Rows))
			return nil
		})
	}
	if err := parallel.OnCores(ctx, fresh, measure); err != nil {
		return nil, err
	}

	apart := make([]bool, len(known))
	for _, ruler := range rulers {
		ruler.ruleOut(apart, s.Rule.NullsDistinct)
	}
	var overlapping []*FileScan
	for i, file := range known {
		if !apart[i] {
			overlapping = append(overlapping, file)
		}
	}
	return overlapping, nil
}

// ruler notes where a column's fresh values fall among the known files' bounds.
type ruler struct {
	bounds []columns.Bounds
	// marks are all the bounds, in order. Place 2i+1 is marks[i], and 2i is the gap below it.
	marks   []columns.Value
	hit     []atomic.Bool
	hitNull atomic.Bool
}

func newRuler(bounds []columns.Bounds) *ruler {
	made := &ruler{bounds: bounds}
	for _, file := range bounds {
		for _, limit := range []*columns.Value{file.Min, file.Max} {
			if limit != nil {
				made.marks = append(made.marks, *limit)
			}
		}
	}
	slices.SortFunc(made.marks, columns.Value.Compare)
	made.marks = slices.CompactFunc(made.marks, func(a, b columns.Value) bool { return a.Compare(b) == 0 })
	made.hit = make([]atomic.Bool, 2*len(made.marks)+1)
	return made
}

func (r *ruler) place(value columns.Value) int {
	at, exact := slices.BinarySearchFunc(r.marks, value, columns.Value.Compare)
	if exact {
		return 2*at + 1
	}
	return 2 * at
}

func (r *ruler) measure(values *columns.Vector) {
	for row := range values.Len() {
		hit := &r.hitNull
		if !values.IsNull(row) {
			hit = &r.hit[r.place(values.Value(row))]
		}
		if !hit.Load() {
			hit.Store(true)
		}
	}
}

// ruleOut marks the known files that can hold none of the values measured.
func (r *ruler) ruleOut(apart []bool, nullsDistinct bool) {
	hitsBelow := make([]int, len(r.hit)+1)
	for place := range r.hit {
		if hitsBelow[place+1] = hitsBelow[place]; r.hit[place].Load() {
			hitsBelow[place+1]++
		}
	}
	for i, bounds := range r.bounds {
		from, to := 0, len(r.hit)
		if bounds.Min != nil {
			from = r.place(*bounds.Min)
		}
		if bounds.Max != nil {
			to = r.place(*bounds.Max) + 1
		}
		sharesValue := !bounds.AllNull && (to <= from || hitsBelow[to] > hitsBelow[from])
		sharesNull := !bounds.NoNulls && !nullsDistinct && r.hitNull.Load()
		apart[i] = apart[i] || !sharesValue && !sharesNull
	}
}
