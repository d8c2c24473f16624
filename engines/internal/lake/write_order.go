package lake

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
)

// Origin is the file in which rows were first committed. The write order of rows is the order of their origins,
// and then of their positions in the origin. Unless the user names order columns, the last row of a key survives.
type Origin struct {
	Written int64 `json:"written"`
	// Name orders the files of one commit. Their order in a manifest cannot be used, because it changes when the
	// manifest is rewritten.
	Name string `json:"name"`
	// Unordered and Earliest are as in File.
	Unordered bool  `json:"unordered,omitempty"`
	Earliest  int64 `json:"earliest,omitempty"`
}

// OriginOf returns the origin of a file's rows. For a file that records an origin for each row, it returns a
// placeholder that is as late as the latest of them.
func OriginOf(file *File) Origin {
	base := storage.Base(file.Path)
	own := Origin{Written: file.Written, Name: base + " " + strings.TrimSuffix(file.Path, base) + file.Listing}
	if file.Unordered {
		own.Unordered, own.Earliest = true, file.Earliest
	}
	switch kind, written := parseRewriteName(base); {
	case kind == "":
		return own
	case kind == kindLegacyRestored:
		// Restored rows lost to other rows of their original file, so the leading space sorts them first.
		return Origin{Written: written, Name: " " + own.Name}
	case kind == kindLegacyKept && !strings.Contains(base, "-"+CompactedTag+"-"):
		return Origin{Written: written, Name: own.Name}
	default:
		return Origin{Written: written, Name: own.Name, Unordered: true, Earliest: math.MinInt64}
	}
}

// CompareOrigins compares two origins by write order. Within one commit an unordered file comes first, because its
// Written is only an upper bound.
func CompareOrigins(a, b Origin) int {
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

// compareNames compares names in natural order, so that part-9 comes before part-10.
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

// InWriteOrder returns a copy of files, sorted by their origins from oldest to newest.
func InWriteOrder(files []*File) []*File {
	origins := make(map[*File]Origin, len(files))
	for _, file := range files {
		origins[file] = OriginOf(file)
	}
	return slices.SortedStableFunc(slices.Values(files), func(a, b *File) int { return CompareOrigins(origins[a], origins[b]) })
}
