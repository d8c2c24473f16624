package engines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Warning is something to know before a run.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Refuses marks a guard: a scan reports it, and a run stops for it.
	Refuses bool `json:"refuses,omitempty"`
}

// The codes of the warnings that every engine gives.
const (
	WarnMoreThanHalf       = "more_than_half"
	WarnKeyDiffers         = "key_differs_from_identifier"
	WarnNullKeys           = "null_keys"
	WarnMaxRemovedFraction = "max_removed_fraction"
	WarnTies               = "ties"
	WarnUndecidedKeys      = "undecided_keys"
)

// Refusal returns the error for the guards among the warnings, with the first one's code, or nil if there are none.
func Refusal(table TableName, warnings []Warning) error {
	var code string
	var reasons []string
	for _, warning := range warnings {
		if warning.Refuses {
			code, reasons = cmp.Or(code, warning.Code), append(reasons, warning.Message)
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return Refused.Codef(code, "%s: %s", table, strings.Join(reasons, "\n"))
}

// Findings starts a scan's result with what follows from the rule and the figures alone.
func (r Rule) Findings(stats Stats) Findings {
	return Findings{Stats: stats, Keys: r.KeyNames(), OrderBy: termNames(r.Order), Warnings: r.Warnings(stats)}
}

// Warnings returns the warnings and guards that hold on every engine. It is never nil.
func (r Rule) Warnings(stats Stats) []Warning {
	warnings := []Warning{}
	add := func(code string, refuses bool, format string, args ...any) {
		warnings = append(warnings, Warning{Code: code, Refuses: refuses, Message: fmt.Sprintf(format, args...)})
	}
	share := float64(stats.RowsToRemove) / float64(max(stats.Rows, 1))

	if r.action.NullKeys == "" && !r.WholeRow && stats.NullKeyRowsToRemove > 0 {
		add(WarnNullKeys, true, "%d rows have NULL in the key or a key that is empty text, and %d of them go only if such keys "+
			"match each other. Use --null-keys equal to remove those, or --null-keys distinct to keep them.",
			stats.NullKeyRows, stats.NullKeyRowsToRemove)
	}
	if limit := r.action.MaxRemovedFraction; limit != nil && share > *limit {
		add(WarnMaxRemovedFraction, true, "%d of %d rows (%.3g%%) would go, and max_removed_fraction allows %.3g%%. "+
			"Check the key, or raise --max-removed-fraction.", stats.RowsToRemove, stats.Rows, 100*share, 100**limit)
	}
	if stats.MoreThanHalf() && !r.Lossless() {
		add(WarnMoreThanHalf, false, "More than half of the rows go (%d of %d). That usually means a wrong key.",
			stats.RowsToRemove, stats.Rows)
	}
	if len(r.identifier) > 0 && !r.Lossless() && !sameNames(r.KeyNames(), r.identifier) {
		add(WarnKeyDiffers, false, "The key (%s) differs from the table's identifier fields (%s).",
			strings.Join(r.KeyNames(), ", "), strings.Join(r.identifier, ", "))
	}
	if stats.Ties > 0 && !r.Lossless() {
		add(WarnTies, false, "For %d of the keys, several rows tie on (%s). One of them stays; "+
			"add an order column to say which.", stats.Ties, strings.Join(termNames(r.Order), ", "))
	}
	if stats.UndecidedKeys > 0 && !r.Lossless() {
		add(WarnUndecidedKeys, false, "For %d of the keys, the table no longer says which row was written last, "+
			"as after another engine's compaction. One of them stays; use --latest to say which.", stats.UndecidedKeys)
	}
	return warnings
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
