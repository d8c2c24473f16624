package vacuum_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
)

const month = 30 * engines.Day

func TestAnOldUnreferencedFileIsDeletedUnlessItMayBeAnothers(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	for _, orphan := range []string{
		"data/orphan.parquet", "data/_region=eu/orphan.parquet", "_change_data/orphan.parquet", "_onerow-0123abcd/scratch",
	} {
		f.WriteStray(orphan)
	}
	var kept []string
	for _, path := range []string{
		"_SUCCESS", "data/.part.crc", "_temporary/0/part.parquet", "metadata/version-hint.text", "catalog.sqlite3-wal",
		"hudi/.hoodie/hoodie.properties", "hudi/part.parquet", "iceberg/metadata/v1.metadata.json.gz", "iceberg/data/part.parquet",
	} {
		kept = append(kept, f.WriteStray(path))
	}
	cleanup, err := f.VacuumAll(month)
	require.NoError(t, err)
	require.EqualValues(t, 4, cleanup.FilesDeleted)
	require.ElementsMatch(t, kept, f.UnreferencedFiles())
	f.RequireIDs("1 2 3 4 5")
}

func TestInASharedLocationOnlyTheTablesOwnOldFilesAreDeleted(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Store.Compact(t, f.Name)
	others := []string{f.WriteStray("metadata/v1.metadata.json"), f.WriteStray("data/theirs.parquet")}
	cleanup, err := f.VacuumAll(month)
	require.NoError(t, err)
	enginetest.RequireWarning(t, cleanup.Warnings, "shared_location")
	require.ElementsMatch(t, append(others, f.DataFiles()...), f.StoredFiles())
}

func TestNothingIsDeletedWhileAReferencedFileIsMissing(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	// As if damage had changed a path in the log, so that the real file looks like an orphan.
	referenced := f.DataFiles()[0]
	require.NoError(t, os.Rename(referenced, referenced+".real"))
	stored := f.StoredFiles()
	_, err := f.VacuumAll(month)
	enginetest.RequireKind(t, engines.Failed, err, referenced)
	require.Equal(t, engines.CodeMissingFile, engines.CodeOf(err))
	require.Equal(t, stored, f.StoredFiles())
}

func TestFilesThatARollbackBringsBackDuringAVacuumAreKept(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	version, original := f.Version(), f.DataFiles()
	f.Store.Compact(t, f.Name)
	f.Store.InterceptCommits(func(land func() error) error {
		f.Store.RollBack(t, f.Name, version)
		return land()
	})
	_, err := f.VacuumAll(month)
	require.NoError(t, err)
	require.ElementsMatch(t, original, f.StoredFiles())
	f.RequireIDs("1 2 3 4 5")
}

func TestNoFileIsDeletedUntilItsSnapshotHasExpired(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Store.Compact(t, f.Name)
	stored := f.StoredFiles()
	f.Store.InterceptCommits(func(func() error) error { return engines.Failed.Errorf("the catalog is read-only") })
	_, err := f.VacuumAll(month)
	enginetest.RequireKind(t, engines.Failed, err, "read-only")
	require.Equal(t, stored, f.StoredFiles())
}
