package delta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
)

func TestDeletedRowsNeitherCountWinNorReturn(t *testing.T) {
	for _, enabled := range []string{"true", "false"} {
		t.Run("new vectors "+enabled, func(t *testing.T) {
			f := byHand(t, `
define(path, fields, features(["deletionVectors"]), enableDeletionVectors="`+enabled+`")
for storage, ids, keys in [("i", [1, 2, 9], "aba"), ("u", [3, 9, 4], "abc"), ("p", [9, 5], "ca")]:
    file = new_file(path, pa.table({"id": ids, "key": list(keys)}))
    commit(path, [file])
    commit(path, marked(path, file["add"], [ids.index(9)], storage))
commit(path, [new_file(path, pa.table({"id": [6], "key": ["a"]}), stats=None)])`)
			driver := f.deduplicate(withBackup(latestOrder))
			require.Equal(t, []int64{6, 3}, []int64{driver.Removal.Rows, driver.Removal.RowsToRemove})
			f.requireIDs("2 4 6")
			require.Len(t, f.store.Rows(t, driver.Backup.Table), 6)
			f.python(`
log = commits(path)
vectors = {add["path"]: add.get("deletionVector") for add in live_files(log[:-1])}
removes, adds = actions(log[-1:], "remove"), actions(log[-1:], "add")
assert len(removes) == 3 and all(remove["deletionVector"] == vectors[remove["path"]] for remove in removes), removes
assert ["deletionVector" in add for add in adds] == ["` + enabled + `" == "true"] * 2, adds
assert len(actions(log, "protocol")) == len(actions(log, "metaData")) == 1`)
			f.undo(driver)
			f.requireIDs("1 2 3 4 5 6")
		})
	}
}

func TestAFileWithoutStatisticsGetsItsRowCountWithItsVector(t *testing.T) {
	f := byHand(t, `
define(path, fields, features(["deletionVectors"]), enableDeletionVectors="true")
commit(path, [new_file(path, orders, stats=None)])`)
	f.deduplicate(latestOrder)
	f.requireIDs("3 5 6")
	f.python(`assert json.loads(live_files(commits(path))[0]["stats"]) == {"numRecords": 6, "tightBounds": False}`)
}

func TestADamagedVectorStopsTheRun(t *testing.T) {
	f := newOrders(t, withVectors)
	f.store.DeleteWhere(t, f.name, enginetest.Cell{Column: "id", Value: "5"})
	f.python(`
with open(glob.glob(path + "/ab/*.bin")[0], "r+b") as file:
    file.seek(-6, 2)
    file.write(b"\0")`)
	before := f.stored()
	enginetest.RequireKind(t, engines.Failed, f.start(latestOrder).Finish(t.Context()), "deletion vector", "checksum")
	require.Equal(t, before, f.stored())
}

func TestARunThatDoesNotCommitLeavesNothing(t *testing.T) {
	f := newOrders(t, map[string]string{deltatest.DeletionVectors: "true", deltatest.ChangeDataFeed: "true"})
	before := f.stored()
	ctx := faults.With(t.Context(), func(point faults.Point) error {
		if point == faults.BeforeCommit {
			return enginetest.ErrInjected
		}
		return nil
	})
	require.ErrorContains(t, f.start(latestOrder).Finish(ctx), enginetest.ErrInjected.Error())
	require.Equal(t, before, f.stored())
}

func TestTheFeedShowsExactlyTheRowsThatGoAndComeBack(t *testing.T) {
	for _, vectors := range []string{"true", "false"} {
		t.Run("vectors "+vectors, func(t *testing.T) {
			f := newFixture(t, map[string]string{deltatest.ChangeDataFeed: "true", deltatest.DeletionVectors: vectors})
			layout := enginetest.Columns("id int, key text, region text")
			layout.PartitionBy = "region"
			f.store.Create(t, f.name, layout)
			f.store.Append(t, f.name, enginetest.Rows("1|a|eu", "2|b|us", "3|c|us", "4|a|us", "5|a|␀", "6|b|␀"))
			driver := f.deduplicate(latestOrder)
			f.undo(driver)
			require.ElementsMatch(t, enginetest.Rows("2|delete|1", "2|delete|2", "2|delete|4", "3|insert|1", "3|insert|2", "3|insert|4"), f.feed("2"))
		})
	}
}

func TestTheFeedOfAFileThatSparkLeftAChangeTypeIn(t *testing.T) {
	f := byHand(t, `
define(path, fields, {"minReaderVersion": 1, "minWriterVersion": 4}, enableChangeDataFeed="true")
commit(path, [new_file(path, orders.append_column("_change_type", pa.nulls(6, pa.string())))])`)
	f.deduplicate(latestOrder)
	require.ElementsMatch(t, enginetest.Rows("2|delete|1", "2|delete|2", "2|delete|4"), f.feed("2"))
}

func TestSettingsThatChangeDuringARunAreObeyed(t *testing.T) {
	f := byHand(t, `
define(path, fields, features(["deletionVectors"], ["changeDataFeed"]), enableDeletionVectors="true")
commit(path, [new_file(path, orders)])`)
	ctx := enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() {
		f.python(ordersInPython + `define(path, fields, features(["deletionVectors"], ["changeDataFeed"]), enableChangeDataFeed="true")`)
	})
	require.NoError(t, f.start(latestOrder).Finish(ctx))
	require.ElementsMatch(t, enginetest.Rows("3|delete|1", "3|delete|2", "3|delete|4"), f.feed("3"))
	f.python(`assert ["deletionVector" in add for add in live_files(commits(path))] == [False]`)
}
