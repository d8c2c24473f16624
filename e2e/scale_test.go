package e2e

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func TestThreeWorkersShareARunAndOnlyTheKilledOnesPartsAreRedone(t *testing.T) {
	t.Parallel()
	store := icebergKind(2).open(t)
	s := newSite(t, store).onCluster()
	const files, rowsPerFile = 8, 50
	spread, alone := s.create(newTableName(), ordersLayout, orders), s.create(newTableName(), ordersLayout, orders)
	for file := range files {
		var rows []enginetest.Row
		for row := range rowsPerFile {
			n := file*rowsPerFile + row
			rows = append(rows, enginetest.Row{strconv.Itoa(n * 7 % 283), strconv.Itoa(n % 3), fmt.Sprint("row ", n)})
		}
		store.Append(t, spread.name, rows)
		store.Append(t, alone.name, rows)
	}

	// Each worker's first parts wait until all three have one, and then the third is killed.
	var begun [3]atomic.Int64
	var arrived sync.WaitGroup
	arrived.Add(len(begun))
	for i := range begun {
		// Each has a home of its own, so they share nothing but the table's storage.
		newSite(t, store).onQueue(s.queue).worker(func(p *process, point faults.Point) error {
			if point == faults.RunningPart {
				if begun[i].Add(1) == 1 {
					arrived.Done()
				}
				arrived.Wait()
				if i == 2 {
					p.kill()
				}
			}
			return nil
		}, "--split-rows", strconv.Itoa(rowsPerFile), "--heartbeat-timeout=4s")
	}
	result, single := resultOf(s.run(spread.dedup()...)), resultOf(newSite(t, store).run(alone.dedup()...))

	spread.requireRows(alone.rows())
	assert.Equal(t, []int64{407, 124, single.DuplicateKeys, single.MaxCopies},
		[]int64{result.RowsBefore, result.RowsRemoved, result.DuplicateKeys, result.MaxCopies})

	var parts, redone int64
	workers := map[string]bool{}
	for _, history := range workflowtest.Shared(t).Histories(t, s.queue) {
		for _, event := range history.Events {
			if started := event.GetActivityTaskStartedEventAttributes(); started != nil && history.Type == "RunStage" {
				parts, redone, workers[started.GetIdentity()] = parts+1, redone+int64(started.GetAttempt()-1), true
			}
		}
	}
	assert.Len(t, workers, 2, "both living workers finish parts")
	assert.Equal(t, parts, begun[0].Load()+begun[1].Load(), "the living workers do each part once")
	assert.True(t, redone == 1 || redone == 2, "a worker holds two parts at most, and %d were redone", redone)
}

// countRowsAndIDs has DuckDB read the files that PyIceberg lists: PyIceberg itself would take minutes.
const countRowsAndIDs = `
import duckdb
paths = {0: [], 1: []}
for manifest in table.current_snapshot().manifests(table.io):
    for entry in manifest.fetch_manifest_entry(table.io):
        paths[entry.data_file.content].append(entry.data_file.file_path.removeprefix("file://"))
result = list(duckdb.execute("""
    SELECT count(*), count(DISTINCT id) FROM read_parquet(?, filename = true, file_row_number = true) data
    ANTI JOIN read_parquet(?) ON file_path = 'file://' || data.filename AND pos = data.file_row_number""", [paths[0], paths[1]]).fetchone())
`

func TestTwentyThousandFilesKeepHistorySmall(t *testing.T) {
	t.Parallel()
	const files = 20_000
	store := icebergtest.NewStore(t, icebergtest.Options{FormatVersion: 2})
	name, err := engines.ParseTableName(newTableName())
	require.NoError(t, err)
	store.Create(t, name, enginetest.Columns("id int"))
	store.AppendSmallFiles(t, name, files)

	s := newSite(t, store).onCluster()
	s.worker(nil, "--split-rows", "10000")
	result := resultOf(s.run("dedup", name.String(), "--keys", "id", "--json"))
	assert.EqualValues(t, files, result.RowsRemoved)
	assert.Equal(t, []int{files, files}, icebergtest.Python[[]int](t, store, name, countRowsAndIDs))

	histories := workflowtest.Shared(t).Histories(t, s.queue)
	require.Greater(t, len(histories), 2, "the run was not spread")
	for _, history := range histories {
		assert.Less(t, len(history.Events), 200, history.Type)
		for _, event := range history.Events {
			assert.Less(t, proto.Size(event), 4<<10, event.GetEventType())
		}
	}
}
