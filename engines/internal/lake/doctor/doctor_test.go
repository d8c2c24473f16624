package doctor_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
	"github.com/onerow/onerow/internal/faults"
)

func TestTheFilesThatOnerowWritesPassEveryCheck(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{CopyOnWrite: true})
	f.Deduplicate("key")
	require.Empty(t, enginetest.CheckFiles(t, f.Engine, f.Name))
}

func TestWrongStatisticsAreReportedAndRewriteAllRepairsThem(t *testing.T) {
	for problem, recorded := range map[string][]enginetest.Row{
		"has values below its lower bound":          enginetest.Rows("1|20|eu", "2|30|eu", "3|␀|eu"),
		"has values above its upper bound":          enginetest.Rows("1|10|eu", "2|20|eu", "3|␀|eu"),
		"has NULLs, and is recorded as having none": enginetest.Rows("1|10|eu", "2|30|eu", "3|30|eu"),
		"has values, and is recorded as all NULL":   enginetest.Rows("1|␀|eu", "2|␀|eu", "3|␀|eu"),
	} {
		t.Run(problem, func(t *testing.T) {
			f := laketest.NewFixture(t, laketest.Options{}, "")
			path := f.Append("1|10|eu", "2|30|eu", "3|␀|eu")
			f.Store.RecordBoundsOf(t, f.Name, path, recorded)
			failed := enginetest.CheckFiles(t, f.Engine, f.Name)
			require.Len(t, failed, 1)
			require.Contains(t, failed["statistics"], path+`, "key" `+problem)

			f.Optimize(engines.Optimize{RewriteAll: true})
			require.Empty(t, enginetest.CheckFiles(t, f.Engine, f.Name))
		})
	}
}

func TestBoundsNeedNotHoldForDeletedRows(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	f.Store.RecordBoundsOf(t, f.Name, f.Append("1|10|eu", "2|99|eu"), enginetest.Rows("1|10|eu"))
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "2"})
	require.Empty(t, enginetest.CheckFiles(t, f.Engine, f.Name))
}

func TestEveryUnreadableFileIsReported(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	missing, damaged := f.DataFiles()[0], f.DataFiles()[1]
	require.NoError(t, os.Remove(missing))
	require.NoError(t, os.Truncate(damaged, 20))
	message := enginetest.CheckFiles(t, f.Engine, f.Name)["files"]
	for _, part := range []string{"Wrong in 2 files", missing, damaged} {
		require.Contains(t, message, part)
	}
}

func TestCheckAccessLeavesNoProbeAndWritesNoneIfReadOnly(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	passed, _ := enginetest.CheckAccess(t.Context(), t, f.Engine, &f.Name)
	require.Equal(t, []string{"catalog", "list", "read", "write", "delete"}, passed)
	require.Empty(t, f.UnreferencedFiles())

	passed, failed := enginetest.CheckAccess(engines.WithReadOnly(t.Context()), t, f.Engine, &f.Name)
	require.Equal(t, []string{"catalog", "list", "read"}, passed)
	require.Empty(t, failed)
}

func TestAFailedWriteIsReportedWithTheWayOut(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	ctx := enginetest.Once(t.Context(), t, faults.WritingFile, func() error { return os.ErrPermission })
	passed, failed := enginetest.CheckAccess(ctx, t, f.Engine, &f.Name)
	require.Equal(t, []string{"catalog", "list", "read"}, passed)
	require.Contains(t, failed["write"], "Run the worker as a user who may write")
}
