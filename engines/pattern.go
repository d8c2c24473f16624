package engines

import (
	"regexp"
	"strings"
)

// IsPattern reports whether a table's name has a wildcard: * for part of one segment, or ** for any number of segments.
func IsPattern(name string) bool { return strings.Contains(name, "*") }

// ownTable matches the names of the backups and the kept rows that runs make beside a table.
var ownTable = regexp.MustCompile(`_(backup|removed|moved|deleted)_[0-9a-f]{8,32}(_\d+)?(_source)?$`)

// IsOwnTable reports whether the table is named like one that a run has made.
func (t TableName) IsOwnTable() bool { return ownTable.MatchString(t.Name) }

// CompilePattern returns the expression for the names that a pattern, or its first segment, matches.
func CompilePattern(pattern string) *regexp.Regexp {
	wildcards := strings.NewReplacer(`\*\*/`, `(?:.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`)
	return regexp.MustCompile(`(?s)^` + wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))) + `$`)
}
