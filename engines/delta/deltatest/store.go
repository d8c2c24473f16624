// Package deltatest makes and reads Delta Lake tables for tests, with code that is not onerow's.
package deltatest

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/arrowrows"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/testbed"
)

var (
	//go:embed by_hand.py
	byHandSource string
	//go:embed places.py
	placesSource string
	//go:embed deltalake_server.py
	serverSource string
)

var deltalake = &testbed.Script{Environment: "delta", Source: arrowrows.Source + arrowrows.Statistics + checkSource + byHandSource + placesSource + serverSource}

// The properties that turn features on.
const (
	DeletionVectors = "delta.enableDeletionVectors"
	ChangeDataFeed  = "delta.enableChangeDataFeed"
)

// Options configures the tables that a Store creates and the engine that it opens.
type Options struct {
	Properties map[string]string
	// MemoryLimit and SplitRows are passed to the engine.
	MemoryLimit, SplitRows int64
	// Storage, if set, puts the tables on SeaweedFS or Azurite and holds its settings. The Store then cannot
	// delete from a table with deletion vectors, or write commits directly.
	Storage map[string]string
}

// Store implements enginetest.Store with delta-rs. Several goroutines may use it.
type Store struct {
	Root      string
	options   Options
	state     string
	unchecked bool
}

// NewStore returns a store with no tables.
func NewStore(t testing.TB, options Options) *Store {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	if options.Storage["s3.endpoint"] != "" {
		root = "s3://lake/" + enginetest.NewRunID()
	} else if options.Storage != nil {
		root = testbed.AzureContainer + "/" + enginetest.NewRunID()
	}
	store := &Store{Root: root, options: options, state: t.TempDir()}
	if options.Storage == nil {
		store.checkAtEnd(t, root)
	}
	return store
}

type request struct {
	Do, Path    string
	Storage     map[string]string   `json:",omitempty"`
	Columns     []enginetest.Column `json:",omitempty"`
	PartitionBy string
	Properties  map[string]string
	Rows        []enginetest.Row `json:",omitempty"`
	Match, Set  enginetest.Cell
	Code        string
}

func ask[Result any](t testing.TB, store *Store, table engines.TableName, what request) Result {
	t.Helper()
	what.Path, what.Storage = store.Path(table), store.options.Storage
	return testbed.Ask[Result](t, deltalake, what)
}

// Path is a table's folder, or a file in it.
func (s *Store) Path(table engines.TableName, inside ...string) string {
	return s.Root + "/" + path.Join(slices.Concat(table.Namespace, []string{table.Name}, inside)...)
}

// Folder implements enginetest.LakeStore.
func (s *Store) Folder(_ testing.TB, table engines.TableName) string { return s.Path(table) }

// Python runs code that has the table's folder in the variable path, delta-rs's storage options in
// options, and the server's own functions. It returns the variable result.
func Python[Result any](t testing.TB, store *Store, table engines.TableName, code string) Result {
	t.Helper()
	return ask[Result](t, store, table, request{Do: "run", Code: code})
}

// Run is like Python, for code that has no result.
func (s *Store) Run(t testing.TB, table engines.TableName, code string) {
	t.Helper()
	Python[struct{}](t, s, table, code)
}

// Engine implements enginetest.Store.
func (s *Store) Engine(t testing.TB) engines.Engine {
	t.Helper()
	config := delta.Config{Name: "test", Root: s.Root, Storage: s.options.Storage, AllowS3Writes: true}
	engine, err := delta.Open(t.Context(), config, engines.Resources{
		Memory:     budget.NewMemory(cmp.Or(s.options.MemoryLimit, 1<<30)),
		ScratchDir: t.TempDir(), StateDir: s.state, SplitRows: s.options.SplitRows,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// Connection implements enginetest.Store.
func (s *Store) Connection() string {
	root, _ := json.Marshal(s.Root) // A string always encodes.
	if s.options.Storage == nil {
		return `{"engine": "delta", "root": ` + string(root) + `}`
	}
	storage, _ := json.Marshal(s.options.Storage)
	return `{"engine": "delta", "root": ` + string(root) + `, "allow_s3_writes": true, "storage": ` + string(storage) + `}`
}

// Traits implements enginetest.Store.
func (s *Store) Traits() enginetest.Traits {
	return enginetest.Traits{Lakehouse: true, StateDir: s.state}
}

// Create implements enginetest.Store.
func (s *Store) Create(t testing.TB, table engines.TableName, layout enginetest.Layout) {
	t.Helper()
	ask[struct{}](t, s, table, request{Do: "create", Columns: layout.Columns, PartitionBy: layout.PartitionBy, Properties: s.options.Properties})
}

// Drop implements enginetest.Store.
func (s *Store) Drop(t testing.TB, table engines.TableName) {
	t.Helper()
	ask[struct{}](t, s, table, request{Do: "drop"})
}

// Append implements enginetest.Store.
func (s *Store) Append(t testing.TB, table engines.TableName, rows []enginetest.Row) {
	t.Helper()
	ask[struct{}](t, s, table, request{Do: "append", Rows: rows})
}

// DeleteWhere implements enginetest.Store.
func (s *Store) DeleteWhere(t testing.TB, table engines.TableName, match enginetest.Cell) {
	t.Helper()
	ask[struct{}](t, s, table, request{Do: "delete", Match: match})
}

// UpdateWhere implements enginetest.Store.
func (s *Store) UpdateWhere(t testing.TB, table engines.TableName, match, set enginetest.Cell) {
	t.Helper()
	ask[struct{}](t, s, table, request{Do: "update", Match: match, Set: set})
}

// Compact implements enginetest.Store.
func (s *Store) Compact(t testing.TB, table engines.TableName) {
	t.Helper()
	ask[struct{}](t, s, table, request{Do: "compact"})
}

// Rows implements enginetest.Store.
func (s *Store) Rows(t testing.TB, table engines.TableName) []enginetest.Row {
	t.Helper()
	return ask[[]enginetest.Row](t, s, table, request{Do: "rows"})
}

// Tables implements enginetest.Store.
func (s *Store) Tables(t testing.TB, namespace []string) []string {
	t.Helper()
	return ask[[]string](t, s, engines.TableName{Namespace: namespace}, request{Do: "names"})
}

// Version implements enginetest.Store.
func (s *Store) Version(t testing.TB, table engines.TableName) (newest string) {
	t.Helper()
	for _, name := range s.Tables(t, slices.Concat(table.Namespace, []string{table.Name, "_delta_log"})) {
		if digits, isCommit := strings.CutSuffix(name, ".json"); isCommit && len(digits) == 20 {
			newest = cmp.Or(strings.TrimLeft(digits, "0"), "0")
		}
	}
	return newest
}
