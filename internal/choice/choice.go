// Package choice validates a field that takes one of a few values.
package choice

import (
	"fmt"
	"slices"
	"strings"
)

// Check returns an error that lists the allowed values, unless the value is one of them or is empty.
func Check[T ~string](field string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return fmt.Errorf("%s is %q, and must be one of: %s", field, value, strings.Join(names, ", "))
}
