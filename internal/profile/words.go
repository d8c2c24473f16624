package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/onerow/onerow/engines"
)

func series(names []string) string {
	const maxNamed = 4
	if len(names) > maxNamed {
		names = append(slices.Clip(names[:maxNamed-1]), fmt.Sprint(len(names)-maxNamed+1, " more"))
	}
	return english.WordSeries(names, "and")
}

// why names columns and counts, and no value.
func (p *profiler) why(c *candidate, proposed engines.Candidate) string {
	var differing []int
	for i, share := range c.agreement {
		if share < 0.999 {
			differing = append(differing, i)
		}
	}
	subject := series(proposed.Keys) + " is otherwise unique"
	if len(proposed.Keys) > 1 {
		subject = series(proposed.Keys) + " together are otherwise unique"
	}
	if c.isDeclared {
		subject = "The table declares this key"
	}
	switch {
	case proposed.RowsToRemove == 0 && c.isDeclared:
		return subject + ", and no two rows share it."
	case proposed.RowsToRemove == 0:
		return "No two rows have the same " + series(proposed.Keys) + "."
	case c.isWholeRow && len(proposed.Except) > 0:
		return "Rows repeat in every column but " + series(proposed.Except) + ", far more often than by chance."
	case c.isWholeRow:
		return "Whole rows repeat, far more often than by chance."
	case len(differing) == 0:
		return subject + ", and the rows that repeat it are exact copies."
	}
	return subject + ", and the rows that repeat it differ only in " + series(p.names(differing)) + ", like versions of one row."
}

func conclude(profile engines.Profile) (engines.Verdict, string) {
	if len(profile.Candidates) == 0 {
		return engines.HasNoKey, "It has no likely key: no columns are nearly unique, with repeats that look like copies."
	}
	best := profile.Candidates[0]
	key := strings.Join(best.Keys, ", ")
	if best.RowsToRemove == 0 {
		return engines.IsClean, "It is clean, by (" + key + ")."
	}
	return engines.HasDuplicates, fmt.Sprintf("%d of its %d rows are duplicates, by (%s).", best.RowsToRemove, profile.Rows, key)
}
