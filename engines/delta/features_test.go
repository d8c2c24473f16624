package delta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
)

func TestWhatIsNotImplementedIsRefusedByName(t *testing.T) {
	for name, definition := range map[string]string{
		"appendOnly":                 `appendOnly="TRUE"`,
		"icebergCompatV1":            `features([], ["icebergCompatV1"])`,
		"collations":                 `features([], ["domainMetadata", "collations"])`,
		"catalogManaged":             `features(["catalogManaged"])`,
		"writer version 8":           `{"minReaderVersion": 1, "minWriterVersion": 8}`,
		"reader version 4":           `{"minReaderVersion": 4, "minWriterVersion": 7}`,
		"rowTracking":                `features([], ["rowTracking", "domainMetadata"]), enableRowTracking="true"`,
		"delta.logRetentionDuration": `logRetentionDuration="a while"`,
	} {
		t.Run(name, func(t *testing.T) {
			byHand(t, "define(path, fields, "+definition+")\ncommit(path, [new_file(path, orders)])").requireRunRefused(latestOrder, name)
		})
	}
}

func TestATableThatCannotBeChangedCanBeScanned(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.appendOnly": "true"})
	found, err := enginetest.Preview(t.Context(), f.engine, f.on(latestOrder), 0)
	require.NoError(t, err)
	require.EqualValues(t, 3, found.RowsToRemove)
	require.True(t, enginetest.RequireWarning(t, found.Warnings, "append_only").Refuses)
}

func TestAFeatureThatComesDuringTheRunStopsIt(t *testing.T) {
	f := newOrders(t, nil)
	ctx := enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() {
		f.python(`commit(path, [{"protocol": features([], ["fromTheFuture"])}])`)
	})
	require.ErrorContains(t, f.start(latestOrder).Finish(ctx), "fromTheFuture")
	f.requireIDs("1 2 3 4 5 6")
}

func TestCommitTimestampsRiseEvenAfterAFastClock(t *testing.T) {
	f := byHand(t, `
define(path, fields, features([], ["inCommitTimestamp"]), enableInCommitTimestamps="true", checkpointInterval="2")
with open(f"{path}/_delta_log/{1:020}.json", "w") as out:
    print(json.dumps({"commitInfo": {"inCommitTimestamp": 4000000000000}}), json.dumps(new_file(path, orders)), sep="\n", file=out)`)
	driver := f.deduplicate(latestOrder)
	driver.Engine = f.store.Engine(t) // It starts from the checkpoint.
	f.undo(driver)
	f.python(`assert [each[0]["commitInfo"]["inCommitTimestamp"] for each in commits(path)[2:]] == [4000000000001, 4000000000002]`)
}

func TestRowsKeepTheirIDsAndNewOnesGetFreshIDs(t *testing.T) {
	f := byHand(t, `
define(path, fields, features(["deletionVectors"], ["rowTracking", "domainMetadata", "clustering"]),
       enableRowTracking="true", enableDeletionVectors="true", dataSkippingNumIndexedCols="0")
domain = lambda name, **state: {"domainMetadata": {"domain": name, "configuration": json.dumps(state), "removed": False}}
commit(path, [new_file(path, orders, baseRowId=10, defaultRowCommitVersion=1, clusteringProvider="liquid", tags={"ZCUBE_ID": "z"}),
              domain("delta.rowTracking", rowIdHighWaterMark=15), domain("delta.clustering", clusteringColumns=[["key"]])])`)
	driver := f.deduplicate(withBackup(latestOrder))
	f.requireIDs("3 5 6")
	f.undo(driver)
	f.python(`
log = commits(path)
old, new = live_files(log)
assert (old["baseRowId"], old["defaultRowCommitVersion"], old["clusteringProvider"], old["tags"]) == (10, 1, "liquid", {"ZCUBE_ID": "z"}), old
assert actions(log, "remove")[0]["baseRowId"] == 10 and log[2][0]["commitInfo"]["tags"] == {"delta.rowTracking.preserved": "true"}
assert (new["baseRowId"], new["defaultRowCommitVersion"], "clusteringProvider" in new) == (16, 3, False), new
assert json.loads(new["stats"])["minValues"] == {"key": "a"}, new
assert [json.loads(each["configuration"]) for each in actions(log[2:], "domainMetadata")] == [{"rowIdHighWaterMark": 18}]`)

	// The backup takes none of these features, so any writer can use it.
	f.store.Append(t, driver.Backup.Table, enginetest.Rows("7|d"))
	require.Len(t, f.store.Rows(t, driver.Backup.Table), 7)
}

func TestUndoPutsNoRowIntoATableThatItMayNotFit(t *testing.T) {
	for reason, definition := range map[string]string{
		`the constraint "late"`:   `fields, constraints_late="id > 2"`,
		`NOT NULL on "more"`:      `[*fields, column("more", "long") | {"nullable": False}]`,
		`"key" has another type`:  `[fields[0], column("key", "long")]`,
		"other partition columns": `fields, partitions=["key"]`,
	} {
		f := byHand(t, "define(path, fields)\ncommit(path, [new_file(path, orders)])")
		driver := f.deduplicate(latestOrder)
		f.python(ordersInPython + "define(path, " + definition + ")")
		f.requireUndoRefused(driver, reason)
	}
}

func TestUndoBringsNoNarrowFileBackOnceWideningIsDropped(t *testing.T) {
	f := byHand(t, `
define(path, [column("id", "long", {"delta.typeChanges": [{"fromType": "integer", "toType": "long"}]}), fields[1]], features(["typeWidening"]))
commit(path, [new_file(path, orders.set_column(0, "id", orders["id"].cast(pa.int32())))])`)
	driver := f.deduplicate(latestOrder)
	f.python(ordersInPython + "define(path, fields)")
	f.requireUndoRefused(driver, `"id" has another type`)
}

func TestUndoFollowsAColumnThatWasAddedInFront(t *testing.T) {
	f := byHand(t, `
define(path, fields, partitions=["key"], constraints_early="id > 0")
commit(path, [new_file(path, pa.table({"id": [1, 2]}), {"key": "a"}), new_file(path, pa.table({"id": [3]}), {"key": "b"})])`)
	driver := f.deduplicate(latestOrder)
	f.python(ordersInPython + `
define(path, [fields[0], column("more", "long"), fields[1]], partitions=["key"], constraints_early="id > 0")
commit(path, [removal(add) for add in live_files(commits(path)) if add["partitionValues"]["key"] == "b"])`)
	f.undo(driver)
	require.ElementsMatch(t, enginetest.Rows("1|␀|a", "2|␀|a"), f.rows())
}
