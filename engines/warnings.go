package engines

import (
	"cmp"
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

// Refusal returns a Refused error that lists the guards among the warnings, or nil if there are none. Its code
// is that of the first guard.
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
