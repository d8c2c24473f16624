package compact_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
	"github.com/onerow/onerow/internal/faults"
)

// newEqualFiles makes a table of one-row files, and returns the size that each has.
func newEqualFiles(t *testing.T, count int) (*laketest.Fixture, engines.Size) {
	t.Helper()
	f := laketest.NewFixture(t, laketest.Options{}, "")
	for id := 1; id <= count; id++ {
		f.Append(fmt.Sprintf("%d|10|%s", id, strings.Repeat("x", 100)))
	}
	info, err := os.Stat(f.DataFiles()[0])
	require.NoError(t, err)
	return f, engines.Size(info.Size())
}

func TestFilesAreSmallBelowThreeQuartersOfTheTarget(t *testing.T) {
	f, size := newEqualFiles(t, 2)
	require.Zero(t, f.Optimize(engines.Optimize{TargetSize: size * 5 / 4}).FilesRewritten)
	require.EqualValues(t, 2, f.Optimize(engines.Optimize{TargetSize: size * 3 / 2}).FilesRewritten)
	f.RequireIDs("1 2")
}

func TestALoneFileIsRewrittenOnlyIfItHasDeletes(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "region")
	intact, withDeletes := f.Append("1|10|eu", "2|20|eu"), f.Append("3|30|us", "4|40|us")
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "3"})
	require.EqualValues(t, 1, f.Optimize(engines.Optimize{}).FilesRewritten)
	require.Contains(t, f.DataFiles(), intact)
	require.NotContains(t, f.DataFiles(), withDeletes)
	f.RequireIDs("1 2 4")
}

func TestFilesAreGroupedInWriteOrderAndAShortEndJoinsTheLastGroup(t *testing.T) {
	f, size := newEqualFiles(t, 7)
	require.EqualValues(t, 7, f.Optimize(engines.Optimize{TargetSize: 3 * size}).FilesRewritten)
	snapshot, err := f.Load().Snapshot(t.Context(), f.Version())
	require.NoError(t, err)
	var rows []int64
	for _, file := range snapshot.Files() {
		rows = append(rows, file.Rows)
	}
	require.Equal(t, []int64{3, 4}, rows)
}

func TestRowsThatARollbackBringsBackAreNotLostByAMerge(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	before := f.Version()
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "3"})
	ctx := enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() { f.Store.RollBack(t, f.Name, before) })
	done, err := enginetest.Optimize(ctx, f.Engine, engines.Optimize{Table: f.Name.String()})
	require.NoError(t, err)
	require.EqualValues(t, 1, done.FilesAfter)
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("1 2 3 4 5")
}

func TestADeleteDuringAMergeReadsNoOtherInputAgain(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	inputs := f.DataFiles()
	wake := enginetest.Freeze(t, faults.BeforeCommit, func(ctx context.Context) error {
		_, err := enginetest.Optimize(ctx, f.Engine, engines.Optimize{Table: f.Name.String()})
		return err
	})
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "3"})
	opened := f.OpenedDataFiles(func() { require.NoError(t, wake()) })
	require.NotContains(t, opened, inputs[0])
	require.Len(t, f.DataFiles(), 1)
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("1 2 4 5")
}

func TestAPlanIsDividedIntoPartsWithoutDividingAGroup(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{SplitRows: 1}, "region")
	f.Append("1|10|eu", "2|20|us", "3|30|asia")
	f.Append("4|40|eu", "5|50|us")
	job := engines.OptimizeJob{Run: f.Start("key").Job.Run, Optimize: engines.Optimize{Table: f.Name.String()}}
	plan, err := f.Engine.(engines.Optimizer).PlanOptimize(t.Context(), job, new(enginetest.Journal).Attempt())
	require.NoError(t, err)
	require.Equal(t, []engines.Stage{{Name: engines.OptimizeStage, Parts: 2}}, plan.Stages)
}

func TestHealthCountsDeletedRowsWithoutOpeningAFile(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Deduplicate("key")
	require.Empty(t, f.OpenedDataFiles(func() {
		health, err := f.Engine.(engines.Optimizer).Health(t.Context(), f.Name)
		require.NoError(t, err)
		require.Equal(t, engines.Health{
			Rows: 3, DeletedRows: 2, Files: 2, SmallFiles: 2, Bytes: health.Bytes, FileSizes: []int64{2}, Advice: "optimize",
		}, health)
	}))
}
