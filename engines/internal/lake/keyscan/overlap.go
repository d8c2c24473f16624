package keyscan

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/internal/parallel"
)

// maxIndexedColumns is how many of the key's columns are tested against bounds. Testing any subset is safe.
const maxIndexedColumns = 4

// Overlapping returns the clean files that may share a key with the new files: those whose bounds contain a value
// from the new files in every key column. It uses the new files' values and not their bounds, because one late
// duplicate among today's keys would stretch those bounds over the whole table.
func (s *Scanner) Overlapping(ctx context.Context, snapshot lake.Snapshot, clean, newFiles []*FileScan) ([]*FileScan, error) {
	var indexes []*boundsIndex
	var indexed []columns.Column
	for _, key := range s.Rule.keyColumns {
		if !key.IsPlain() || key.Kind().IsFloat() || key.Kind() > columns.UUID || len(indexes) == maxIndexedColumns {
			continue
		}
		bounds, err := s.boundsOf(ctx, snapshot, clean, key.Path)
		if err != nil {
			return nil, err
		}
		if index := newBoundsIndex(bounds); len(index.endpoints) > 0 {
			indexes, indexed = append(indexes, index), append(indexed, key)
		}
	}
	if len(indexes) == 0 {
		return clean, nil
	}

	progress := lake.NewProgressMeter(s.Attempt, "reading new files", CountRows(newFiles), "rows")
	measure := func(ctx context.Context, file *FileScan) error {
		source, err := lake.OpenFile(ctx, s.Info, file.file)
		if err != nil {
			return err
		}
		defer source.Close()
		return source.EachInFile(ctx, indexed, func(batch columns.Batch) error {
			for i, index := range indexes {
				index.addValues(batch.Vectors[i])
			}
			progress.Add(int64(batch.Rows))
			return nil
		})
	}
	if err := parallel.OnCores(ctx, newFiles, measure); err != nil {
		return nil, err
	}

	disjoint := make([]bool, len(clean))
	for _, index := range indexes {
		index.markDisjoint(disjoint, s.Rule.NullsDistinct)
	}
	var overlapping []*FileScan
	for i, file := range clean {
		if !disjoint[i] {
			overlapping = append(overlapping, file)
		}
	}
	return overlapping, nil
}

// boundsIndex records which of the ranges between the clean files' bounds contain a value from the new files, for
// one column.
type boundsIndex struct {
	bounds []columns.Bounds
	// endpoints holds all the lower and upper bounds, sorted. Slot 2i+1 of hit stands for endpoints[i], and slot
	// 2i for the gap below it.
	endpoints []columns.Value
	hit       []atomic.Bool
	hitNull   atomic.Bool
}

func newBoundsIndex(bounds []columns.Bounds) *boundsIndex {
	index := &boundsIndex{bounds: bounds}
	for _, file := range bounds {
		for _, limit := range []*columns.Value{file.Min, file.Max} {
			if limit != nil {
				index.endpoints = append(index.endpoints, *limit)
			}
		}
	}
	slices.SortFunc(index.endpoints, columns.Value.Compare)
	index.endpoints = slices.CompactFunc(index.endpoints, func(a, b columns.Value) bool { return a.Compare(b) == 0 })
	index.hit = make([]atomic.Bool, 2*len(index.endpoints)+1)
	return index
}

func (r *boundsIndex) slotOf(value columns.Value) int {
	at, exact := slices.BinarySearchFunc(r.endpoints, value, columns.Value.Compare)
	if exact {
		return 2*at + 1
	}
	return 2 * at
}

func (r *boundsIndex) addValues(values *columns.Vector) {
	for row := range values.Len() {
		hit := &r.hitNull
		if !values.IsNull(row) {
			hit = &r.hit[r.slotOf(values.Value(row))]
		}
		if !hit.Load() {
			hit.Store(true)
		}
	}
}

// markDisjoint marks the clean files that cannot contain any of the values that were added.
func (r *boundsIndex) markDisjoint(disjoint []bool, nullsDistinct bool) {
	hitsBelow := make([]int, len(r.hit)+1)
	for slot := range r.hit {
		hitsBelow[slot+1] = hitsBelow[slot]
		if r.hit[slot].Load() {
			hitsBelow[slot+1]++
		}
	}
	for i, bounds := range r.bounds {
		from, to := 0, len(r.hit)
		if bounds.Min != nil {
			from = r.slotOf(*bounds.Min)
		}
		if bounds.Max != nil {
			to = r.slotOf(*bounds.Max) + 1
		}
		sharesValue := !bounds.AllNull && (to <= from || hitsBelow[to] > hitsBelow[from])
		sharesNull := !bounds.NoNulls && !nullsDistinct && r.hitNull.Load()
		disjoint[i] = disjoint[i] || !sharesValue && !sharesNull
	}
}
