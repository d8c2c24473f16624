package engines_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

func TestHistogramGroupsManyCopies(t *testing.T) {
	var histogram engines.Histogram
	for _, copies := range []int64{9, 2, 8, 5, 4, 16, 2} {
		histogram.Add(copies, 1)
	}
	require.Equal(t, engines.Histogram{{From: 2, To: 2, Keys: 2}, {From: 4, To: 4, Keys: 1}, {From: 5, To: 8, Keys: 2}, {From: 9, To: 16, Keys: 2}}, histogram)
}
