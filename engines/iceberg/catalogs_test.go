package iceberg_test

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/internal/testbed/fakegcs"
)

func inSQLite(t *testing.T, warehouse string, storage settings) settings {
	return merged(storage, settings{"type": "sql", "name": "test", "uri": "sqlite:///" + filepath.Join(t.TempDir(), "catalog.db"), "warehouse": warehouse})
}

func TestEveryCommandWorksOnAzure(t *testing.T) {
	t.Parallel()
	checkEveryCommand(t, inSQLite(t, testbed.AzureContainer+"/tables", testbed.StartAzurite(t).Storage()))
}

func TestEveryCommandWorksOnGCS(t *testing.T) {
	t.Parallel()
	checkEveryCommand(t, inSQLite(t, "gs://lake/tables", fakegcs.Start(t).Storage()))
}

func inPostgreSQL(t *testing.T, database *postgrestest.Store) settings {
	_, address, _ := strings.Cut(database.URL, "://")
	return settings{"type": "sql", "name": "test", "uri": "postgresql+psycopg2://" + address, "warehouse": "file://" + t.TempDir()}
}

func TestCatalogInPostgreSQL(t *testing.T) {
	t.Parallel()
	server := postgrestest.NewServer(t)
	t.Run("a role is told which rights it lacks", func(t *testing.T) {
		database := server.NewStore(t)
		role, asRole := database.NewRole(t)
		_, err := tryOpen(t, inPostgreSQL(t, asRole), nil)
		enginetest.RequireKind(t, engines.Invalid, err, "holds no Iceberg catalog")

		f := newOrdersIn(t, inPostgreSQL(t, database))
		database.Exec(t, "GRANT SELECT ON iceberg_tables, iceberg_namespace_properties TO "+role)
		f.engine = open(t, inPostgreSQL(t, asRole))
		_, failed := enginetest.CheckAccess(t.Context(), t, f.engine, &f.name)
		require.Len(t, failed, 1)
		require.Contains(t, failed["commit"], "UPDATE on iceberg_tables")
		enginetest.RequireKind(t, engines.Failed, f.start(latestByKey).Finish(t.Context()), "UPDATE on iceberg_tables")
		f.requirePyIcebergIDs("1 2 3 4")

		database.Exec(t, "GRANT INSERT, UPDATE ON iceberg_tables TO "+role)
		f.deduplicate(withBackup(latestByKey))
		f.requirePyIcebergIDs("2 3 4")
	})
	t.Run("conformance", func(t *testing.T) {
		enginetest.RunOnStorage(t, icebergtest.NewStore(t, icebergtest.Options{Catalog: inPostgreSQL(t, server.NewStore(t))}))
	})
}

func inGlue(t *testing.T, endpoint string) settings {
	return settings{
		"type": "glue", "name": "test", "warehouse": "file://" + t.TempDir(), "glue.endpoint": endpoint, "glue.region": "us-east-1",
		"glue.access-key-id": "test", "glue.secret-access-key": "test",
	}
}

// withUpdates connects to Glue through a proxy that lets the test handle the first UpdateTable.
func withUpdates(t *testing.T, catalog settings, meet testbed.Fault) (engines.Engine, *atomic.Int64) {
	forward, updates := testbed.Forward(catalog["glue.endpoint"]), new(atomic.Int64)
	return open(t, catalog, settings{"glue.endpoint": testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-Amz-Target") == "AWSGlue.UpdateTable" && updates.Add(1) == 1 {
			meet(forward, to, request)
		} else {
			forward.ServeHTTP(to, request)
		}
	})}), updates
}

func TestCatalogInGlue(t *testing.T) {
	t.Parallel()
	catalog := inGlue(t, testbed.StartGlue(t))
	t.Run("every command works", func(t *testing.T) { checkEveryCommand(t, catalog) })

	t.Run("only Iceberg tables are listed, and a commit keeps all that Glue holds", func(t *testing.T) {
		f := newOrdersIn(t, catalog)
		const stored = `
stored = catalog.glue.get_table(DatabaseName=name[0], Name=name[1])["Table"]
stored = {key: stored[key] for key in ("Name", "TableType", "Parameters", "StorageDescriptor", "Owner", "Description") if key in stored}
`
		f.python(stored + `
stored["Parameters"]["team"], stored["StorageDescriptor"]["Columns"][0]["Comment"] = "sales", "The order"
catalog.glue.update_table(DatabaseName=name[0], TableInput=stored | {"Owner": "sales", "Description": "Orders"})
catalog.glue.create_table(DatabaseName=name[0], TableInput={"Name": "hive", "Parameters": {"classification": "csv"}})`)
		describe := func() string {
			return icebergtest.Python[string](t, f.store, f.name, stored+`
del stored["Parameters"]["metadata_location"], stored["Parameters"]["previous_metadata_location"]
result = json.dumps(stored, sort_keys=True)`)
		}
		before := describe()
		f.deduplicate(latestByKey)
		require.JSONEq(t, before, describe())

		listed, err := f.engine.ListTables(t.Context(), "", 100)
		require.NoError(t, err)
		require.Contains(t, listed, f.name)
		require.NotContains(t, listed, f.name.Sibling("hive"))
		_, err = f.engine.Describe(t.Context(), f.name.Sibling("hive"))
		enginetest.RequireKind(t, engines.Invalid, err, "not an Iceberg table")
	})

	t.Run("an update whose reply is lost is not sent again", func(t *testing.T) {
		f := newOrdersIn(t, catalog)
		var updates *atomic.Int64
		f.engine, updates = withUpdates(t, catalog, testbed.LoseReply)
		f.deduplicate(latestByKey)
		require.EqualValues(t, 1, updates.Load())
		f.requirePyIcebergIDs("2 3 4")
	})

	t.Run("a commit between the read and the update is kept", func(t *testing.T) {
		f := newOrdersIn(t, catalog)
		var updates *atomic.Int64
		f.engine, updates = withUpdates(t, catalog, func(_ http.Handler, to http.ResponseWriter, request *http.Request) {
			// Moto ignores VersionId, so this answers in its place as Glue does.
			body, _ := io.ReadAll(request.Body)
			version := icebergtest.Python[string](t, f.store, f.name, `result = catalog.glue.get_table(DatabaseName=name[0], Name=name[1])["Table"]["VersionId"]`)
			assert.Equal(t, version, gjson.GetBytes(body, "VersionId").String())
			f.append("5|d|1")
			http.Error(to, `{"__type": "ConcurrentModificationException"}`, http.StatusBadRequest)
		})
		f.deduplicate(latestByKey)
		f.requirePyIcebergIDs("2 3 4 5")
		require.EqualValues(t, 2, updates.Load())
	})
}
