package enginetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// LakeStore is a Store whose tables are files on this machine.
type LakeStore interface {
	Store
	// Folder is where the table's files are.
	Folder(t testing.TB, table engines.TableName) string
}

// RunMaintenance checks optimize, vacuum and health on an engine that is an engines.Optimizer
// and an engines.Vacuumer.
func RunMaintenance(t *testing.T, store LakeStore) {
	for _, test := range slices.Concat(optimizeTests, vacuumTests, writeOrderTests, retentionTests, busyTests) {
		t.Run(test.name, func(t *testing.T) { test.run(t, store) })
	}
}

var optimizeTests = []test{
	{"optimize packs each partition once and changes no row", testOptimize},
	{"optimize folds in deletes and keeps the undo", testOptimizeFoldsDeletes},
	{"optimize keeps the order of writing", testOptimizeKeepsOrder},
	{"optimize takes only the files that a filter may admit", testOptimizeWhere},
	{"optimize aims for the target size and leaves good files", testTargetSize},
	{"read order and z-order change no row and are not done twice", testOrders},
	{"optimize keeps what other writers do meanwhile", testOptimizeBesideWriters},
	{"optimize commits once however it is interrupted", testOptimizeInterrupted},
	{"a wrong optimize is answered with the cause", testWrongOptimize},
}

func (f *fixture) optimize(ctx context.Context, request engines.Optimize) engines.Compaction {
	f.t.Helper()
	request.Table = f.name.String()
	done, err := Optimize(ctx, f.engine, request)
	require.NoError(f.t, err)
	return done
}

// requireOptimized checks that the same optimize again does nothing.
func (f *fixture) requireOptimized(request engines.Optimize, files int64) {
	f.t.Helper()
	before := f.version()
	again := f.optimize(f.t.Context(), request)
	require.Equal(f.t, engines.Compaction{FilesBefore: files, FilesAfter: files, BytesBefore: again.BytesAfter, BytesAfter: again.BytesAfter}, again)
	require.Equal(f.t, before, f.version())
}

func (f *fixture) health() engines.Health {
	f.t.Helper()
	health, err := f.engine.(engines.Optimizer).Health(f.t.Context(), f.name)
	require.NoError(f.t, err)
	return health
}

func newPartitionedOrders(t *testing.T, store Store) *fixture {
	layout := ordersLayout
	layout.PartitionBy = "key"
	return newFixture(t, store, layout, ordersRows[:3], ordersRows[3:4], ordersRows[4:])
}

func testOptimize(t *testing.T, store Store) {
	layout := Columns("id int, part text, f float, d decimal, b bool, day date, at timestamp, s struct, l int-list, m no-equality")
	layout.PartitionBy = "part"
	f := newFixture(t, store, layout,
		Rows(`1|a|-0|1.5|true|2026-03-04|2026-03-04T05:06:07.000008Z|{"n":1,"s":null}|[1,null,2]|{"a":1}`, `2|b|␀|␀|␀|␀|␀|␀|␀|␀`),
		Rows(`3|a|NaN|-2|false|1969-12-31|1969-12-31T23:59:59Z|{"n":null,"s":""}|[]|{}`, `4|␀|1|0|␀|␀|␀|␀|[null]|␀`),
		Rows(`5|a|␀|␀|␀|␀|␀|␀|␀|␀`, `6|␀|2|0|␀|␀|␀|␀|[3]|{"b":2}`))
	want := f.rows()
	health := f.health()
	require.Equal(t, engines.Health{Rows: 6, Files: 6, Bytes: health.Bytes, SmallFiles: 5, FileSizes: []int64{6}, Advice: "optimize"}, health)

	done := f.optimize(t.Context(), engines.Optimize{})
	require.Equal(t, []int64{6, 3, 5, health.Bytes}, []int64{done.FilesBefore, done.FilesAfter, done.FilesRewritten, done.BytesBefore})
	require.ElementsMatch(t, want, f.rows())
	require.Equal(t, engines.Health{Rows: 6, Files: 3, Bytes: done.BytesAfter, FileSizes: []int64{3}}, f.health())
	f.requireOptimized(engines.Optimize{}, 3)

	f.append(Rows(`7|b|␀|␀|␀|␀|␀|␀|␀|␀`))
	require.EqualValues(t, 2, f.optimize(t.Context(), engines.Optimize{}).FilesRewritten)
	f.requireIDs("1 2 3 4 5 6 7")
}

func testOptimizeFoldsDeletes(t *testing.T, store Store) {
	f := newOrders(t, store)
	run := f.deduplicate(latestOrder)
	require.EqualValues(t, 3, f.health().Rows)
	require.EqualValues(t, 1, f.optimize(t.Context(), engines.Optimize{}).FilesAfter)
	f.requireIDs("3 5 6")
	require.Zero(t, f.health().DeletedRows)
	f.requireOptimized(engines.Optimize{}, 1)
	f.undo(run, 3)
	f.requireIDs("1 2 3 4 5 6")
}

func testOptimizeKeepsOrder(t *testing.T, store Store) {
	f := newFixture(t, store, ordersLayout, ordersRows[:2], ordersRows[2:4], ordersRows[4:])
	f.optimize(Meanwhile(t.Context(), t, faults.RunningPart, func() { f.append(Rows("7|b|0")) }), engines.Optimize{})
	f.deduplicate(By("key"))
	f.requireIDs("3 5 7")
}

func testOptimizeWhere(t *testing.T, store Store) {
	f := newPartitionedOrders(t, store)
	done := f.optimize(t.Context(), engines.Optimize{Where: "key = 'b'"})
	require.Equal(t, []int64{6, 5}, []int64{done.FilesBefore, done.FilesAfter})
	f.requireIDs("1 2 3 4 5 6")
}

// newNoise makes a table of rows that do not compress.
func newNoise(t *testing.T, store Store, files, rowsEach int) *fixture {
	f := newFixture(t, store, Columns("id int, x int, colour text, noise text"))
	random := rand.New(rand.NewPCG(1, 1))
	for file := range files {
		rows := make([]Row, rowsEach)
		for i := range rows {
			rows[i] = Row{
				strconv.Itoa(file*rowsEach + i), strconv.Itoa(random.IntN(1000)), []string{"red", "green", Null}[random.IntN(3)],
				fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()),
			}
		}
		f.append(rows)
	}
	return f
}

func (f *fixture) requireModelRows() {
	f.t.Helper()
	byID := slices.Compare[Row]
	require.Equal(f.t, slices.SortedFunc(slices.Values(f.model.Rows), byID), slices.SortedFunc(slices.Values(f.rows()), byID))
}

func testTargetSize(t *testing.T, store Store) {
	f := newNoise(t, store, 12, 400)
	request := engines.Optimize{TargetSize: engines.Size(f.health().Bytes / 4)}
	done := f.optimize(t.Context(), request)
	require.InDelta(t, 3.5, done.FilesAfter, 0.5)
	f.requireModelRows()
	f.requireOptimized(request, done.FilesAfter)

	// Files that are more than large enough stay as they are.
	f.requireOptimized(engines.Optimize{TargetSize: request.TargetSize / 3}, done.FilesAfter)
}

func testOrders(t *testing.T, store Store) {
	f := newNoise(t, store, 3, 1000)
	byReading := engines.Optimize{ReadOrder: new(true)}
	require.EqualValues(t, 1, f.optimize(t.Context(), byReading).FilesAfter)
	f.requireModelRows()
	f.requireOptimized(byReading, 1)
	changes := 0
	for rows := f.rows(); len(rows) > 1; rows = rows[1:] {
		if rows[0][2] != rows[1][2] {
			changes++
		}
	}
	require.Equal(t, 2, changes, "each colour is one run")

	clustered := engines.Optimize{ZOrder: []string{"ID", "x"}, TargetSize: engines.Size(f.health().Bytes / 16)}
	done := f.optimize(t.Context(), clustered)
	require.GreaterOrEqual(t, done.FilesAfter, int64(12))
	f.requireModelRows()
	f.requireOptimized(clustered, done.FilesAfter)
	for _, filter := range []string{"id < 200", "x >= 930"} {
		var opened counter
		_, err := Preview(faults.With(t.Context(), opened.count(faults.OpeningFile)), f.engine, f.on(where(By("id"), filter)), 0)
		require.NoError(t, err)
		// A scan opens each of our files twice: for the origins of its rows, and then for the rows.
		require.Less(t, opened.Load()/2, done.FilesAfter*2/3, filter)
	}
}

func testOptimizeBesideWriters(t *testing.T, store Store) {
	f := newPartitionedOrders(t, store)
	done := f.optimize(Meanwhile(t.Context(), t, faults.BeforeCommit, func() {
		f.append(Rows("7|a|4"))
		store.DeleteWhere(t, f.name, Cell{"id", "2"})
	}), engines.Optimize{})
	require.GreaterOrEqual(t, done.FilesRewritten, int64(3))
	require.Zero(t, done.FilesSkipped)
	f.requireIDs("1 3 4 5 6 7")

	// A merge that has lost one of its files is made again, or has that file's rows deleted.
	f = newFixture(t, store, ordersLayout, ordersRows[:2], ordersRows[2:4], ordersRows[4:])
	done = f.optimize(Meanwhile(t.Context(), t, faults.BeforeCommit, func() { store.DeleteWhere(t, f.name, Cell{"id", "1"}) }), engines.Optimize{})
	require.GreaterOrEqual(t, done.FilesRewritten, int64(2))
	require.LessOrEqual(t, done.FilesAfter, int64(2), "the merge, and perhaps the other writer's file")
	f.requireIDs("2 3 4 5 6")
}

func testOptimizeInterrupted(t *testing.T, store Store) {
	for _, point := range []faults.Point{faults.RunningPart, faults.WritingFile, faults.BeforeCommit, faults.AfterCommit} {
		f := newPartitionedOrders(t, store)
		done := f.optimize(Once(t.Context(), t, point, func() error { return ErrInjected }), engines.Optimize{})
		require.Equal(t, []int64{6, 3}, []int64{done.FilesBefore, done.FilesAfter}, point)
		f.requireIDs("1 2 3 4 5 6")
		require.Len(t, f.dataFiles(), 6+2, "no attempt left a file behind at %s", point)
	}
}

func testWrongOptimize(t *testing.T, store Store) {
	f := newFixture(t, store, Columns("id int, tags int-list"))
	f.requireOptimized(engines.Optimize{}, 0)
	for cause, request := range map[string]engines.Optimize{
		`no column "di"`: {ZOrder: []string{"di"}},
		"has no order":   {ZOrder: []string{"tags"}},
		`no column "x"`:  {Where: "x = 1"},
		"Give it a unit": {TargetSize: 512},
	} {
		request.Table = f.name.String()
		_, err := Optimize(t.Context(), f.engine, request)
		RequireKind(t, engines.Invalid, err, cause)
	}
}
