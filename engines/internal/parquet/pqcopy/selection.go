package pqcopy

import (
	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// selection is the rows to take from one row group. Its rows are numbered from the group's first.
type selection struct {
	pqfile.RowGroup
	// positions holds the selected rows of the whole file.
	positions *roaring.Bitmap
	count     int64
	// wanted is a bitmap of the selected rows. It is nil if all rows are selected.
	wanted []uint64
	last   int64
}

func newSelection(positions *roaring.Bitmap, group pqfile.RowGroup) *selection {
	selected := &selection{RowGroup: group, positions: positions, last: group.Rows - 1}
	if selected.count = selected.countIn(0, group.Rows); selected.count == group.Rows || selected.count == 0 {
		return selected
	}
	selected.wanted = make([]uint64, group.Rows/64+1)
	next := positions.Iterator()
	next.AdvanceIfNeeded(uint32(group.First))
	for range selected.count {
		selected.last = int64(next.Next()) - group.First
		selected.wanted[selected.last/64] |= 1 << (selected.last % 64)
	}
	return selected
}

func (s *selection) has(row int64) bool {
	return row >= 0 && row <= s.last && (s.wanted == nil || s.wanted[row>>6]&(1<<(row&63)) != 0)
}

func (s *selection) countIn(first, rows int64) int64 {
	return int64(s.positions.CardinalityInRange(uint64(s.First+first), uint64(s.First+min(first+rows, s.Rows))))
}

// inverse selects the group's other rows.
func (s *selection) inverse() *selection {
	return newSelection(roaring.Flip(s.positions, uint64(s.First), uint64(s.First+s.Rows)), s.RowGroup)
}
