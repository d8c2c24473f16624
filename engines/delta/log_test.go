package delta_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
)

// forgetCommits leaves readers nothing but the newest checkpoint and its own commit.
const forgetCommits = `
for name in sorted(os.listdir(path + "/_delta_log")):
    if name[:20] < f"{json.load(open(path + '/_delta_log/_last_checkpoint'))['version']:020}":
        os.remove(f"{path}/_delta_log/{name}")
`

func TestOurCheckpointHoldsTheWholeState(t *testing.T) {
	f := byHand(t, `
define(path, [*fields, column("region", "string")], features(["deletionVectors"], ["domainMetadata"]), ["region"],
       enableDeletionVectors="true", checkpointInterval="3")
domain = lambda name, removed: {"domainMetadata": {"domain": name, "configuration": "{}", "removed": removed}}
old, recent = (new_file(path, orders, {"region": None}, name) for name in ("old", "recent"))
commit(path, [new_file(path, orders, {"region": None}, "live"), old, recent, domain("kept", False), domain("dropped", False)])
expired = {"remove": removal(old["add"])["remove"] | {"deletionTimestamp": 1}}
commit(path, [expired, removal(recent["add"]), domain("dropped", True), {"txn": {"appId": "loader", "version": 7}}])`)
	f.deduplicate(latestOrder)
	f.python(`
rows = pq.read_table(f"{path}/_delta_log/{3:020}.checkpoint.parquet").to_pylist()
held = lambda kind, field: sorted(row[kind][field] for row in rows if row[kind])
assert (held("add", "path"), held("remove", "path"), held("domainMetadata", "domain")) == (["live"], ["live", "recent"], ["kept"]), rows
assert json.load(open(path + "/_delta_log/_last_checkpoint"))["size"] == len(rows)` + forgetCommits + `
assert DeltaTable(path).transaction_version("loader") == 7`)
	require.ElementsMatch(t, enginetest.Rows("3|c|␀", "5|a|␀", "6|b|␀"), f.rows())
	f.engine = f.store.Engine(t)
	require.Equal(t, engines.Stats{Rows: 3, MaxCopies: 1}, f.deduplicate(latestOrder).Found.Stats)
}

func TestOtherWritersBuildOnOurCheckpoint(t *testing.T) {
	f := newFixture(t, map[string]string{"delta.checkpointInterval": "2"})
	layout := ordersLayout
	layout.PartitionBy = "key"
	f.store.Create(t, f.name, layout)
	f.store.Append(t, f.name, enginetest.Rows("1|␀", "2|␀"))
	action := latestOrder
	action.NullKeys = engines.NullKeys("equal")
	f.deduplicate(action)
	f.python(forgetCommits)
	f.store.Append(t, f.name, enginetest.Rows("3|a"))
	f.python(`DeltaTable(path).create_checkpoint()` + forgetCommits)
	f.requireIDs("2 3")
}

func TestTypedStatisticsSurviveOurCheckpoints(t *testing.T) {
	f := newFixture(t, map[string]string{
		"delta.checkpointInterval": "2", "delta.checkpoint.writeStatsAsStruct": "true", "delta.checkpoint.writeStatsAsJson": "false",
	})
	layout := enginetest.Columns("id int, key text, at timestamp, amount decimal, day date, pair struct, list int-list, region int")
	layout.PartitionBy = "region"
	f.store.Create(t, f.name, layout)
	const rest = `|a|2026-03-04T00:00:00.25Z|1.5|2026-03-04|{"n":1,"s":"x"}|[1]|7`
	f.store.Append(t, f.name, enginetest.Rows("1"+rest, "2"+rest))
	f.deduplicate(latestOrder)
	const check = `
import datetime, decimal
rows = pq.read_table(sorted(glob.glob(path + "/_delta_log/*.parquet"))[-1]).to_pylist()
add, = [row["add"] for row in rows if row["add"] and row["add"]["stats_parsed"]["minValues"]["id"] == 2]
assert "stats" not in add and add["partitionValues_parsed"] == {"region": 7} and add["stats_parsed"]["numRecords"] == 1, add
assert add["stats_parsed"]["maxValues"] == {"id": 2, "key": "a", "at": datetime.datetime(2026, 3, 4, 0, 0, 0, 250000, datetime.UTC),
    "amount": decimal.Decimal("1.5"), "day": datetime.date(2026, 3, 4), "pair": {"n": 1, "s": "x"}}, add` + forgetCommits
	f.python(check)

	f.python(`
copies = pa.table({"id": [3, 4], "key": ["b", "b"]})
commit(path, [new_file(path, copies, {"region": "8"})], 3)`)
	f.engine = f.store.Engine(t)
	f.deduplicate(latestOrder)
	f.python(check)
	f.requireIDs("2 4")
}

func TestAFailedCheckpointFailsNoCommit(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.checkpointInterval": "2"})
	committing, failed := false, false
	ctx := faults.With(t.Context(), func(point faults.Point) error {
		committing = committing || point == faults.BeforeCommit
		if committing && point == faults.WritingFile {
			failed = true
			return enginetest.ErrInjected
		}
		return nil
	})
	driver := f.start(latestOrder)
	require.NoError(t, driver.Finish(ctx))
	require.True(t, failed)
	require.EqualValues(t, 3, driver.Removal.RowsToRemove)
	f.requireIDs("3 5 6")
}

func TestUnusableCheckpointsArePassedOver(t *testing.T) {
	f := newOrders(t, nil)
	f.python(`
pq.write_table(pa.table({"x": [1]}), f"{path}/_delta_log/{1:020}.checkpoint.{1:010}.{2:010}.parquet")
open(f"{path}/_delta_log/{1:020}.checkpoint.parquet", "w").write("PAR1")`)
	require.EqualValues(t, 3, f.deduplicate(latestOrder).Removal.RowsToRemove)
}

func TestADamagedLogIsNamedAndNotGuessedAt(t *testing.T) {
	f := newOrders(t, nil)
	f.store.Append(t, f.name, enginetest.Rows("7|a"))
	commit := f.store.Path(f.name, "_delta_log", "00000000000000000001.json")
	require.NoError(t, os.WriteFile(commit, []byte(`{"add":{"path":"secret`), 0o600))
	_, err := f.engine.Describe(t.Context(), f.name)
	enginetest.RequireKind(t, engines.Failed, err, commit, "line 1")
	require.NotContains(t, err.Error(), "secret")

	require.NoError(t, os.Remove(commit))
	_, err = f.engine.Describe(t.Context(), f.name)
	enginetest.RequireKind(t, engines.Failed, err, commit, "does not exist")
}

func TestTheRowCommittedLastStaysWhateverTheClocksSay(t *testing.T) {
	f := byHand(t, `
define(path, fields)
stored = lambda ids, keys, time, **more: new_file(path, pa.table({"id": ids, "key": list(keys)}), modificationTime=time, **more)
small = [stored([1], "a", 9000), stored([2], "b", 9000)]
for file in [*small, stored([3, 4], "ac", 5000), stored([5], "c", 5000)]:
    commit(path, [file])
commit(path, [*(removal(file["add"], False) for file in small), stored([1, 2], "ab", 20000, dataChange=False)])
DeltaTable(path).create_checkpoint()`)
	f.deduplicate(enginetest.By("key"))
	f.requireIDs("2 3 5")
}

func TestFileTimesGiveTheOrderOnceTheCommitsAreGone(t *testing.T) {
	f := byHand(t, `
define(path, fields)
for number, (name, time) in enumerate([("c", 1000), ("a", 3000), ("b", 2000)]):
    commit(path, [new_file(path, pa.table({"id": [number], "key": ["a"]}), name=name, modificationTime=time)])
commit(path, [])
DeltaTable(path).create_checkpoint()`+forgetCommits)
	f.deduplicate(enginetest.By("key"))
	f.requireIDs("1")
}

func TestUndoOutlivesAnotherWritersCheckpointAndCleanUp(t *testing.T) {
	f := newOrders(t, withVectors)
	f.python(`DeltaTable(path).create_checkpoint()`)
	driver := f.deduplicate(latestOrder)
	f.store.Append(t, f.name, enginetest.Rows("7|d"))
	f.python(`
for version in (0, 1):
    os.utime(f"{path}/_delta_log/{version:020}.json", (1, 1))
DeltaTable(path).create_checkpoint()
DeltaTable(path).cleanup_metadata()
assert not os.path.exists(f"{path}/_delta_log/{0:020}.json")`)
	driver.Engine = f.store.Engine(t)
	f.undo(driver)
	f.requireIDs("1 2 3 4 5 6 7")
}

func TestUndoIsPromisedForTheShortestRetention(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.deletedFileRetentionDuration": "interval 2 weeks", "delta.logRetentionDuration": "interval 3 days"})
	require.Equal(t, 3*engines.Day, f.deduplicate(latestOrder).Removal.KeptFor)
}

func TestUndoSaysWhenItsStateIsGone(t *testing.T) {
	for _, deletion := range []string{
		`DeltaTable(path).vacuum(0, dry_run=False, enforce_retention_duration=False)`,
		`DeltaTable(path).create_checkpoint()` + forgetCommits,
	} {
		f := newOrders(t, nil)
		driver := f.deduplicate(latestOrder)
		f.python(deletion)
		f.requireUndoRefused(driver, "keeps no state from before run "+driver.Job.RunID)
	}
}

func TestUndoAfterARestoreDoublesNoRow(t *testing.T) {
	f := newFixture(t, nil)
	f.store.Create(t, f.name, ordersLayout)
	// The run only drops a file, so the restore only adds one, as an append would.
	f.store.Append(t, f.name, enginetest.Rows("1|a"))
	f.store.Append(t, f.name, enginetest.Rows("2|a"))
	driver := f.deduplicate(latestOrder)
	f.python(`DeltaTable(path).restore(2)`)
	f.store.Compact(t, f.name)
	f.requireUndoRefused(driver, "was set back")
}

func TestARunWhoseTxnHasExpiredLosesNoVector(t *testing.T) {
	f := newOrders(t, withVectors)
	driver := f.start(latestOrder)
	require.NoError(t, driver.Scan(t.Context()))
	_, err := f.engine.Delete(t.Context(), driver.Job, driver.Found, driver.Journal.Attempt())
	require.NoError(t, err)
	f.python(`
DeltaTable(path).create_checkpoint()
name, = glob.glob(path + "/_delta_log/*.parquet")
rows = pq.read_table(name)
pq.write_table(rows.filter(rows["txn"].is_null()), name)`)
	driver.Engine = f.store.Engine(t)
	t.Logf("the run ended with: %v", driver.Resolve(t.Context()))
	f.requireIDs("3 5 6")
}

func TestACommitNeverLandsInATableThatReplacedItsOwn(t *testing.T) {
	f := newOrders(t, nil)
	ctx := enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() {
		f.store.Drop(t, f.name)
		f.store.Create(t, f.name, ordersLayout)
		f.store.Append(t, f.name, ordersRows)
	})
	enginetest.RequireKind(t, engines.Refused, f.start(latestOrder).Finish(ctx), "not the table that this run began with")
	require.Equal(t, "1", f.store.Version(t, f.name))
}
