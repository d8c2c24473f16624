package lake

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
)

const namePrefix = "onerow-"

// RunPrefix starts the name of every file that a run writes into the table, so that one
// listing finds whatever it left.
func RunPrefix(runID string) string { return namePrefix + runID + "-" }

// AttemptPrefix is new each time: no attempt overwrites a file that another may have committed.
func AttemptPrefix(runID string) string { return RunPrefix(runID) + NewToken() + "-" }

func NewToken() string { return strings.ToLower(rand.Text()[:10]) }

// The name of a file that is made of other files' rows ends with one of these words, and the
// place of its newest source in the order of writing. Only the first sort records each row's origin.
const (
	withOrigins            = "rows"
	keptByFirstRelease     = "kept"
	restoredByFirstRelease = "restored"
)

// PackedTag is in the name of a file that optimize wrote.
const PackedTag = "packed"

func RewriteName(prefix string, number int, newestSource *File) string {
	return fmt.Sprintf("%s%d-%s-%d.parquet", prefix, number, withOrigins, OriginOf(newestSource).Written)
}

var rewriteNamePattern = regexp.MustCompile(`-(rows|kept|restored)-(-?\d+)\.parquet$`)

// parseRewriteName returns no sort for a name that we did not give.
func parseRewriteName(name string) (sort string, written int64) {
	if !strings.HasPrefix(name, namePrefix) {
		return "", 0
	}
	if match := rewriteNamePattern.FindStringSubmatch(name); match != nil {
		if written, err := strconv.ParseInt(match[2], 10, 64); err == nil {
			return match[1], written
		}
	}
	return "", 0
}

func RecordsOrigins(file *File) bool {
	sort, _ := parseRewriteName(storage.Base(file.Path))
	return sort == withOrigins
}
