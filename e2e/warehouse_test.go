package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows"
)

var warehouseSeed = flag.Int("warehouse.seed", 1, "the seed of the warehouse's random tables")

// knownTable is what testdata/warehouse.py says of a table that it has made.
type knownTable struct {
	Name, File, Columns string
	// Key is empty for a table that has none.
	Key        []string
	Duplicates int64
}

// newWarehouse makes a site with 40 tables: on PostgreSQL in shop, on Iceberg in dwh and on Delta Lake in lake.
func newWarehouse(t *testing.T, moreConfig string) (s *site, shop *postgrestest.Store, tables []knownTable) {
	folder := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), testbed.Tool(t, "tpch", "tpchgen-cli"), "parquet", "-s", "0.01", "--output-dir", folder).Run())
	generator := exec.CommandContext(t.Context(), testbed.Tool(t, "iceberg", "python"), filepath.Join("testdata", "warehouse.py"),
		folder, folder, testbed.SharedData(t, "nycflights13/weather.csv"), strconv.Itoa(*warehouseSeed))
	generator.Stderr = os.Stderr
	manifest, err := generator.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(manifest, &tables))

	shop, dwh, lake := postgrestest.NewStore(t), icebergtest.NewStore(t, icebergtest.Options{}), deltatest.NewStore(t, deltatest.Options{})
	for _, table := range tables {
		name, err := engines.ParseTableName(table.Name)
		require.NoError(t, err)
		read := fmt.Sprintf("import pyarrow.parquet\nrows = pyarrow.parquet.read_table(%q)\n", table.File+".parquet")
		switch name.Connection {
		case "dwh":
			dwh.Run(t, name, read+"catalog.create_namespace_if_not_exists(name[:-1])\ncatalog.create_table(name, rows.schema).append(rows)")
		case "lake":
			lake.Run(t, name, read+"import deltalake\ndeltalake.write_deltalake(path, rows)")
		default:
			shop.Exec(t, fmt.Sprintf("CREATE TABLE %s (%s)", name.Name, table.Columns))
			rows, err := os.ReadFile(table.File + ".csv")
			require.NoError(t, err)
			_, err = shop.Connect(t).PgConn().CopyFrom(t.Context(), bytes.NewReader(rows), "COPY "+name.Name+" FROM STDIN (FORMAT csv, HEADER)")
			require.NoError(t, err)
		}
	}
	s = newSite(t, dwh)
	s.write("onerow.yaml", configOf(dwh)+"  shop: "+shop.Connection()+"\n  lake: "+lake.Connection()+"\n"+moreConfig)
	return s, shop, tables
}

// isRight reports whether a profile puts the table's true key first, with its exact count.
func (k knownTable) isRight(profile engines.Profile) bool {
	if len(profile.Candidates) == 0 || len(k.Key) == 0 {
		return len(k.Key) == 0 && profile.Verdict != engines.HasDuplicates
	}
	best := profile.Candidates[0]
	return best.RowsToRemove == k.Duplicates && slices.Equal(slices.Sorted(slices.Values(best.Keys)), slices.Sorted(slices.Values(k.Key)))
}

func TestWarehouseIsProfiledAndThenLookedAfterAsItsPageShows(t *testing.T) {
	t.Parallel()
	posts := make(chan workflows.Notification, 10)
	webhook := testbed.Serve(t, func(_ http.ResponseWriter, request *http.Request) {
		var message workflows.Notification
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&message))
		assert.Equal(t, "/a-secret", request.URL.Path)
		posts <- message
	})
	s, shop, tables := newWarehouse(t, "  ops: {engine: webhook, url: '${OPS_WEBHOOK_URL}'}\n")
	s.env = append(s.env, "OPS_WEBHOOK_URL="+webhook+"/a-secret")

	profiles := printed[client.ProfileResult](s.run("profile", "**", "--write", "draft.yaml", "--json")).Tables
	require.Len(t, profiles, 40)
	right := 0
	for _, table := range tables {
		profile := profiles[slices.IndexFunc(profiles, func(p engines.Profile) bool { return p.Table == table.Name })]
		if table.Duplicates == 0 {
			assert.NotEqual(t, engines.HasDuplicates, profile.Verdict, "%+v", profile)
		}
		if table.isRight(profile) {
			right++
		} else {
			t.Logf("%s has %d duplicates by %s: %+v", table.Name, table.Duplicates, table.Key, profile.Candidates)
		}
	}
	t.Logf("The true key is first for %d tables.", right)
	require.GreaterOrEqual(t, right, 36)
	s.run("apply", "-f", "draft.yaml", "--dry-run").exits(0)

	s.follow("warehouse.md")
	message := <-posts
	assert.Equal(t, workflows.StepRefused, message.Status)
	assert.Contains(t, message.Text, "shop/public/page_views")
	assert.Equal(t, []string{"4000 6000"}, shop.Query(t, "SELECT (SELECT count(*) FROM orders) || ' ' || count(*) FROM page_views"))
}
