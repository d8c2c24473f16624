package iceberg_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/testbed"
)

func TestRESTCatalogOnS3(t *testing.T) {
	t.Parallel()
	server := testbed.StartSeaweedFS(t)
	catalog := server.Storage()
	catalog["name"], catalog["type"], catalog["uri"], catalog["prefix"] = "test", "rest", server.Catalog, "tables"
	f := newFixture(t, icebergtest.Options{Catalog: catalog, SplitRows: 3}, orders, "1|a|1 2|b|1 3|c|1", "4|a|2")
	run := f.deduplicate(withBackup(latestByKey))
	require.Equal(t, "2 3 4", idsOf(f.store.Rows(t, f.name)))
	require.Equal(t, "1 2 3 4", idsOf(f.store.Rows(t, run.Backup.Table)))
	f.undo(run)
	f.optimize(engines.Optimize{})
	_, err := f.vacuumAll(0)
	require.NoError(t, err)
	require.Equal(t, "1 2 3 4", idsOf(f.store.Rows(t, f.name)))
}
