package keyscan

import (
	"cmp"
	"context"
	"slices"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/internal/parallel"
)

// WriteOrder holds the origins of all the rows that a scan reads, in order. It is empty where the
// order of the files, and of the rows within them, is the order of writing.
type WriteOrder []lake.Origin

// ranks returns the place of each of the origins.
func (o WriteOrder) ranks(origins []lake.Origin) []uint32 {
	ranks := make([]uint32, len(origins))
	for i, each := range origins {
		rank, _ := slices.BinarySearchFunc(o, each, lake.CompareOrigins)
		ranks[i] = uint32(rank)
	}
	return ranks
}

// UncertainFrom is what rank.Ranker.CountUndecided takes.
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

// ReadWriteOrder also sets the files' OriginRanks.
func (s *Scanner) ReadWriteOrder(ctx context.Context, files []*FileScan) (WriteOrder, error) {
	// With order columns, ties are counted whether or not their order of writing is known.
	matters := func(file *FileScan) bool {
		return lake.RecordsOrigins(file.file) || !s.Rule.Layout.Ordered && lake.OriginOf(file.file).Unordered
	}
	if !slices.ContainsFunc(files, matters) {
		return nil, nil
	}
	origins := make([][]lake.Origin, len(files))
	err := parallel.ForIO(ctx, parallel.Indexes(len(files)), func(ctx context.Context, i int) error {
		file := files[i].file
		if !lake.RecordsOrigins(file) {
			origins[i] = []lake.Origin{lake.OriginOf(file)}
			return nil
		}
		source, err := lake.OpenFile(ctx, s.Info, file)
		if err != nil {
			return err
		}
		defer source.Close()
		reader, err := lake.ReadOrigins(ctx, file, source)
		origins[i] = reader.Origins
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
