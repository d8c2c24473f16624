package lake

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
)

// Origin is a file in which rows were first committed. Rows are ordered by their origins, and
// then by their positions there. Unless the user names order columns, the last row of a key stays.
type Origin struct {
	Written int64 `json:"written"`
	// Name orders the files of one commit. Their order in a manifest would not outlast its rewriting.
	Name string `json:"name"`
	// Unordered and Earliest are as in File.
	Unordered bool  `json:"unordered,omitempty"`
	Earliest  int64 `json:"earliest,omitempty"`
}

// OriginOf is the origin of a file's rows. For a file that records each row's own, it is a stand-in
// that is as late as the latest of them.
func OriginOf(file *File) Origin {
	base := storage.Base(file.Path)
	own := Origin{Written: file.Written, Name: base + " " + strings.TrimSuffix(file.Path, base) + file.Listing}
	if file.Unordered {
		own.Unordered, own.Earliest = true, file.Earliest
	}
	switch sort, written := parseRewriteName(base); {
	case sort == "":
		return own
	case sort == restoredByFirstRelease:
		// These rows lost to others of the file that they had been in.
		return Origin{Written: written, Name: " " + own.Name}
	case sort == keptByFirstRelease && !strings.Contains(base, "-"+PackedTag+"-"):
		return Origin{Written: written, Name: own.Name}
	default:
		return Origin{Written: written, Name: own.Name, Unordered: true, Earliest: math.MinInt64}
	}
}

// CompareOrigins puts an unordered file first, since its Written is only the latest that its rows can be.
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

func InWriteOrder(files []*File) []*File {
	origins := make(map[*File]Origin, len(files))
	for _, file := range files {
		origins[file] = OriginOf(file)
	}
	return slices.SortedStableFunc(slices.Values(files), func(a, b *File) int { return CompareOrigins(origins[a], origins[b]) })
}
