package delta_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
)

func (f *fixture) optimizeWith(request engines.Optimize) {
	f.t.Helper()
	request.Table = f.name.String()
	_, err := enginetest.Optimize(f.t.Context(), f.engine, request)
	require.NoError(f.t, err)
}

func TestLongValuesInConvertedFilesHideNoRow(t *testing.T) {
	f := byHand(t, `
from deltalake import convert_to_deltalake
os.makedirs(path)
rows = pa.table({"id": [1, 2, 3, 4, 5], "key": ["fig", "kiwi", "plum", "z" * 5000, "a"]})
pq.write_table(rows, f"{path}/part-0.parquet", row_group_size=2)
convert_to_deltalake(path)
write_deltalake(path, pa.table({"id": [6], "key": ["plum"]}), mode="append")`)
	action := where(latestOrder, "key = 'plum'")
	action.Backup = true
	f.deduplicate(action)
	f.requireIDs("1 2 4 5 6")
	require.Equal(t, 1, deltatest.Python[int](t, f.store, f.name, `result = len(DeltaTable(path).to_pyarrow_table(filters=[("key", "=", "fig")]))`))
}

func TestOptimizeKeepsTheBoundsOfINT96AndFloats(t *testing.T) {
	f := byHand(t, `
define(path, [column("at", "timestamp"), column("x", "double"), column("nan", "float")])
for day in (1, 2):
    rows = pa.table({"at": [datetime.datetime(2024, 1, day, 0, 0, 0, 1)], "x": [day - 1.0], "nan": pa.array([[0.1, float("nan")][day - 1]], pa.float32())})
    add = new_file(path, rows, name=f"{day}.parquet")
    pq.write_table(rows, f"{path}/{day}.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    add["add"]["size"] = os.path.getsize(f"{path}/{day}.parquet")
    commit(path, [add])`)
	f.optimizeWith(engines.Optimize{})
	stats := deltatest.Python[string](t, f.store, f.name, `(add,) = live_files(commits(path)); result = add["stats"]`)
	require.Contains(t, stats, `"minValues":{"at":"2024-01-01T00:00:00.000Z","nan":0.1,"x":-0.0}`)
	require.Contains(t, stats, `"maxValues":{"at":"2024-01-02T00:00:00.001Z","x":1.0}`)
}

func TestDoctorFindsWhatRewritingRepairs(t *testing.T) {
	const table = `
define(path, [*fields, column("x", "double")], features(["deletionVectors"]), enableDeletionVectors="true")
rows = pa.table({"id": [1, 2, 3], "key": ["secret", "z" * 5000, None], "x": [1.0, float("nan"), 2.0]})
def plant(**stats):
    add = new_file(path, rows, name="onerow-0123abcd-faulty.parquet", stats=json.dumps({"numRecords": 3} | stats))
    commit(path, [add])
    return add["add"]
`
	for _, c := range []struct{ planted, check, says string }{
		{`plant(minValues={"key": "secret"}, maxValues={"key": ""})`, "statistics", `"key" has values above its upper bound`},
		{`plant(maxValues={"x": 2.0})`, "statistics", `"x" has NaNs`},
		{`plant(nullCount={"id": 3})`, "statistics", `"id" has values, and is recorded as all NULL`},
		{`
changes = marked(path, plant(), [2])
os.rename(f"{path}/ab", f"{path}/onerow-ab")
changes[1]["add"]["deletionVector"]["pathOrInlineDv"] = "onerow-" + changes[1]["add"]["deletionVector"]["pathOrInlineDv"]
commit(path, changes)`, "deletes", "prefix"},
	} {
		t.Run(c.says, func(t *testing.T) {
			f := byHand(t, table+c.planted)
			f.store.AllowWrongStatistics()
			if c.check == "statistics" {
				require.NotEmpty(t, deltatest.StatisticsFaults(t, f.store.Root), "the tests' own check must see it too")
			}
			failed := enginetest.CheckFiles(t, f.engine, f.name)
			require.Len(t, failed, 1)
			for _, part := range []string{c.says, "faulty.parquet", "onerow optimize test/dbo/orders --rewrite-all"} {
				require.Contains(t, failed[c.check], part)
			}
			require.NotContains(t, failed[c.check], "secret")

			f.optimizeWith(engines.Optimize{RewriteAll: true})
			require.Empty(t, enginetest.CheckFiles(t, f.engine, f.name))
		})
	}
}

func TestDoctorAcceptsBoundsThatLeaveOutDeletedRows(t *testing.T) {
	f := byHand(t, `
define(path, fields, features(["deletionVectors"]), enableDeletionVectors="true")
stats = {"numRecords": 6, "minValues": {"id": 2}, "maxValues": {"id": 6}, "tightBounds": True}
commit(path, [new_file(path, orders, stats=json.dumps(stats), deletionVector=vector(path, [0], "u"))])`)
	require.Empty(t, enginetest.CheckFiles(t, f.engine, f.name))
}

func TestDamagedPageIsRefusedByEveryCommandThatReadsIt(t *testing.T) {
	f := byHand(t, `
define(path, [*fields, column("tags", {"type": "array", "elementType": "string", "containsNull": True})])
rows = orders.append_column("tags", pa.array([["healthy"]] * 6))
for name in ("a.parquet", "b.parquet"):
    add = new_file(path, rows.slice(0, 5 + (name < "b")), name=name)
    pq.write_table(pq.read_table(f"{path}/{name}"), f"{path}/{name}", compression="none", write_page_checksum=True, write_statistics=False)
    add["add"]["size"] = os.path.getsize(f"{path}/{name}")
    commit(path, [add])`)
	path := f.store.Path(f.name, "a.parquet")
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.Replace(sound, []byte("healthy"), []byte("wealthy"), 1), 0o600))
	version := f.store.Version(t, f.name)

	require.Contains(t, enginetest.CheckFiles(t, f.engine, f.name)["files"], path)
	_, err = enginetest.Preview(t.Context(), f.engine, f.on(enginetest.By("tags")), 0)
	enginetest.RequireKind(t, engines.Failed, err, path, "checksum")
	_, err = enginetest.Optimize(t.Context(), f.engine, engines.Optimize{Table: f.name.String()})
	enginetest.RequireKind(t, engines.Failed, err, path, "checksum")
	enginetest.RequireKind(t, engines.Failed, f.start(enginetest.Earliest(enginetest.By("key"), "id")).Finish(t.Context()), path, "checksum")
	require.Equal(t, version, f.store.Version(t, f.name))
}
