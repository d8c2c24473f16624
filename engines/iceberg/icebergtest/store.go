// Package icebergtest makes and reads Iceberg tables for tests, with code that is not onerow's.
package icebergtest

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/internal/arrowrows"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/testbed"
)

//go:embed pyiceberg_server.py
var serverSource string

var pyiceberg = &testbed.Script{Environment: "iceberg", Source: arrowrows.Source + arrowrows.Statistics + checkSource + serverSource}

// Options configures the tables that a Store creates and the engine that it opens.
type Options struct {
	// FormatVersion is 2 if left out.
	FormatVersion int
	Properties    map[string]string
	// Catalog defaults to a new SQLite catalog.
	Catalog map[string]string
	// MemoryLimit and SplitRows are passed to the engine.
	MemoryLimit, SplitRows int64
}

// Store implements enginetest.Store with PyIceberg. PyIceberg cannot write format version 3, so
// iceberg-go's transactions do that.
type Store struct {
	options   Options
	state     string
	unchecked bool
}

// NewStore returns a store with no tables.
func NewStore(t testing.TB, options Options) *Store {
	t.Helper()
	folder := t.TempDir()
	options.FormatVersion = cmp.Or(options.FormatVersion, 2)
	if options.Catalog == nil {
		options.Catalog = map[string]string{
			"type": "sql", "name": "test", "uri": "sqlite:///" + filepath.Join(folder, "catalog.db"), "warehouse": "file://" + folder,
		}
	}
	store := &Store{options: options, state: t.TempDir()}
	ask[struct{}](t, store, request{Do: "open"})
	if warehouse, isLocal := strings.CutPrefix(options.Catalog["warehouse"], "file://"); isLocal {
		store.checkAtEnd(t, warehouse)
	}
	return store
}

type request struct {
	Do          string
	Catalog     map[string]string
	Table       []string            `json:",omitempty"`
	Columns     []enginetest.Column `json:",omitempty"`
	Identifier  []string            `json:",omitempty"`
	PartitionBy string
	Location    string
	Properties  map[string]string
	Rows        []enginetest.Row `json:",omitempty"`
	Match, Set  enginetest.Cell
	Code        string
}

func ask[Result any](t testing.TB, store *Store, what request) Result {
	t.Helper()
	what.Catalog = store.options.Catalog
	return testbed.Ask[Result](t, pyiceberg, what)
}

func identifier(table engines.TableName) []string {
	return slices.Concat(table.Namespace, []string{table.Name})
}

// Python runs code with the variables catalog, name and, if it exists, table. It returns the
// variable result.
func Python[Result any](t testing.TB, store *Store, table engines.TableName, code string) Result {
	t.Helper()
	return ask[Result](t, store, request{Do: "run", Table: identifier(table), Code: code})
}

// Run is like Python, for code that has no result.
func (s *Store) Run(t testing.TB, table engines.TableName, code string) {
	t.Helper()
	Python[struct{}](t, s, table, code)
}

// Engine implements enginetest.Store.
func (s *Store) Engine(t testing.TB) engines.Engine {
	t.Helper()
	engine, err := iceberg.Open(t.Context(), iceberg.Config{Name: "test", Catalog: s.options.Catalog}, engines.Resources{
		Memory:     budget.NewMemory(cmp.Or(s.options.MemoryLimit, 1<<30)),
		ScratchDir: t.TempDir(), StateDir: s.state, SplitRows: s.options.SplitRows,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// Connection implements enginetest.Store.
func (s *Store) Connection() string {
	catalog, _ := json.Marshal(s.options.Catalog) // A map of strings always encodes.
	return `{"engine": "iceberg", "catalog": ` + string(catalog) + `}`
}

// Traits implements enginetest.Store.
func (s *Store) Traits() enginetest.Traits {
	return enginetest.Traits{Lakehouse: true, Identifiers: true, PlainNames: s.options.Catalog["type"] == "hive", StateDir: s.state}
}

// Create implements enginetest.Store.
func (s *Store) Create(t testing.TB, table engines.TableName, layout enginetest.Layout) {
	t.Helper()
	properties := map[string]string{"format-version": strconv.Itoa(min(s.options.FormatVersion, 2))}
	maps.Copy(properties, s.options.Properties)
	var location string
	if s.isVersion3() {
		// iceberg-go cannot write to a folder with an odd name.
		location = s.options.Catalog["warehouse"] + "/" + enginetest.NewRunID()
	}
	ask[struct{}](t, s, request{
		Do: "create", Table: identifier(table), Properties: properties, Location: location,
		Columns: layout.Columns, Identifier: layout.Identifier, PartitionBy: layout.PartitionBy,
	})
	if s.isVersion3() {
		s.UpgradeToVersion3(t, table)
	}
}

func (s *Store) isVersion3() bool { return s.options.FormatVersion == 3 }

// Drop implements enginetest.Store.
func (s *Store) Drop(t testing.TB, table engines.TableName) {
	t.Helper()
	ask[struct{}](t, s, request{Do: "drop", Table: identifier(table)})
}

// Append implements enginetest.Store.
func (s *Store) Append(t testing.TB, table engines.TableName, rows []enginetest.Row) {
	t.Helper()
	if s.isVersion3() {
		s.Replace(t, table, nil, rows)
		return
	}
	ask[struct{}](t, s, request{Do: "append", Table: identifier(table), Rows: rows})
}

// DeleteWhere implements enginetest.Store.
func (s *Store) DeleteWhere(t testing.TB, table engines.TableName, match enginetest.Cell) {
	t.Helper()
	if s.isVersion3() {
		s.Replace(t, table, &match, nil)
		return
	}
	ask[struct{}](t, s, request{Do: "delete", Table: identifier(table), Match: match})
}

// UpdateWhere implements enginetest.Store.
func (s *Store) UpdateWhere(t testing.TB, table engines.TableName, match, set enginetest.Cell) {
	t.Helper()
	if s.isVersion3() {
		s.replaceWith(t, table, &match, request{Do: "updated rows", Match: match, Set: set})
		return
	}
	ask[struct{}](t, s, request{Do: "update", Table: identifier(table), Match: match, Set: set})
}

// Compact implements enginetest.Store.
func (s *Store) Compact(t testing.TB, table engines.TableName) {
	t.Helper()
	if s.isVersion3() {
		s.replaceWith(t, table, &enginetest.Cell{}, request{Do: "rows"})
		return
	}
	ask[struct{}](t, s, request{Do: "compact", Table: identifier(table)})
}

// Rows implements enginetest.Store.
func (s *Store) Rows(t testing.TB, table engines.TableName) []enginetest.Row {
	t.Helper()
	return ask[[]enginetest.Row](t, s, request{Do: "rows", Table: identifier(table)})
}

// Tables implements enginetest.Store.
func (s *Store) Tables(t testing.TB, namespace []string) []string {
	t.Helper()
	return ask[[]string](t, s, request{Do: "tables", Table: namespace})
}

// Version implements enginetest.Store.
func (s *Store) Version(t testing.TB, table engines.TableName) string {
	t.Helper()
	return ask[string](t, s, request{Do: "version", Table: identifier(table)})
}

// Folder implements enginetest.LakeStore.
func (s *Store) Folder(t testing.TB, table engines.TableName) string {
	t.Helper()
	return Python[string](t, s, table, `result = table.location().removeprefix("file://")`)
}

// AppendSmallFiles adds many files of two rows, in one commit, to a table of one Int column
// called id. Each id from 0 to files-1 is then in two of them.
func (s *Store) AppendSmallFiles(t testing.TB, table engines.TableName, files int) {
	t.Helper()
	s.Run(t, table, "files = "+strconv.Itoa(files)+`
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
folder = table.location().removeprefix("file://") + "/data"
os.makedirs(folder, exist_ok=True)
schema = table.schema().as_arrow()
with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
    for i in range(files):
        path = f"{folder}/small-{i}.parquet"
        pq.write_table(pa.table([[i, (i + 1) % files]], schema=schema), path, store_schema=False)
        append.append_data_file(DataFile.from_args(
            content=DataFileContent.DATA, file_path="file://" + path, file_format=FileFormat.PARQUET,
            partition=Record(), record_count=2, file_size_in_bytes=os.path.getsize(path)))
`)
}
