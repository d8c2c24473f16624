package lake

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
)

// origin is a file in which rows were first committed. Rows are ordered by their origins, and
// then by their positions there. Unless the user names order columns, the last row of a key stays.
type origin struct {
	Written int64 `json:"written"`
	// Name orders the files of one commit. Their order in a manifest would not outlast its rewriting.
	Name string `json:"name"`
	// Unordered and Earliest are as in File.
	Unordered bool  `json:"unordered,omitempty"`
	Earliest  int64 `json:"earliest,omitempty"`
}

// originOf is the origin of a file's rows. For a file that records each row's own, it is a stand-in
// that is as late as the latest of them.
func originOf(file *File) origin {
	base := storage.Base(file.Path)
	own := origin{Written: file.Written, Name: base + " " + strings.TrimSuffix(file.Path, base) + file.Listing}
	if file.Unordered {
		own.Unordered, own.Earliest = true, file.Earliest
	}
	switch sort, written := parseRewriteName(base); {
	case sort == "":
		return own
	case sort == restoredByFirstRelease:
		// These rows lost to others of the file that they had been in.
		return origin{Written: written, Name: " " + own.Name}
	case sort == keptByFirstRelease && !strings.Contains(base, "-"+packedTag+"-"):
		return origin{Written: written, Name: own.Name}
	default:
		return origin{Written: written, Name: own.Name, Unordered: true, Earliest: math.MinInt64}
	}
}

// compareOrigins puts an unordered file first, since its Written is only the latest that its rows can be.
func compareOrigins(a, b origin) int {
	switch {
	case a.Written != b.Written:
		return cmp.Compare(a.Written, b.Written)
	case a.Unordered && !b.Unordered:
		return -1
	case b.Unordered && !a.Unordered:
		return 1
	}
	return compareNames(a.Name, b.Name)
}

// compareNames puts part-9 before part-10.
func compareNames(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	digitsOf := func(name string) int { return len(name) - same - len(strings.TrimLeft(name[same:], "0123456789")) }
	inNumber := same > 0 && a[same-1] >= '0' && a[same-1] <= '9'
	if inA, inB := digitsOf(a), digitsOf(b); inA != inB && (inNumber || min(inA, inB) > 0) {
		return cmp.Compare(inA, inB)
	}
	return strings.Compare(a, b)
}

func inWriteOrder(files []*File) []*File {
	origins := make(map[*File]origin, len(files))
	for _, file := range files {
		origins[file] = originOf(file)
	}
	return slices.SortedStableFunc(slices.Values(files), func(a, b *File) int { return compareOrigins(origins[a], origins[b]) })
}

// writeOrder holds the origins of all the rows that a scan reads, in order. It is empty where the
// order of the files, and of the rows within them, is the order of writing.
type writeOrder []origin

// readWriteOrder also sets the files' OriginRanks.
func (s *step) readWriteOrder(ctx context.Context, files []*surveyed) (writeOrder, error) {
	// With order columns, ties are counted whether or not their order of writing is known.
	matters := func(file *surveyed) bool {
		return recordsOrigins(file.file) || !s.rule.layout.Ordered && originOf(file.file).Unordered
	}
	if !slices.ContainsFunc(files, matters) {
		return nil, nil
	}
	origins := make([][]origin, len(files))
	err := eachWaiting(ctx, indexes(len(files)), func(ctx context.Context, i int) error {
		file := files[i].file
		if !recordsOrigins(file) {
			origins[i] = []origin{originOf(file)}
			return nil
		}
		source, err := open(ctx, s.info, file)
		if err != nil {
			return err
		}
		defer source.Close()
		reader, err := readOrigins(ctx, file, source)
		origins[i] = reader.origins
		return err
	})
	order := writeOrder(slices.Concat(origins...))
	slices.SortFunc(order, compareOrigins)
	order = slices.CompactFunc(order, func(a, b origin) bool { return compareOrigins(a, b) == 0 })
	for i, file := range files {
		file.OriginRanks = order.ranks(origins[i])
	}
	return order, err
}

// ranks returns the place of each of the origins.
func (o writeOrder) ranks(origins []origin) []uint32 {
	ranks := make([]uint32, len(origins))
	for i, each := range origins {
		rank, _ := slices.BinarySearchFunc(o, each, compareOrigins)
		ranks[i] = uint32(rank)
	}
	return ranks
}

// uncertainFrom is what rank.Ranker.CountUndecided takes.
func (o writeOrder) uncertainFrom() []uint32 {
	from := make([]uint32, len(o))
	for rank, each := range o {
		first := rank + 1
		if each.Unordered {
			first, _ = slices.BinarySearchFunc(o[:rank], each.Earliest, func(other origin, earliest int64) int {
				return cmp.Compare(other.Written, earliest)
			})
		}
		from[rank] = uint32(first)
	}
	return from
}
