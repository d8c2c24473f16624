package laketest

import (
	"cmp"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/lakeengine"
	"github.com/onerow/onerow/internal/budget"
)

// Options choose how an engine works on a Store's tables.
type Options struct {
	// CopyOnWrite has rows removed by rewriting their files, and not by position deletes.
	CopyOnWrite bool
	// MemoryLimit is in bytes. Zero is plenty.
	MemoryLimit int64
	// SplitRows and IndexLimit are as in engines.Resources.
	SplitRows, IndexLimit int64
}

// Store is a catalog of tables in a temporary folder, and their other writer and reader.
type Store struct {
	catalog  *catalog
	options  Options
	stateDir string
}

var _ enginetest.LakeStore = (*Store)(nil)

// NewStore returns a store without tables, which lasts until the test ends.
func NewStore(t testing.TB, options Options) *Store {
	return &Store{options: options, stateDir: t.TempDir(), catalog: &catalog{
		root: t.TempDir(), rewrites: options.CopyOnWrite, files: &fileStore{opened: map[string]bool{}}, tables: map[string]metadata{},
	}}
}

// Engine implements enginetest.Store.
func (s *Store) Engine(t testing.TB) engines.Engine {
	engine := lakeengine.New(s.catalog, engines.Resources{
		Memory:     budget.NewMemory(cmp.Or(s.options.MemoryLimit, 1<<30)),
		ScratchDir: t.TempDir(), StateDir: s.stateDir, SplitRows: s.options.SplitRows, IndexLimit: s.options.IndexLimit,
	}, lakeengine.Options{})
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// Connection implements enginetest.Store. It is empty, since no config can name this format.
func (s *Store) Connection() string { return "" }

// Traits implements enginetest.Store.
func (s *Store) Traits() enginetest.Traits {
	return enginetest.Traits{Lakehouse: true, Identifiers: true, StateDir: s.stateDir}
}

// Create implements enginetest.Store.
func (s *Store) Create(t testing.TB, name engines.TableName, layout enginetest.Layout) {
	t.Helper()
	require.NoError(t, os.Mkdir(s.catalog.create(name, layout, "").folder, 0o700))
}

// Drop implements enginetest.Store.
func (s *Store) Drop(t testing.TB, name engines.TableName) {
	t.Helper()
	require.NoError(t, os.RemoveAll(s.Folder(t, name)))
	s.catalog.drop(name)
}

// Rows implements enginetest.Store.
func (s *Store) Rows(t testing.TB, name engines.TableName) (rows []enginetest.Row) {
	t.Helper()
	loaded := s.load(t, name)
	for _, file := range loaded.current().files {
		for _, row := range liveRows(t, loaded.layout, file) {
			rows = append(rows, row)
		}
	}
	return rows
}

// Tables implements enginetest.Store.
func (s *Store) Tables(t testing.TB, namespace []string) (names []string) {
	t.Helper()
	tables, err := s.catalog.Tables(t.Context())
	require.NoError(t, err)
	for _, name := range tables {
		if slices.Equal(name.Namespace, namespace) {
			names = append(names, name.Name)
		}
	}
	return names
}

// Version implements enginetest.Store. It is the id of the current snapshot.
func (s *Store) Version(t testing.TB, name engines.TableName) string {
	t.Helper()
	return stateID(s.load(t, name).current().number)
}

// Folder implements enginetest.LakeStore.
func (s *Store) Folder(t testing.TB, name engines.TableName) string {
	t.Helper()
	return s.load(t, name).folder
}

// InterceptCommits hands each of onerow's next commits to one of the interceptors, in order.
func (s *Store) InterceptCommits(interceptors ...Interceptor) {
	s.catalog.mutex.Lock()
	defer s.catalog.mutex.Unlock()
	s.catalog.interceptors = append(s.catalog.interceptors, interceptors...)
}

func (s *Store) load(t testing.TB, name engines.TableName) metadata {
	t.Helper()
	loaded, exists := s.catalog.find(name)
	require.True(t, exists, "there is no table %s", name)
	return loaded
}
