package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
)

func TestApplyChecksFirstChangesOnlyWhatDiffersAndPrunesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.run("demo").exits(0)
	s.env = append(s.env, "KEY=order_id")
	job := func(name, key string) string {
		return fmt.Sprintf("  %s:\n    cron: 0 4 * * *\n    steps:\n      - scan:\n          table: demo/sales/orders\n          keys: [%q]\n", name, key)
	}
	apply := func(jobs string, flags ...string) *process {
		s.write("jobs.yaml", "jobs:\n"+jobs)
		return s.run(append([]string{"apply", "-f", "jobs.yaml", "--json"}, flags...)...)
	}
	apply(job("a", "${KEY}")+job("b", "order_idd")).exits(2, "jobs.yaml, line 13", `no column "order_idd"`)
	require.Equal(t, []string{"a", "b"}, printed[client.ApplyResult](apply(job("a", "${KEY}")+job("b", "status"))).Created)

	s.write("one.yaml", "table: demo/sales/orders")
	s.run("schedule", "create", "mine", "--cron", "@daily", "-f", "one.yaml").exits(0)
	apply(job("mine", "status")).exits(3, "by hand or in the console")
	result := printed[client.ApplyResult](apply(job("a", "order_id"), "--prune"))
	require.Equal(t, [][]string{{}, {}, {"a"}, {"b"}}, [][]string{result.Created, result.Updated, result.Unchanged, result.Deleted})
	s.run("schedule", "show", "mine").exits(0)
	s.run("schedule", "show", "b").exits(2)

	require.Len(t, printed[[]client.RunInfo](s.run("runs", "--table", "demo/**", "--status", "completed", "--json")), 1)
	require.Empty(t, printed[[]client.RunInfo](s.run("runs", "--status", "refused", "--json")))
}

func TestInitWritesAConfigWithWhichATableIsDescribed(t *testing.T) {
	t.Parallel()
	s, shop := newSite(t, nil), postgrestest.NewStore(t)
	shop.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders SELECT generate_series(1, 1234); ANALYZE orders")
	s.run("init", "--url", shop.URL).exits(0, "Wrote")
	address, err := url.Parse(shop.URL)
	require.NoError(t, err)
	password, _ := address.User.Password()
	s.run("tables").exits(2, "refused the login")
	s.env = append(s.env, "PGPASSWORD="+password)
	require.Equal(t, []string{"id"}, printed[engines.Description](s.run("describe", "db/public/orders", "--json")).PrimaryKey)
	require.Contains(t, s.run("tables").exits(0).stdout.String(), "1,234")
}

func TestPlainFilesAreAnsweredWithAWayForward(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	require.NoError(t, os.Mkdir(filepath.Join(s.dir, "plain"), 0o700))
	s.write("plain/part-0.parquet", "")
	s.write("orders.csv", "id\n1\n")
	s.run("scan", "./plain", "--keys", "id").exits(2, "convert_to_deltalake")
	s.run("scan", "orders.csv", "--keys", "id").exits(2, "write_deltalake")
}
