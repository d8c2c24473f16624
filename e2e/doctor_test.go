package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

func TestDoctorChecksATablesFilesAndNamesTheRepair(t *testing.T) {
	t.Parallel()
	store := icebergtest.NewStore(t, icebergtest.Options{})
	s := newSite(t, store)
	table := s.orders()
	assert.Contains(t, s.run("doctor", table.String()).exits(0).stdout.String(), "ok    statistics")

	// PyIceberg records bounds beside a NaN, and does not count it.
	store.Run(t, table.name, `
with table.update_schema() as change:
    change.add_column("score", types.DoubleType())
table.append(pa.Table.from_pylist([{"score": 1.0}, {"score": float("nan")}], table.schema().as_arrow()))`)
	assert.Regexp(t, `(?s)FAIL  statistics.*"score".*--rewrite-all`, s.run("doctor", table.String()).exits(1, "1 check failed.").stdout.String())
	assert.NotContains(t, s.run("doctor", table.String(), "--quick").exits(0).stdout.String(), "statistics")

	s.run("optimize", table.String(), "--rewrite-all").exits(0)
	s.run("doctor", table.String()).exits(0)
}
