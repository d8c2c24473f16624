package engines_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

func TestOneStarStaysWithinASegmentAndTwoDoNot(t *testing.T) {
	names := []string{"dwh/orders", "dwh/sales/orders", "dwh/sales/eu/orders", "dwh/sales/o.ders", "dwh2/sales/orders"}
	for pattern, want := range map[string][]int{
		"dwh/*": {0}, "dwh/**": {0, 1, 2, 3}, "dwh/**/orders": {0, 1, 2}, "dwh/sales/*": {1, 3}, "*/sales/o.d*": {3}, "dwh*/s*s/orders": {1, 4},
	} {
		var got []int
		for i, name := range names {
			if engines.CompilePattern(pattern).MatchString(name) {
				got = append(got, i)
			}
		}
		require.Equal(t, want, got, pattern)
	}
}
