package enginetest

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

var writeOrderTests = []test{
	{"no rewrite or undo of ours changes which row wins", testRewritesKeepWinners},
	{"packing around a large file keeps the latest commit's rows", testPackingAroundLargeFile},
	{"a scan counts the keys whose order another engine has erased", testUndecidedKeys},
}

// testRewritesKeepWinners takes a table through appends and all of our rewrites, in a seeded order.
// A key's rows are spread over partitions, and every row is in a file that was rewritten more than once.
func testRewritesKeepWinners(t *testing.T, store Store) {
	for seed, rule := range []engines.Action{By("key"), Latest(By("key"), "version"), Earliest(By("name", "key"), "version")} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		layout := Columns("id int, key int, name text, version int, part int")
		layout.PartitionBy = "part"
		f := newFixture(t, store, layout)
		rewrites := []func(){
			func() { f.optimize(t.Context(), engines.Optimize{}) },
			func() { f.optimize(t.Context(), engines.Optimize{ReadOrder: new(true)}) },
			func() { f.optimize(t.Context(), engines.Optimize{ZOrder: engines.Names{"version", "key"}}) },
			func() { f.optimize(t.Context(), engines.Optimize{RewriteAll: true, TargetSize: engines.MinTargetSize}) },
			func() { f.removeAndUndo(Earliest(By("key"), "id")) },
			func() { f.removeAndUndo(inMode(Latest(By("name", "version"), "key", "id"), engines.CopyOnWrite)) },
		}
		for _, next := range random.Perm(len(rewrites)) {
			// The rows of one commit share a partition, since a store may write its files in any order.
			part, rows := random.IntN(2), make([]Row, 12)
			for i := range rows {
				key := random.IntN(15)
				rows[i] = Rows(fmt.Sprintf("%d|%d|n%d|%d|%d", len(f.model.Rows)+i, key, key%4, random.IntN(2), part))[0]
			}
			f.append(rows)
			rewrites[next]()
		}
		run, left := f.checkRun(t.Context(), rule)
		require.Zero(t, run.Found.UndecidedKeys)
		require.Equal(t, ids(survivors(f.model.Rows, rule.Survivor.Mode)), ids(left), "seed %d", seed)
	}
}

// survivors returns the row that stays for each key. Write order breaks ties in the version column.
func survivors(rows []Row, mode engines.Mode) (left []Row) {
	const key, version = 1, 3
	best := map[string]Row{}
	for _, row := range rows {
		leader := best[row[key]]
		if leader == nil || mode == "" || mode == engines.Latest && row[version] >= leader[version] ||
			mode == engines.Earliest && row[version] < leader[version] {
			best[row[key]] = row
		}
	}
	for _, row := range best {
		left = append(left, row)
	}
	return left
}

func inMode(action engines.Action, mode engines.DeleteMode) engines.Action {
	action.DeleteMode = mode
	return action
}

func (f *fixture) removeAndUndo(action engines.Action) {
	f.t.Helper()
	if run := f.deduplicate(action); run.Removal != nil {
		f.undo(run, run.Removal.RowsToRemove)
	}
}

func testPackingAroundLargeFile(t *testing.T, store Store) {
	random, large := rand.New(rand.NewPCG(1, 0)), Rows("2|a|new", "3|b|old")
	for id := 5; id < 2000; id++ {
		large = append(large, Row{strconv.Itoa(id), strconv.Itoa(id), fmt.Sprint(random.Uint64(), random.Uint64())})
	}
	f := newFixture(t, store, Columns("id int, key text, note text"), Rows("1|a|old"), large, Rows("4|b|new"))
	require.EqualValues(t, 2, f.optimize(t.Context(), engines.Optimize{TargetSize: 16 << 10}).FilesRewritten)
	require.EqualValues(t, 2, f.deduplicate(By("key")).Removal.RowsToRemove)
	require.Subset(t, f.rows(), Rows("2|a|new", "4|b|new"))
}

func testUndecidedKeys(t *testing.T, store Store) {
	f := newOrders(t, store)
	require.Zero(t, f.preview(By("key")).UndecidedKeys)
	// A store that compacts by overwriting shows no rewrite in its history until it deletes from the new file.
	store.Compact(t, f.name)
	store.DeleteWhere(t, f.name, Cell{"key", "c"})
	require.EqualValues(t, 2, f.preview(By("key")).UndecidedKeys)

	// A later commit decides the survivor of key a. Our own rewrite cannot recover the write order of key b.
	f.append(Rows("7|a|0"))
	f.optimize(t.Context(), engines.Optimize{ReadOrder: new(true)})
	found := f.preview(By("key"))
	require.EqualValues(t, 1, found.UndecidedKeys)
	RequireWarning(t, found.Warnings, engines.WarnUndecidedKeys)
	require.Zero(t, f.preview(latestOrder).UndecidedKeys)
}
