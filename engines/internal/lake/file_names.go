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

// RunPrefix returns the name prefix of every file that a run writes into the table, so that one listing finds all
// of its leftovers.
func RunPrefix(runID string) string { return namePrefix + runID + "-" }

// AttemptPrefix returns a new, unique name prefix on every call, so that no attempt overwrites a file that another
// may have committed.
func AttemptPrefix(runID string) string { return RunPrefix(runID) + NewToken() + "-" }

// NewToken returns 10 random lower-case letters and digits, for use in a file name.
func NewToken() string { return strings.ToLower(rand.Text()[:10]) }

// The name of a file that is rewritten from other files ends with one of these kinds, followed by the
// Origin.Written of its newest source. Only kindWithOrigins files record each row's origin. The legacy kinds are
// found in tables that onerow's first release wrote to.
const (
	kindWithOrigins    = "rows"
	kindLegacyKept     = "kept"
	kindLegacyRestored = "restored"
)

// CompactedTag is part of the name of every file that optimize writes.
const CompactedTag = "packed"

// RewriteName returns the name for a file whose rows come from other files. The name marks the file as one that
// records its rows' origins, and holds the write position of its newest source.
func RewriteName(prefix string, number int, newestSource *File) string {
	return fmt.Sprintf("%s%d-%s-%d.parquet", prefix, number, kindWithOrigins, OriginOf(newestSource).Written)
}

var rewriteNamePattern = regexp.MustCompile(`-(rows|kept|restored)-(-?\d+)\.parquet$`)

// parseRewriteName returns an empty kind if the name is not that of a file that onerow rewrote.
func parseRewriteName(name string) (kind string, written int64) {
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

// RecordsOrigins reports, from the file's name, whether the file stores the origin of each of its rows.
func RecordsOrigins(file *File) bool {
	kind, _ := parseRewriteName(storage.Base(file.Path))
	return kind == kindWithOrigins
}
