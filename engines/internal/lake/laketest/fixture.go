package laketest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// Fixture is one table in a store of its own, with an engine on it.
type Fixture struct {
	Store  *Store
	Engine engines.Engine
	Name   engines.TableName

	t testing.TB
}

// NewFixture makes an empty table with the columns id, key and region, of which only the last is text.
// It is partitioned by the named column, or not at all for "".
func NewFixture(t testing.TB, options Options, partitionBy string) *Fixture {
	t.Helper()
	store, layout := NewStore(t, options), enginetest.Columns("id int, key int, region text")
	layout.PartitionBy = partitionBy
	name := engines.TableName{Connection: "test", Namespace: []string{"shop"}, Name: "orders"}
	store.Create(t, name, layout)
	return &Fixture{Store: store, Engine: store.Engine(t), Name: name, t: t}
}

// NewOrders makes a table of two files, in which a run that keeps each key's latest row leaves the ids 2, 4 and 5.
func NewOrders(t testing.TB, options Options) *Fixture {
	t.Helper()
	f := NewFixture(t, options, "")
	f.Append("1|10|eu", "2|20|eu")
	f.Append("3|30|eu", "4|10|eu", "5|30|eu")
	return f
}

// Append commits rows that are spelt as for enginetest.Rows, and returns the path of the last file that it wrote.
func (f *Fixture) Append(lines ...string) string {
	f.t.Helper()
	f.Store.Append(f.t, f.Name, enginetest.Rows(lines...))
	files := f.DataFiles()
	return files[len(files)-1]
}

// Start begins a run that keeps, of the rows that are equal in these columns, the one with the greatest id.
func (f *Fixture) Start(keys ...string) *enginetest.Driver {
	f.t.Helper()
	action := enginetest.Latest(enginetest.By(keys...), "id")
	action.Table, action.NullKeys = f.Name.String(), engines.NullsEqual
	run, err := enginetest.Start(f.t.Context(), f.Engine, action)
	require.NoError(f.t, err)
	return run
}

// Deduplicate makes the whole run that Start begins.
func (f *Fixture) Deduplicate(keys ...string) *enginetest.Driver {
	f.t.Helper()
	run := f.Start(keys...)
	require.NoError(f.t, run.Finish(f.t.Context()))
	return run
}

// RequireIDs checks which rows the table has, given as their ids with spaces between.
func (f *Fixture) RequireIDs(want string) {
	f.t.Helper()
	var ids []string
	for _, row := range f.Store.Rows(f.t, f.Name) {
		ids = append(ids, row[0])
	}
	require.ElementsMatch(f.t, strings.Fields(want), ids)
}

// Optimize makes a whole run of the request on the table.
func (f *Fixture) Optimize(request engines.Optimize) engines.Compaction {
	f.t.Helper()
	request.Table = f.Name.String()
	done, err := enginetest.Optimize(f.t.Context(), f.Engine, request)
	require.NoError(f.t, err)
	return done
}

// VacuumAll runs a vacuum that keeps no history, as if the given time had passed.
func (f *Fixture) VacuumAll(later time.Duration) (engines.Cleanup, error) {
	return enginetest.Vacuum(f.t.Context(), f.Engine, engines.Vacuum{Table: f.Name.String(), Retain: "0s", Force: true}, later)
}

// Load returns the table as it is now.
func (f *Fixture) Load() lake.Table {
	f.t.Helper()
	return &table{catalog: f.Store.catalog, metadata: f.Store.load(f.t, f.Name)}
}

// Version is the id of the current snapshot. The table's commits are numbered from 1.
func (f *Fixture) Version() string { return f.Store.Version(f.t, f.Name) }

// DataFiles lists the paths of the current snapshot's data files, in the order in which they were added.
func (f *Fixture) DataFiles() (paths []string) {
	f.t.Helper()
	for _, file := range f.Store.load(f.t, f.Name).current().files {
		paths = append(paths, file.Path)
	}
	return paths
}

// StoredFiles lists the paths of all files in the table's folder.
func (f *Fixture) StoredFiles() (paths []string) {
	f.t.Helper()
	objects, err := f.Store.catalog.files.List(f.t.Context(), f.Store.Folder(f.t, f.Name)+"/")
	require.NoError(f.t, err)
	for _, object := range objects {
		paths = append(paths, object.Path)
	}
	return paths
}

// UnreferencedFiles lists the stored files that no snapshot has.
func (f *Fixture) UnreferencedFiles() []string {
	f.t.Helper()
	stored := f.StoredFiles()
	for _, each := range f.Store.load(f.t, f.Name).states {
		referenced := each.paths()
		stored = slices.DeleteFunc(stored, func(path string) bool { return slices.Contains(referenced, path) })
	}
	return stored
}

// OpenedDataFiles returns the Parquet files that onerow opens while work runs.
func (f *Fixture) OpenedDataFiles(work func()) []string {
	f.Store.catalog.files.takeOpened()
	work()
	return slices.DeleteFunc(f.Store.catalog.files.takeOpened(), func(path string) bool { return !strings.HasSuffix(path, ".parquet") })
}

// WriteStray puts a file that no commit names into the table's folder, and returns its whole path.
func (f *Fixture) WriteStray(relativePath string) string {
	f.t.Helper()
	path := storage.Join(f.Store.Folder(f.t, f.Name), relativePath)
	require.NoError(f.t, writeFile(path, []byte("stray")))
	return path
}
