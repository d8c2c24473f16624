package delta_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
)

func TestMappedColumnsAreFoundAfterTheySwapNames(t *testing.T) {
	for _, mode := range []string{"name", "id"} {
		t.Run(mode, func(t *testing.T) {
			f := byHand(t, `
mode = "`+mode+`"
def mapped(*names):
    kinds = ["long", "string", "string", "string"]
    notes = lambda i: {"delta.columnMapping.id": i + 1, "delta.columnMapping.physicalName": f"col-{i}"}
    define(path, [column(name, kinds[i], notes(i)) for i, name in enumerate(names)], {"minReaderVersion": 2, "minWriterVersion": 5},
           [names[3]], columnMapping_mode=mode, columnMapping_maxColumnId="4")
def stored(ids, keys, region):
    data = pa.table([ids, list(keys), ["x"] * len(ids)], names=["col-0", "col-1", "col-2"])
    # What the mode does not go by is misleading.
    numbers = [1, 2, 3] if mode == "id" else [1, 3, 2]
    names = data.column_names if mode == "name" else ["col-0", "col-2", "col-1"]
    schema = pa.schema([pa.field(names[i], data[i].type, metadata={"PARQUET:field_id": str(numbers[i])}) for i in range(3)])
    commit(path, [new_file(path, pa.table(data.columns, schema=schema), {"col-3": region})])
mapped("id", "note", "key", "area")
stored([1, 2, 3], "abb", "eu")
stored([4, 5], "aa", "us")
mapped("id", "key", "note", "region")`)
			driver := f.deduplicate(withBackup(enginetest.Latest(enginetest.By("key", "region"), "id")))
			// delta-rs cannot read by id. The first column is the same either way.
			ids := func(table engines.TableName) []int {
				return deltatest.Python[[]int](t, f.store, table, `
by_name = DeltaTable(path).metadata().configuration["delta.columnMapping.mode"] == "name"
parts = [query(DeltaTable(path))] if by_name else [pq.read_table(f"{path}/{add['path']}") for add in live_files(commits(path))]
result = sorted(number for part in parts for number in part[0].to_pylist())`)
			}
			require.Equal(t, []int{1, 3, 5}, ids(f.name))
			require.Equal(t, []int{1, 2, 3, 4, 5}, ids(driver.Backup.Table))
			f.python(`
stats = [json.loads(add["stats"]) for add in actions(commits(path)[-1:], "add")]
assert [each["maxValues"] for each in stats] == [{"col-0": 3, "col-1": "b", "col-2": "x"}, {"col-0": 5, "col-1": "a", "col-2": "x"}], stats`)
			f.undo(driver)
			require.Equal(t, []int{1, 2, 3, 4, 5}, ids(f.name))
		})
	}
}

func TestAMappingThatTheProtocolDoesNotBackIsIgnored(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.columnMapping.mode": "id"})
	f.deduplicate(latestOrder)
	f.requireIDs("3 5 6")
}

func TestWidenedAndAddedKeysMatchAcrossFiles(t *testing.T) {
	f := byHand(t, `
import datetime, decimal
changes = {"n": ("integer", "decimal(12,2)"), "f": ("float", "double"), "at": ("date", "timestamp_ntz")}
wide = [column(name, to, {"delta.typeChanges": [{"fromType": was, "toType": to}]}) for name, (was, to) in changes.items()]
define(path, [column("id", "long"), *wide, column("late", "string")], features(["typeWidening", "timestampNtz"]))
narrow = pa.table({"id": [1, 2], "n": pa.array([7, 8], pa.int32()), "f": pa.array([0.1, 0.1], pa.float32()), "at": [datetime.date(2026, 3, 4)] * 2})
limits = {"n": 7, "f": 0.1, "at": "2026-03-04"}
commit(path, [new_file(path, narrow, stats=json.dumps({"numRecords": 2, "minValues": limits, "maxValues": limits | {"n": 8}}))])
commit(path, [new_file(path, pa.table({
    "id": [3, 4], "n": pa.array([decimal.Decimal(7), decimal.Decimal(8)], pa.decimal128(12, 2)), "f": narrow["f"].cast(pa.float64()),
    "at": [datetime.datetime(2026, 3, 4)] * 2, "late": [None, "x"]}))])`)
	action := where(enginetest.Latest(enginetest.By("n", "f", "at", "late"), "id"), "n >= 7 AND f > 0.1 AND at = '2026-03-04'")
	action.NullKeys = engines.NullKeys("equal")
	driver := f.deduplicate(action)
	f.requireIDs("2 3 4")
	f.undo(driver)
	f.requireIDs("1 2 3 4")
}

func TestPartitionValuesAreKeysInAnyFormat(t *testing.T) {
	f := byHand(t, `
kinds = {"at": "timestamp", "amount": "decimal(5,2)", "ratio": "double", "note": "string"}
define(path, [column("id", "long"), *(column(name, kind) for name, kind in kinds.items())], partitions=list(kinds))
for number, values in enumerate([
    ["2026-03-04 10:00:00", "1.50", "1.0E2", "a b%20+=é"],
    ["2026-03-04T10:00:00.000000Z", "1.50", "100", "a b%20+=é"],
    ["2026-03-04 10:00:00.000001", "1.50", "100", "a b%20+=é"],
    [None, None, None, None],
    ["", "", "", ""],
], start=1):
    commit(path, [new_file(path, pa.table({"id": [number]}), dict(zip(kinds, values)), f"note={values[3]}/{number} 100%.parquet")])`)
	action := enginetest.By("at", "amount", "ratio", "note")
	action.NullKeys = engines.NullKeys("equal")
	driver := f.deduplicate(action)
	f.requireIDs("2 3 5")
	f.undo(driver)
	f.requireIDs("1 2 3 4 5")
}

func TestStatisticsSkipFilesAndMissNoRow(t *testing.T) {
	f := byHand(t, `
import datetime
define(path, [*fields, column("at", "timestamp")])
def stored(ids, key, micros, greatest):
    at = datetime.datetime(2026, 3, 4, 0, 0, 0, micros, datetime.UTC)
    least = {"key": key[:4], "at": at.isoformat(timespec="milliseconds").replace("+00:00", "Z")}
    stats = json.dumps({"numRecords": 2, "minValues": least, "maxValues": least | {"key": greatest}})
    commit(path, [new_file(path, pa.table({"id": ids, "key": [key] * 2, "at": [at] * 2}), stats=stats)])
stored([1, 2], "long😀", 999, "long")
stored([3, 4], "long😀", 999, "long\ufffd")
stored([5, 6], "other", 999, "othe")
stored([7, 8], "long😀", 5000, "long")`)
	var opened atomic.Int64
	ctx := faults.With(t.Context(), func(point faults.Point) error {
		if point == faults.OpeningFile {
			opened.Add(1)
		}
		return nil
	})
	action := where(latestOrder, "key = 'long😀' AND at = '2026-03-04 00:00:00.000999'")
	_, err := enginetest.Preview(ctx, f.engine, f.on(action), 0)
	require.NoError(t, err)
	require.EqualValues(t, 2, opened.Load())
	f.deduplicate(action)
	f.requireIDs("4 5 6 7 8")
}

func TestOtherReadersFindEveryRowByOurStatistics(t *testing.T) {
	f := newFixture(t, nil)
	f.store.Create(t, f.name, enginetest.Columns("id int, key text, at timestamp, amount decimal, day date, score float, pair struct"))
	const rest = `|ééééééééééééééééééééééééééééééééé😀|2026-03-04T00:00:00.000999Z|12345678901234567890.1234|2026-03-04|NaN|{"n":1,"s":"x"}`
	f.store.Append(t, f.name, enginetest.Rows("1"+rest, "2"+rest, "3|a|␀|␀|␀|1|␀"))
	f.deduplicate(latestOrder)
	f.python(`
table = DeltaTable(path)
tests = ["key = '" + "é" * 33 + "😀'", "at >= '2026-03-04T00:00:00.000999Z'", "amount > 12345678901234567890", "day = '2026-03-04'", "pair.n = 1"]
for test in tests:
    assert query(table, "select id from t where " + test)["id"].to_pylist() == [2], test
stats = json.loads(live_files(commits(path))[0]["stats"], parse_float=str)
assert stats["maxValues"] == {"id": 3, "key": "é" * 32 + "\U0010ffff", "at": "2026-03-04T00:00:00.001Z",
    "amount": "12345678901234567890.1234", "day": "2026-03-04", "pair": {"n": 1, "s": "x"}}, stats
assert stats["nullCount"]["pair"] == {"n": 1, "s": 1} and stats["minValues"]["at"] == "2026-03-04T00:00:00.000Z", stats`)
}

func TestColumnsThatTheTableKeepsOutOfTheLogStayOut(t *testing.T) {
	for property, value := range map[string]string{"dataSkippingNumIndexedCols": "1", "dataSkippingStatsColumns": "`ID`"} {
		f := byHand(t, `
define(path, fields, `+property+`="`+value+`")
commit(path, [new_file(path, orders)])`)
		f.deduplicate(latestOrder)
		f.python(`
stats = json.loads(live_files(commits(path))[0]["stats"])
assert stats == {"numRecords": 3, "minValues": {"id": 3}, "maxValues": {"id": 6}, "nullCount": {"id": 0}}, stats`)
	}
}
