package backup_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
)

// backUp scans the table as it is now, and makes or refreshes the run's backup.
func backUp(t *testing.T, run *enginetest.Driver) {
	t.Helper()
	require.NoError(t, run.Scan(t.Context()))
	require.NoError(t, run.BackUp(t.Context()))
}

func TestABackupOfTheSameSnapshotIsNotCommittedAgain(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	run := f.Start("key")
	backUp(t, run)
	backUp(t, run)
	require.EqualValues(t, 5, run.Backup.Rows)
	require.Equal(t, "1", f.Store.Version(t, run.Backup.Table))
}

func TestARefreshCopiesOnlyTheFilesThatChanged(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	unchanged, edited := f.DataFiles()[0], f.DataFiles()[1]
	run := f.Start("key")
	backUp(t, run)
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "3"})
	added := f.Append("6|60|eu")
	require.NoError(t, run.Scan(t.Context()))

	opened := f.OpenedDataFiles(func() { require.NoError(t, run.BackUp(t.Context())) })
	require.Subset(t, opened, []string{edited, added})
	require.NotContains(t, opened, unchanged)
	require.ElementsMatch(t, f.Store.Rows(t, f.Name), f.Store.Rows(t, run.Backup.Table))
}

func TestABackupHoldsTheScannedSnapshotAndNotALaterOne(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	scanned, run := f.Store.Rows(t, f.Name), f.Start("key")
	require.NoError(t, run.Scan(t.Context()))
	f.Append("6|60|eu")
	require.NoError(t, run.BackUp(t.Context()))
	require.ElementsMatch(t, scanned, f.Store.Rows(t, run.Backup.Table))
}

func TestABackupAsksForANewScanIfAnotherWriterCleanedUpAScannedFile(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	old, run := f.DataFiles()[0], f.Start("key")
	require.NoError(t, run.Scan(t.Context()))
	f.Store.Compact(t, f.Name)
	require.NoError(t, os.Remove(old))
	enginetest.RequireKind(t, engines.Outdated, run.BackUp(t.Context()), old)
}

func TestCountBackupCountsTheFilesAndNotTheMetadata(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	threeRows, err := os.ReadFile(f.DataFiles()[1])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(f.DataFiles()[0], threeRows, 0o600))
	rows, err := f.Engine.CountBackup(t.Context(), engines.Backup{Table: f.Name, Rows: 5})
	require.NoError(t, err)
	require.EqualValues(t, 6, rows)
}
