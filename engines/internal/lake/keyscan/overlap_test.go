package keyscan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/lake/laketest"
)

func TestAnIncrementalScanReadsOnlyTheFilesThatMayShareAKey(t *testing.T) {
	for _, example := range []struct {
		name string
		rows []string
		// read holds the indexes of the clean files that must be read.
		read []int
		stay string
	}{
		{"a key between two files", []string{"7|25|eu"}, nil, "1 2 3 4 5 6 7"},
		{"a key within a file's bounds", []string{"7|35|eu"}, []int{1}, "1 2 3 4 5 6 7"},
		{"a key on a lower bound", []string{"7|30|eu"}, []int{1}, "1 2 4 5 6 7"},
		{"a key on an upper bound", []string{"7|19|eu"}, []int{0}, "1 3 4 5 6 7"},
		{"keys on both sides of a file", []string{"7|10|eu", "8|99|eu"}, []int{0}, "2 3 4 5 6 7 8"},
		{"a NULL key", []string{"7|␀|eu"}, []int{2}, "1 2 3 4 5 7"},
	} {
		t.Run(example.name, func(t *testing.T) {
			f := laketest.NewFixture(t, laketest.Options{}, "")
			clean := []string{f.Append("1|10|eu", "2|19|eu"), f.Append("3|30|eu", "4|39|eu"), f.Append("5|50|eu", "6|␀|eu")}
			f.Deduplicate("key")
			want := []string{f.Append(example.rows...)}
			for _, index := range example.read {
				want = append(want, clean[index])
			}
			require.ElementsMatch(t, want, f.OpenedDataFiles(func() { f.Deduplicate("key") }))
			f.RequireIDs(example.stay)
		})
	}
}

func TestAnyColumnOfTheKeyCanRuleAFileOut(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	f.Append("1|10|us")
	f.Append("2|20|eu")
	both := f.Append("3|10|eu")
	f.Deduplicate("key", "region")
	added := f.Append("4|10|eu")
	require.ElementsMatch(t, []string{both, added}, f.OpenedDataFiles(func() { f.Deduplicate("key", "region") }))
	f.RequireIDs("1 2 4")
}

func TestBoundsRuleNothingOutForAKeyThatAFunctionDerives(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	f.Append("1|10|EU")
	f.Deduplicate("lower(region)")
	f.Append("2|10|eu")
	f.Deduplicate("lower(region)")
	f.RequireIDs("2")
}

func TestOtherPartitionsAreReadUnlessThePartitionColumnIsInTheKey(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "region")
	f.Append("1|10|us")
	f.Deduplicate("key", "region")
	f.Deduplicate("key")
	added := f.Append("2|10|eu")
	require.Equal(t, []string{added}, f.OpenedDataFiles(func() { f.Deduplicate("key", "region") }))
	f.RequireIDs("1 2")
	f.Deduplicate("key")
	f.RequireIDs("2")
}
