package delta_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
)

func (f *fixture) tryOptimize() error {
	_, err := enginetest.Optimize(f.t.Context(), f.engine, engines.Optimize{Table: f.name.String()})
	return err
}

// tryVacuum deletes all that it may.
func (f *fixture) tryVacuum() error {
	_, err := enginetest.Vacuum(f.t.Context(), f.engine, engines.Vacuum{Table: f.name.String(), Retain: "0s", Force: true}, 4*engines.Day)
	return err
}

// vacuumCandidates lists what a vacuum would delete after some time.
func (f *fixture) vacuumCandidates(retain string, later time.Duration) (paths []string) {
	request := engines.Vacuum{Table: f.name.String(), Retain: retain, Force: true, DryRun: true}
	cleanup, err := enginetest.Vacuum(f.t.Context(), f.engine, request, later)
	require.NoError(f.t, err)
	for _, file := range cleanup.Files {
		paths = append(paths, file.Path)
	}
	return slices.Sorted(slices.Values(paths))
}

func TestOptimizeFoldsInVectorsAndShowsNothingInTheFeed(t *testing.T) {
	f := newOrders(t, map[string]string{deltatest.DeletionVectors: "true", deltatest.ChangeDataFeed: "true"})
	f.store.Append(t, f.name, enginetest.Rows("7|d"))
	f.deduplicate(latestOrder)
	require.NoError(t, f.tryOptimize())
	f.requireIDs("3 5 6 7")
	require.ElementsMatch(t, enginetest.Rows("3|delete|1", "3|delete|2", "3|delete|4"), f.feed("3"))
	f.python(`
log = commits(path)
adds, removes = actions(log[4:], "add"), actions(log[4:], "remove")
assert [each["dataChange"] for each in adds + removes] == [False] * 3 and "deletionVector" not in adds[0], log[4]
assert [each["deletionVector"]["cardinality"] for each in removes if "deletionVector" in each] == [3], removes
assert DeltaTable(path).history(1)[0]["operation"] == "OPTIMIZE"`)
}

func TestAnAppendOnlyTableIsOptimizedAndVacuumed(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.appendOnly": "true"})
	f.store.Append(t, f.name, enginetest.Rows("7|d"))
	require.NoError(t, f.tryOptimize())
	require.Len(t, f.vacuumCandidates("", 8*engines.Day), 2)
}

func TestOptimizeClustersByTheTablesColumnsAndLeavesWhatAnotherEngineClustered(t *testing.T) {
	f := byHand(t, `
define(path, fields, features([], ["domainMetadata", "clustering"]))
domain = {"domain": "delta.clustering", "configuration": '{"clusteringColumns":[["key"]]}', "removed": False}
commit(path, [new_file(path, orders, clusteringProvider="liquid"), new_file(path, orders), new_file(path, orders), {"domainMetadata": domain}])`)
	require.NoError(t, f.tryOptimize())
	require.NoError(t, f.tryOptimize())
	f.python(`
theirs, ours = live_files(commits(path))
assert len(commits(path)) == 3 and theirs["clusteringProvider"] == "liquid" and "clusteringProvider" not in ours
assert "".join(pq.read_table(f"{path}/{ours['path']}")["key"].to_pylist()) == "aaaaaabbbbcc"`)
}

func TestVacuumCleansTheLogUpToACheckpointThatEveryUndoCanStartFrom(t *testing.T) {
	f := byHand(t, `
define(path, fields, features([], []), logRetentionDuration="interval 10 days")
for version in range(1, 6):
    commit(path, [new_file(path, orders)])
    if version in (2, 4):
        DeltaTable(path).create_checkpoint()`)
	action := latestOrder
	action.UndoFor = "60d"
	driver := f.deduplicate(action)
	f.python(`DeltaTable(path).create_checkpoint()`)
	vacuum := func(later time.Duration, request engines.Vacuum, oldest string) {
		t.Helper()
		request.Table = f.name.String()
		_, err := enginetest.Vacuum(t.Context(), f.engine, request, later)
		require.NoError(t, err)
		f.python(`assert int(min(name for name in os.listdir(path + "/_delta_log") if name[0] == "0")[:20]) == ` + oldest)
	}
	vacuum(9*engines.Day, engines.Vacuum{}, "0")
	vacuum(11*engines.Day, engines.Vacuum{Retain: "12d"}, "0")
	vacuum(11*engines.Day, engines.Vacuum{DryRun: true}, "0")

	checkpoint := f.store.Path(f.name, "_delta_log", "00000000000000000004.checkpoint.parquet")
	whole, err := os.ReadFile(checkpoint)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(checkpoint, whole[:100], 0o600))
	_, err = enginetest.Vacuum(t.Context(), f.engine, engines.Vacuum{Table: f.name.String()}, 11*engines.Day)
	require.ErrorContains(t, err, "4.checkpoint.parquet is damaged")
	require.NoError(t, os.WriteFile(checkpoint, whole, 0o600))

	vacuum(11*engines.Day, engines.Vacuum{}, "4")
	f.undo(driver)
	vacuum(61*engines.Day, engines.Vacuum{}, "6")
	require.Len(t, f.store.Rows(t, f.name), 30)
}

func TestVacuumGoesByWhenAFileWasRemoved(t *testing.T) {
	f := byHand(t, `
define(path, fields, features(["deletionVectors"], ["changeDataFeed"]), setTransactionRetentionDuration="1 hour")
def days_ago(days, changes):
    at = int(time.time() - days * 86400) * 1000
    changes = [{"remove": each["remove"] | {"deletionTimestamp": at}} if "remove" in each else each for each in changes]
    with open(f"{path}/_delta_log/{len(commits(path)):020}.json", "w") as out:
        print(*map(json.dumps, [{"commitInfo": {"timestamp": at}}, *changes]), sep="\n", file=out)
feed = lambda name: {"cdc": new_file(path, orders, name="_change_data/" + name, dataChange=False)["add"]}
live, old, recent = (new_file(path, orders, name=name) for name in ("live a+b%41", "old", "recent"))
days_ago(25, [live, old, recent])
first = marked(path, live["add"], [0])
days_ago(20, [removal(old["add"]), feed("old"), *first])
days_ago(10, marked(path, first[1]["add"], [0, 1], "p"))
days_ago(2, [removal(recent["add"]), feed("recent")])
DeltaTable(path).create_checkpoint()
for name in glob.glob(path + "/**", recursive=True):
    os.utime(name, (1, 1))`)
	// The checkpoint has dropped the tombstones that are over a week old.
	require.Empty(t, f.vacuumCandidates("21d", 0))
	require.Equal(t, []string{"_change_data/old", "old"}, f.vacuumCandidates("15d", 0))
	byDefault := f.vacuumCandidates("", 0)
	require.Len(t, byDefault, 3)
	require.True(t, strings.HasPrefix(byDefault[1], "ab/deletion_vector_"), byDefault)
	require.NoError(t, f.tryVacuum())
	f.requireIDs("3 4 5 6")
}

func TestVacuumKeepsOnlyTheVersionsThatAnUndoReads(t *testing.T) {
	f := newOrders(t, withVectors)
	f.store.DeleteWhere(t, f.name, enginetest.Cell{Column: "id", Value: "3"})
	driver := f.deduplicate(latestOrder)
	f.python(`
later = new_file(path, pa.table({"id": [7], "key": ["d"]}), name="later")
commit(path, [later])`)
	require.NoError(t, f.tryOptimize())
	require.Equal(t, []string{"later"}, f.vacuumCandidates("0s", 4*engines.Day))
	require.NoError(t, f.tryVacuum())
	f.undo(driver)
	f.requireIDs("1 2 4 5 6 7")
}

func TestVacuumTakesWhatAnUndoNeededOnceItsTimeIsUp(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.logRetentionDuration": "1 millisecond"})
	driver := f.deduplicate(latestOrder)
	require.Empty(t, f.vacuumCandidates("", 6*engines.Day))
	require.NoError(t, f.tryVacuum())
	f.requireUndoRefused(driver, "vacuumed")
}

func TestVacuumDeletesNothingIfItCannotReadTheLog(t *testing.T) {
	f := newOrders(t, nil)
	f.store.DeleteWhere(t, f.name, enginetest.Cell{Column: "id", Value: "3"})
	f.python(`DeltaTable(path).create_checkpoint()`)
	require.NoError(t, os.WriteFile(f.store.Path(f.name, "_delta_log", "00000000000000000001.json"), []byte("{"), 0o600))
	before := f.stored()
	require.ErrorContains(t, f.tryVacuum(), "no file was deleted")
	require.Equal(t, before, f.stored())
}

func TestVacuumIsAdvisedUntilItHasRun(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.deletedFileRetentionDuration": "interval 0 seconds"})
	f.store.DeleteWhere(t, f.name, enginetest.Cell{Column: "id", Value: "3"})
	advice := func() string {
		health, err := f.engine.(engines.Optimizer).Health(t.Context(), f.name)
		require.NoError(t, err)
		return health.Advice
	}
	require.Equal(t, "vacuum", advice())
	require.NoError(t, f.tryVacuum())
	require.Empty(t, advice())
}
