package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/workflows"
)

func (s *site) smallFiles() table {
	made := s.create(newTableName(), ordersLayout, orders[:3])
	s.store.Append(s.t, made.name, orders[3:5])
	s.store.Append(s.t, made.name, orders[5:])
	return made
}

func TestOptimizeAndVacuumFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	table := s.smallFiles()
	assert.Regexp(t, `/orders +iceberg +7 +[\d.]+ KiB +3 +3 +0 +optimize`, s.run("tables").exits(0).stdout.String())

	optimized := printed[workflows.OptimizeResult](s.run("optimize", table.String(), "--json").exits(0))
	assert.Equal(t, []int64{3, 1}, []int64{optimized.FilesBefore, optimized.FilesAfter})
	assert.Contains(t, s.run("optimize", table.String()).exits(0).stdout.String(), "Nothing to optimize")

	assert.Regexp(t, "Nothing to vacuum.* 14 days", s.run("vacuum", table.String()).exits(0).stdout.String())
	s.run("vacuum", table.String(), "--retain", "0s").exits(3, "--force", "Nothing was changed.")
	s.run("vacuum", table.String(), "--retain", "soon").exits(2, "not a duration")
	preview := s.run("vacuum", table.String(), "--retain", "0s", "--force", "--dry-run").exits(0)
	assert.Contains(t, preview.stdout.String(), "Would delete")
	assert.Regexp(t, `KiB +data/.*\.parquet`, preview.stdout.String())
	vacuumed := printed[workflows.VacuumResult](s.run("vacuum", table.String(), "--retain", "0s", "--force", "--json").exits(0))
	assert.Equal(t, 3, vacuumed.SnapshotsExpired)
	assert.Positive(t, vacuumed.BytesDeleted)
	table.requireRows(orders)
}

func TestKilledOptimizeResumesAndCommitsOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	for _, point := range []faults.Point{faults.RunningPart, faults.AfterCommit} {
		table := s.smallFiles()
		s.runWith(killAt(point), "optimize", table.String(), "--json", quickToGiveUp).wait()
		resumed := s.run("optimize", table.String(), "--json").exits(0, "Resuming run")
		result := printed[workflows.OptimizeResult](resumed)
		require.Equal(t, []int64{3, 1}, []int64{result.FilesBefore, result.FilesAfter}, point)
		require.Equal(t, result.Snapshot, table.version())
		table.requireRows(orders)
	}
}

func TestConnectionCanMakeReadOrderTheDefault(t *testing.T) {
	t.Parallel()
	s := newSite(t, icebergKind(2).open(t))
	s.write("onerow.yaml", "connections:\n  dwh: {read_order: true, "+s.store.Connection()[1:]+"\n")
	table := s.create(newTableName(), enginetest.Columns("id int, parity text"), enginetest.Rows("1|odd", "2|even", "3|odd", "4|even"))
	assert.Contains(t, s.run("optimize", table.String(), "--read-order=false").exits(0).stdout.String(), "Nothing to optimize")
	assert.Contains(t, s.run("optimize", table.String()).exits(0).stdout.String(), "Optimized")
	assert.Equal(t, enginetest.Rows("2|even", "4|even", "1|odd", "3|odd"), table.rows())
}

func TestPostgreSQLIsNotOptimized(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	s.run("optimize", s.orders().String()).exits(2, "Iceberg and Delta Lake", "Nothing was changed.")
}

func TestPostgreSQLKeepsRemovedRowsUntilTheirUndoEnds(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table := s.orders()
	undone := resultOf(s.run(table.dedup()...))
	assert.Contains(t, undone.Summary, "Removed rows kept for 14 days")
	s.run("undo", undone.RunID).exits(0)
	table.requireRows(orders)

	expired := resultOf(s.run(table.dedup("--undo-for", "1ms")...))
	preview := printed[workflows.VacuumResult](s.run("vacuum", table.String(), "--dry-run", "--json"))
	assert.Equal(t, []string{expired.RemovedTable}, preview.TablesDropped)
	assert.Len(t, table.copies("removed"), 2)

	released := printed[workflows.VacuumResult](s.run("vacuum", table.String(), "--release-undo", "--json"))
	assert.Equal(t, []string{undone.RemovedTable, expired.RemovedTable}, released.TablesDropped)
	assert.Empty(t, released.Warnings)
	assert.Empty(t, table.copies("removed"))
	s.run("undo", expired.RunID).exits(3, "expired")
	table.requireRows(latestOrders)
}
