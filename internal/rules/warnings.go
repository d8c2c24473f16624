package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// NewScanResult returns a scan result with the fields that depend only on the rule and the counts.
func (r Rule) NewScanResult(stats engines.Stats) engines.ScanResult {
	return engines.ScanResult{Stats: stats, Keys: r.KeyNames(), OrderBy: r.OrderNames(), Warnings: r.Warnings(stats)}
}

// Warnings returns the warnings and guards that hold on every engine. It is never nil.
func (r Rule) Warnings(stats engines.Stats) []engines.Warning {
	warnings := []engines.Warning{}
	add := func(code string, refuses bool, format string, args ...any) {
		warnings = append(warnings, engines.Warning{Code: code, Refuses: refuses, Message: fmt.Sprintf(format, args...)})
	}
	share := float64(stats.RowsToRemove) / float64(max(stats.Rows, 1))

	if r.action.NullKeys == "" && !r.WholeRow && stats.NullKeyRowsToRemove > 0 {
		add(engines.WarnNullKeys, true, "%d rows have NULL in the key or a key that is empty text, and %d of them go only if such keys "+
			"match each other. Use --null-keys equal to remove those, or --null-keys distinct to keep them.",
			stats.NullKeyRows, stats.NullKeyRowsToRemove)
	}
	if limit := r.action.MaxRemovedFraction; limit != nil && share > *limit {
		add(engines.WarnMaxRemovedFraction, true, "%d of %d rows (%.3g%%) would go, and max_removed_fraction allows %.3g%%. "+
			"Check the key, or raise --max-removed-fraction.", stats.RowsToRemove, stats.Rows, 100*share, 100**limit)
	}
	if stats.MoreThanHalf() && !r.Lossless() {
		add(engines.WarnMoreThanHalf, false, "More than half of the rows go (%d of %d). That usually means a wrong key.",
			stats.RowsToRemove, stats.Rows)
	}
	if len(r.identifier) > 0 && !r.Lossless() && !sameNames(r.KeyNames(), r.identifier) {
		add(engines.WarnKeyDiffers, false, "The key (%s) differs from the table's identifier fields (%s).",
			strings.Join(r.KeyNames(), ", "), strings.Join(r.identifier, ", "))
	}
	if stats.Ties > 0 && !r.Lossless() {
		add(engines.WarnTies, false, "For %d of the keys, several rows tie on (%s). One of them stays; "+
			"add an order column to say which.", stats.Ties, strings.Join(r.OrderNames(), ", "))
	}
	if stats.UndecidedKeys > 0 && !r.Lossless() {
		add(engines.WarnUndecidedKeys, false, "For %d of the keys, the table no longer says which row was written last, "+
			"as after another engine's compaction. One of them stays; use --latest to say which.", stats.UndecidedKeys)
	}
	return warnings
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
