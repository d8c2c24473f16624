package tombstones_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
)

var record = flag.Bool("record", false, "write testdata/v1.keys")

func start(f *laketest.Fixture) *enginetest.Driver {
	run := f.Start("key")
	run.Job.Action.DeleteWhen = "region = 'gone'"
	return run
}

func apply(t *testing.T, f *laketest.Fixture) *enginetest.Driver {
	t.Helper()
	run := start(f)
	require.NoError(t, run.Finish(t.Context()))
	return run
}

func tombstoneFiles(f *laketest.Fixture) []string {
	return slices.DeleteFunc(f.StoredFiles(), func(path string) bool { return !strings.Contains(path, "/_onerow_deletes/") })
}

func TestFilesAreMergedAndAnUndoTakesOnlyItsOwnTombstonesOut(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	var runs []*enginetest.Driver
	var late []string
	for key := range 20 {
		f.Append(fmt.Sprintf("%d|%d|gone", 100+key, key))
		runs, late = append(runs, apply(t, f)), append(late, fmt.Sprintf("%d|%[1]d|eu", key))
	}
	require.LessOrEqual(t, len(tombstoneFiles(f)), 8)

	_, err := runs[3].Undo(t.Context(), false)
	require.NoError(t, err)
	f.Store.DeleteWhere(t, f.Name, enginetest.Cell{Column: "id", Value: "103"})
	// Without its history, the table no longer says which runs were committed or undone.
	f.Append(late...)
	_, err = enginetest.Vacuum(t.Context(), f.Engine, engines.Vacuum{Table: f.Name.String(), Retain: "0s", Force: true, ReleaseUndo: true}, 4*engines.Day)
	require.NoError(t, err)
	require.Empty(t, f.Load().CommitKeys(""))
	apply(t, f)
	f.RequireIDs("3")
}

func TestARollbackForgetsTheDeletesAfterIt(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	f.Append("5|1|gone", "2|2|eu", "3|3|eu")
	apply(t, f)
	before := f.Version()
	for _, marker := range []string{"6|2|gone", "7|3|gone"} {
		f.Append(marker)
		apply(t, f)
	}
	f.RequireIDs("")
	f.Store.RollBack(t, f.Name, before)
	f.Append("1|1|eu")
	apply(t, f)
	f.RequireIDs("2 3")
}

func TestVacuumRemovesOnlyExpiredTombstones(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	f.Append("5|1|gone")
	apply(t, f)
	for _, later := range []struct {
		time.Duration
		files int
	}{{6 * engines.Day, 1}, {7 * engines.Day, 0}} {
		_, err := f.VacuumAll(later.Duration)
		require.NoError(t, err)
		require.Len(t, tombstoneFiles(f), later.files)
	}
}

func TestADamagedFileStopsTheRun(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	f.Append("5|1|gone")
	apply(t, f)
	f.Append("1|1|eu", "2|2|eu")
	path := tombstoneFiles(f)[0]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	flipped := slices.Clone(whole)
	flipped[len(flipped)-8] ^= 1
	for _, damaged := range [][]byte{flipped, whole[:len(whole)-1], nil} {
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		enginetest.RequireKind(t, engines.Failed, start(f).Finish(t.Context()), filepath.Base(path), "is damaged")
		f.RequireIDs("1 2")
	}
}

func TestTheFirstFormatIsStillRead(t *testing.T) {
	f := laketest.NewFixture(t, laketest.Options{}, "")
	run := func() {
		driver := f.Start("key", "region")
		driver.Job.Action.DeleteWhen, driver.Job.Action.RememberDeletes = "id >= 100", "36500d"
		require.NoError(t, driver.Finish(t.Context()))
	}
	if *record {
		f.Append("100|-1|é", "101|␀|eu")
	} else {
		f.Append("100|9|other")
	}
	run()
	from, to := "testdata/v1.keys", tombstoneFiles(f)[0]
	if *record {
		from, to = to, from
	}
	stored, err := os.ReadFile(from)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(to, stored, 0o600))

	f.Append("1|-1|é", "2|␀|eu", "3|-1|eu")
	run()
	f.RequireIDs("3")
}
