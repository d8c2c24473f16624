package keyscan

import (
	"cmp"
	"context"
	"slices"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/internal/parallel"
)

// WriteOrder holds the origins of all the rows that a scan reads, from oldest to newest. It is empty if the order
// of the files, and of the rows within them, already is the write order.
type WriteOrder []lake.Origin

// ranks returns the index of each of the origins in the order.
func (o WriteOrder) ranks(origins []lake.Origin) []uint32 {
	ranks := make([]uint32, len(origins))
	for i, each := range origins {
		rank, _ := slices.BinarySearchFunc(o, each, lake.CompareOrigins)
		ranks[i] = uint32(rank)
	}
	return ranks
}

// UncertainFrom returns the argument for rank.Ranker.CountUndecided. For each origin, it holds the index of the
// first origin that is not known to have been written before it. For an ordered origin, that is the next index.
func (o WriteOrder) UncertainFrom() []uint32 {
	from := make([]uint32, len(o))
	for rank, each := range o {
		first := rank + 1
		if each.Unordered {
			first, _ = slices.BinarySearchFunc(o[:rank], each.Earliest, func(other lake.Origin, earliest int64) int {
				return cmp.Compare(other.Written, earliest)
			})
		}
		from[rank] = uint32(first)
	}
	return from
}

// ReadWriteOrder reads and sorts the origins of the files' rows, and sets each file's OriginRanks. It returns nil
// if row numbers are enough to order the rows.
func (s *Scanner) ReadWriteOrder(ctx context.Context, files []*FileScan) (WriteOrder, error) {
	// Unordered files do not matter if the rule has order columns, because ties are then counted whether or not
	// their write order is known.
	matters := func(file *FileScan) bool {
		return lake.RecordsOrigins(file.file) || !s.Rule.Layout.Ordered && lake.OriginOf(file.file).Unordered
	}
	if !slices.ContainsFunc(files, matters) {
		return nil, nil
	}
	origins := make([][]lake.Origin, len(files))
	err := parallel.ForIO(ctx, parallel.Indexes(len(files)), func(ctx context.Context, i int) error {
		reader, err := lake.OpenOrigins(ctx, s.Info, files[i].file)
		if err == nil {
			origins[i] = reader.Origins
		}
		return err
	})
	order := WriteOrder(slices.Concat(origins...))
	slices.SortFunc(order, lake.CompareOrigins)
	order = slices.CompactFunc(order, func(a, b lake.Origin) bool { return lake.CompareOrigins(a, b) == 0 })
	for i, file := range files {
		file.OriginRanks = order.ranks(origins[i])
	}
	return order, err
}
