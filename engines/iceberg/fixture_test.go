package iceberg_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/faults"
)

// fixture is a table whose first column is an id.
type fixture struct {
	t      *testing.T
	store  *icebergtest.Store
	engine engines.Engine
	name   engines.TableName
}

var (
	orders      = enginetest.Columns("id int, key text, version int")
	latestByKey = enginetest.Latest(enginetest.By("key"), "version")
	mergeOnRead = map[string]string{"write.delete.mode": "merge-on-read"}
)

func newStoreFixture(t *testing.T, options icebergtest.Options) *fixture {
	store := icebergtest.NewStore(t, options)
	return &fixture{t, store, store.Engine(t), engines.TableName{Connection: "test", Namespace: []string{"sales"}, Name: "orders"}}
}

// newFixture appends each of the commits, whose rows are separated by spaces.
func newFixture(t *testing.T, options icebergtest.Options, layout enginetest.Layout, commits ...string) *fixture {
	f := newStoreFixture(t, options)
	f.store.Create(t, f.name, layout)
	for _, rows := range commits {
		f.append(rows)
	}
	return f
}

func (f *fixture) append(rows string) {
	f.store.Append(f.t, f.name, enginetest.Rows(strings.Fields(rows)...))
}

func (f *fixture) python(code string) { f.store.Run(f.t, f.name, code) }

func (f *fixture) on(action engines.Action) engines.Action {
	action.Table = f.name.String()
	return action
}

func (f *fixture) deduplicate(action engines.Action) *enginetest.Driver {
	f.t.Helper()
	run, _ := f.countingFiles(action)
	return run
}

// countingFiles deduplicates, and returns how often the scan opened a data or delete file.
func (f *fixture) countingFiles(action engines.Action) (*enginetest.Driver, int64) {
	f.t.Helper()
	run, err := enginetest.Start(f.t.Context(), f.engine, f.on(action))
	require.NoError(f.t, err)
	var opened atomic.Int64
	require.NoError(f.t, run.Scan(faults.With(f.t.Context(), func(point faults.Point) error {
		if point == faults.OpeningFile {
			opened.Add(1)
		}
		return nil
	})))
	require.NoError(f.t, run.Finish(f.t.Context()))
	return run, opened.Load()
}

func (f *fixture) undo(run *enginetest.Driver) {
	f.t.Helper()
	_, err := run.Undo(f.t.Context(), false)
	require.NoError(f.t, err)
}

func (f *fixture) optimize(request engines.Optimize) engines.Compaction {
	f.t.Helper()
	request.Table = f.name.String()
	done, err := enginetest.Optimize(f.t.Context(), f.engine, request)
	require.NoError(f.t, err)
	return done
}

// vacuumAll keeps no history, as if it ran that much later.
func (f *fixture) vacuumAll(later time.Duration) (engines.Cleanup, error) {
	return enginetest.Vacuum(f.t.Context(), f.engine, engines.Vacuum{Table: f.name.String(), Retain: "0s", Force: true}, later)
}

func joinIDs(ids []string) string {
	slices.SortFunc(ids, func(a, b string) int { return 100*(len(a)-len(b)) + strings.Compare(a, b) })
	return strings.Join(ids, " ")
}

func idsOf(rows []enginetest.Row) string {
	var ids []string
	for _, row := range rows {
		ids = append(ids, row[0])
	}
	return joinIDs(ids)
}

// requireIDs reads with PyIceberg and with iceberg-go, since each forgives mistakes that the other does not.
func (f *fixture) requireIDs(want string) {
	f.t.Helper()
	require.Equal(f.t, want, idsOf(f.store.Rows(f.t, f.name)), "PyIceberg")
	f.requireLibraryIDs(want)
}

func (f *fixture) requireLibraryIDs(want string) {
	f.t.Helper()
	require.Equal(f.t, want, idsOf(libraryRows(f.t, f.store.Load(f.t, f.name))), "iceberg-go")
}

// libraryRows reads with iceberg-go, which unlike PyIceberg applies equality deletes.
func libraryRows(t *testing.T, loaded *table.Table, options ...table.ScanOption) (rows []enginetest.Row) {
	t.Helper()
	_, batches, err := loaded.Scan(options...).ToArrowRecords(t.Context())
	require.NoError(t, err)
	for batch, err := range batches {
		require.NoError(t, err)
		for row := range int(batch.NumRows()) {
			var values enginetest.Row
			for _, column := range batch.Columns() {
				values = append(values, strings.Clone(column.ValueStr(row)))
			}
			rows = append(rows, values)
		}
	}
	return rows
}

// deleteByEquality deletes as Flink does. The rows are JSON objects of the one column.
func (f *fixture) deleteByEquality(ctx context.Context, column, rows string) {
	f.store.Transact(f.t, f.name, func(loaded *table.Table, transaction *table.Transaction) {
		field, _ := loaded.Schema().FindFieldByName(column)
		schema, err := table.SchemaToArrowSchema(iceberg.NewSchema(0, field), nil, true, false)
		require.NoError(f.t, err)
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
		require.NoError(f.t, err)
		batches, err := array.NewRecordReader(schema, []arrow.RecordBatch{batch})
		require.NoError(f.t, err)
		files, err := transaction.WriteEqualityDeletes(ctx, []int{field.ID}, array.IterFromReader(batches))
		require.NoError(f.t, err)
		require.NoError(f.t, transaction.NewRowDelta(nil).AddDeletes(files...).Commit(ctx))
	})
}

func (f *fixture) summary() *table.Summary {
	return f.store.Load(f.t, f.name).CurrentSnapshot().Summary
}

func withBackup(action engines.Action) engines.Action {
	action.Backup = true
	return action
}
