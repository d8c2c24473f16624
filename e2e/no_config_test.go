package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

func TestDeltaTableIsNamedByItsFolderOrURL(t *testing.T) {
	t.Parallel()
	s, store := newSite(t, nil), deltatest.NewStore(t, deltatest.Options{})
	s.store = store
	table := s.orders()
	folder := store.Path(table.name)
	relative, err := filepath.Rel(s.dir, folder)
	require.NoError(t, err)

	dedup := s.run("dedup", relative+"/", "--keys", "ID", "--latest", "version").exits(0, "An undo also needs: --url "+filepath.Dir(folder))
	table.requireRows(latestOrders)
	s.run("undo", s.runs()[0].RunID, "--url", filepath.Dir(folder)).exits(0)
	table.requireRows(orders)
	assert.Contains(t, dedup.stdout.String(), "Removed 3 duplicate rows")
	s.run("scan", "file://"+folder, "--keys", "id", "--check").exits(4)
	assert.Contains(t, s.run("tables", filepath.Dir(folder)).exits(0).stdout.String(), "delta/orders")
	s.run("scan", "./", "--keys", "id").exits(2, "no _delta_log")
}

func TestCatalogsOfPyIcebergAreConnectionsAndTheirTablesComplete(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.store = icebergKind(2).open(t)
	table := s.orders()
	var connection struct{ Catalog map[string]string }
	require.NoError(t, yaml.Unmarshal([]byte(s.store.Connection()), &connection))
	text, err := yaml.Marshal(map[string]map[string]map[string]string{"catalog": {"prod": connection.Catalog}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(s.dir), ".pyiceberg.yaml"), text, 0o600))

	name := "prod/" + table.name.Path()
	offered := func(args ...string) []string {
		lines := strings.Fields(s.run(append([]string{"__complete"}, args...)...).exits(0).stdout.String())
		return lines[:len(lines)-1] // The last is for the shell.
	}
	assert.Equal(t, []string{"dwh/", "prod/"}, offered("dedup", ""))
	assert.Equal(t, []string{name}, offered("dedup", "prod/"))
	assert.Equal(t, []string{"id,version"}, offered("dedup", name, "--keys", "id,v"))
	table.requireDeduplicated(resultOf(s.run("dedup", name, "--keys", "id", "--latest", "version", "--json")))
}

func TestIcebergTableWithNoCatalogIsNamedByItsFolder(t *testing.T) {
	t.Parallel()
	store := icebergtest.NewStore(t, icebergtest.Options{})
	s, table := newSite(t, nil), newSite(t, store).orders()
	folder := store.Folder(t, table.name)
	s.run("scan", folder, "--keys", "id").exits(3, "that a catalog keeps")

	files, err := filepath.Glob(filepath.Join(folder, "metadata", "*.metadata.json"))
	require.NoError(t, err)
	for i, file := range files {
		require.NoError(t, os.Rename(file, filepath.Join(folder, "metadata", fmt.Sprintf("v%d.metadata.json", i+1))))
	}
	result := resultOf(s.run("dedup", folder, "--keys", "id", "--latest", "version", "--json"))
	require.Equal(t, "iceberg/orders", result.Table)
	read := fmt.Sprintf("from pyiceberg.table import StaticTable\nresult = StaticTable.from_metadata(%q).scan().to_arrow().num_rows", folder)
	require.Equal(t, 4, icebergtest.Python[int](t, store, table.name.Sibling("none"), read))
	s.run("undo", result.RunID, "--url", filepath.Dir(folder)).exits(0)
	require.Equal(t, 7, icebergtest.Python[int](t, store, table.name.Sibling("none"), read))
}
