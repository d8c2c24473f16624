package dedup_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
)

func indexesOf(f *laketest.Fixture) []string { return enginetest.Indexes(f.Store.Traits().StateDir) }

// newIndexedTable has one large file, in which each row's id is its key, and its index. The ids from 100000 on are free.
func newIndexedTable(t *testing.T, options laketest.Options, rows int) *laketest.Fixture {
	f, lines := laketest.NewFixture(t, options, ""), make([]string, rows)
	for i := range lines {
		lines[i] = fmt.Sprintf("%d|%[1]d|r%[1]d", i)
	}
	f.Append(lines...)
	f.Deduplicate("key")
	require.Empty(t, indexesOf(f), "a one-off run makes no index")
	f.Append("-1|1|late")
	require.EqualValues(t, 1, f.Deduplicate("key").Removal.RowsToRemove)
	return f
}

func TestARunDecodesOnlyNewFilesOnceTheOthersAreIndexed(t *testing.T) {
	const rows = 30_000
	f := newIndexedTable(t, laketest.Options{}, rows)
	var updates []string
	for key := 0; key < rows; key += 7 {
		updates = append(updates, fmt.Sprintf("%d|%d|new", 100_000+key, key))
	}
	f.Append(updates...)
	indexed := f.DataFiles()[0]
	data, err := os.ReadFile(indexed)
	require.NoError(t, err)
	clear(data[4 : len(data)/2]) // Its pages can no longer be decoded, but its footer can.
	require.NoError(t, os.WriteFile(indexed, data, 0o600))
	run := f.Start("key")
	require.NoError(t, run.Scan(t.Context()))
	require.Equal(t, []int{rows + len(updates), len(updates)}, []int{int(run.Found.Rows), int(run.Found.RowsToRemove)})
}

func TestNoRowLosesToAnIndexedRowWhoseFileIsCutShort(t *testing.T) {
	f := newIndexedTable(t, laketest.Options{}, 200)
	f.Append("-2|2|late")
	indexed, before := f.DataFiles()[0], f.Version()
	require.NoError(t, os.Truncate(indexed, 100))
	enginetest.RequireKind(t, engines.Failed, f.Start("key").Finish(t.Context()), indexed, "is damaged")
	require.Equal(t, before, f.Version())
}

func TestADamagedIndexChangesNoResult(t *testing.T) {
	const rows = 200
	f, random := newIndexedTable(t, laketest.Options{}, rows), rand.New(rand.NewPCG(1, 0))
	for round := range 60 {
		enginetest.DamageIndexes(f.Store.Traits().StateDir, random)
		f.Append(fmt.Sprintf("%d|%d|new", 100_000+round, random.IntN(rows)))
		require.EqualValues(t, 1, f.Deduplicate("key").Removal.RowsToRemove)
	}
	require.Len(t, f.Store.Rows(t, f.Name), rows)
}

func TestAnIndexIsMadeAgainWhenRowsThatItLeftOutComeBack(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	f.Append("1|10|eu", "2|20|eu", "3|30|eu")
	whole := f.Version()
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "2"})
	f.Deduplicate("key")
	f.Append("4|25|eu")
	f.Deduplicate("key")
	require.Len(t, indexesOf(f), 1)

	f.Store.RollBack(t, f.Name, whole)
	f.Deduplicate("key")
	f.Append("5|20|eu")
	f.Deduplicate("key")
	f.RequireIDs("1 3 5")
}

func TestIndexedRowsKeepTheirOrderOfWritingAfterAnOptimize(t *testing.T) {
	for _, action := range []engines.Action{enginetest.By("key"), enginetest.Latest(enginetest.By("key"), "text(region)")} {
		f := laketest.NewFixture(t, laketest.Options{}, "")
		action.Table = f.Name.String()
		run := func() {
			_, err := enginetest.Deduplicate(t.Context(), f.Engine, action)
			require.NoError(t, err)
		}
		f.Append("1|30|eu", "2|10|eu")
		f.Append("3|20|eu", "4|40|eu")
		f.Optimize(engines.Optimize{ZOrder: []string{"key"}})
		run()
		f.Append("5|10|eu")
		run()
		f.Append("6|20|eu", "7|10|eu")
		run()
		require.NotEmpty(t, indexesOf(f))
		f.RequireIDs("1 4 6 7")
	}
}

func TestIndexesStayWithinTheirLimitAndGoWithTheirFiles(t *testing.T) {
	require.Empty(t, indexesOf(newIndexedTable(t, laketest.Options{IndexLimit: 1000}, 200)))

	f := newIndexedTable(t, laketest.Options{}, 200)
	require.Len(t, indexesOf(f), 1)
	info, err := os.Stat(indexesOf(f)[0])
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm(), "it holds keys")
	f.Store.Compact(t, f.Name)
	f.Deduplicate("key")
	require.Empty(t, indexesOf(f))
}
