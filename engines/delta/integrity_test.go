package delta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
)

// fourCommits are the versions 1 to 4, of two files each. checksum writes a version's totals as Spark does.
const fourCommits = `
define(path, fields)
for _ in range(4):
    commit(path, [new_file(path, orders), new_file(path, orders)])
log = lambda version, ending="json": f"{path}/_delta_log/{version:020}.{ending}"
def edit(name, change):
    text = change(open(name).read())
    open(name, "w").write(text)
def checksum(version):
    files = live_files(commits(path)[:version + 1])
    json.dump({"numFiles": len(files), "tableSizeBytes": sum(file["size"] for file in files)}, open(log(version, "crc"), "w"))
drop_last_line = lambda text: "".join(text.splitlines(True)[:-1])
`

func (f *fixture) vacuumLater() error {
	_, err := enginetest.Vacuum(f.t.Context(), f.engine, engines.Vacuum{Table: f.name.String()}, 30*engines.Day)
	return err
}

func TestALogThatHasLostFilesIsRefusedBeforeAnyIsDeleted(t *testing.T) {
	const checkpoint = "DeltaTable(path).create_checkpoint()\n"
	for name, example := range map[string]struct {
		damage, named string
		// onlyVacuum is set where the newest state is still right.
		onlyVacuum bool
	}{
		"an empty commit":   {damage: `os.truncate(log(2), 0)`, named: "02.json"},
		"a commit of zeros": {damage: `edit(log(2), lambda text: "\0" * len(text))`, named: "02.json"},
		"a garbled action":  {damage: `edit(log(2), lambda text: text.replace('"add"', '"adf"', 1))`, named: "02.json"},
		"a garbled path":    {damage: `edit(log(2), lambda text: text.replace("part-", "qart-", 1))`, named: "qart-"},
		"the end lost behind _last_checkpoint": {
			damage: checkpoint + `os.remove(log(4)); os.remove(log(4, "checkpoint.parquet"))`, named: "04.json",
		},
		"the end lost behind its checksum": {damage: `checksum(4); os.remove(log(4))`, named: "04.json"},
		"a line lost behind checksums":     {damage: `[checksum(v) for v in range(4)]; edit(log(2), drop_last_line)`, named: "02.json"},
		"a line lost behind an append's metrics": {
			damage: `edit(log(2), lambda text: drop_last_line(text).replace('"WRITE"', '"WRITE", "operationParameters": {"mode": "Append"}, "operationMetrics": {"numOutputRows": "12"}'))`,
			named:  "02.json",
		},
		"a checkpoint that lacks a file": {
			damage: checkpoint + `
rows = pq.read_table(log(4, "checkpoint.parquet"))
first = [row["add"] is not None for row in rows.to_pylist()].index(True)
pq.write_table(pa.concat_tables([rows[:first], rows[first + 1:]]), log(4, "checkpoint.parquet"))
os.remove(path + "/_delta_log/_last_checkpoint")`,
			named: "the checkpoint lacks", onlyVacuum: true,
		},
		"a gap before the checkpoint": {damage: checkpoint + `os.remove(log(2))`, named: "02.json", onlyVacuum: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := byHand(t, fourCommits+example.damage)
			before := f.stored()
			enginetest.RequireKind(t, engines.Failed, f.vacuumLater(), example.named)
			if !example.onlyVacuum {
				_, err := enginetest.Deduplicate(t.Context(), f.engine, f.on(latestOrder))
				enginetest.RequireKind(t, engines.Failed, err, example.named)
			}
			require.Equal(t, before, f.stored())
		})
	}
}

func TestWhatReadersCanDoWithoutIsNoDamage(t *testing.T) {
	f := byHand(t, fourCommits+`
checksum(2)
open(log(4, "crc"), "w").write('{"numFiles": 1, "tableSi')
open(path + "/_delta_log/_last_checkpoint", "w")
edit(log(3), lambda text: text.replace("\n", "\r\n") + '\n{"future": {"version": 1}}')`)
	require.NoError(t, f.vacuumLater())
	require.EqualValues(t, 45, f.deduplicate(latestOrder).Removal.RowsToRemove)
}

func TestVectorsAreInAFolderThatTrinoAccepts(t *testing.T) {
	f := newOrders(t, withVectors)
	f.deduplicate(latestOrder)
	f.python(`
add, = live_files(commits(path))
assert add["deletionVector"]["storageType"] == "u" and add["deletionVector"]["pathOrInlineDv"][:-20].isalnum(), add`)
}

func TestVectorsInTheFirstReleasesFoldersAreReadUndoneAndVacuumed(t *testing.T) {
	f := newOrders(t, withVectors)
	run := f.deduplicate(latestOrder)
	f.python(`
folder, = [name for name in os.listdir(path) if name.endswith("vectors")]
old = "onerow-` + run.Job.RunID + `-abcdefgh23-vectors"
os.rename(f"{path}/{folder}", f"{path}/{old}")
last = commits(path)[2]
del last[0]["commitInfo"]["onerowChecksum"]
open(f"{path}/_delta_log/{2:020}.json", "w").writelines(json.dumps(action).replace(folder, old) + "\n" for action in last)`)
	f.engine = f.store.Engine(t)
	require.NoError(t, f.vacuumLater())
	require.Equal(t, engines.Stats{Rows: 3, MaxCopies: 1}, f.deduplicate(latestOrder).Found.Stats)
	run.Engine = f.engine
	f.undo(run)
	f.requireIDs("1 2 3 4 5 6")

	_, err := enginetest.Optimize(t.Context(), f.engine, engines.Optimize{Table: f.name.String(), RewriteAll: true})
	require.NoError(t, err)
	_, err = enginetest.Vacuum(t.Context(), f.engine, engines.Vacuum{Table: f.name.String(), ReleaseUndo: true}, 30*engines.Day)
	require.NoError(t, err)
	f.python(`assert not glob.glob(path + "/*vectors"), os.listdir(path)`)
	f.requireIDs("1 2 3 4 5 6")
}
