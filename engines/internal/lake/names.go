package lake

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
)

// runPrefix starts the name of every file that a run writes into the table, so that one
// listing finds whatever it left.
func runPrefix(runID string) string { return "onerow-" + runID + "-" }

// attemptPrefix is new each time: no attempt overwrites a file that another may have committed.
func attemptPrefix(runID string) string { return runPrefix(runID) + newToken() + "-" }

func newToken() string { return strings.ToLower(rand.Text()[:10]) }

// copyName names a file made of another's rows. The name holds their place in the order of
// writing, or else rewriting a file would make its rows the newest.
func copyName(prefix string, number int, source *File, restored bool) string {
	sort := "kept"
	if restored {
		sort = "restored"
	}
	written, _ := placeOf(source)
	return fmt.Sprintf("%s%d-%s-%d.parquet", prefix, number, sort, written)
}

var copyNamePattern = regexp.MustCompile(`^onerow-.*-(kept|restored)-(-?\d+)\.parquet$`)

// placeOf is a file's place in the order of writing. Rows that an undo put back come before
// those of the file that they had been in.
func placeOf(file *File) (written int64, within int) {
	if match := copyNamePattern.FindStringSubmatch(storage.Base(file.Path)); match != nil {
		if written, err := strconv.ParseInt(match[2], 10, 64); err == nil && match[1] == "restored" {
			return written, -1
		} else if err == nil {
			return written, 0
		}
	}
	return file.Written, 0
}

func inWriteOrder(files []*File) []*File {
	type placed struct {
		file    *File
		written int64
		within  int
	}
	places := make([]placed, len(files))
	for i, file := range files {
		places[i].file = file
		places[i].written, places[i].within = placeOf(file)
	}
	slices.SortStableFunc(places, func(a, b placed) int {
		return cmp.Or(cmp.Compare(a.written, b.written), cmp.Compare(a.within, b.within))
	})
	ordered := make([]*File, len(files))
	for i, place := range places {
		ordered[i] = place.file
	}
	return ordered
}

func byPath(files []*File) map[string]*File {
	index := make(map[string]*File, len(files))
	for _, file := range files {
		index[file.Path] = file
	}
	return index
}
