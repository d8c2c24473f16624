package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/delta/deltatest"
)

func TestWorkerWritesAReportOnlyWhereItsConfigSays(t *testing.T) {
	t.Parallel()
	s := newSite(t, deltatest.NewStore(t, deltatest.Options{})).onCluster()
	s.write("onerow.yaml", configOf(s.store)+"reports: approved\n")
	orders := s.orders()
	s.worker(nil)
	outside := filepath.Join(s.dir, "outside.csv")
	for _, path := range []string{outside, "../outside.csv"} {
		s.run(orders.dedup("--report", path)...).exits(2).says("writes reports only under")
	}
	require.NoFileExists(t, outside)

	s.run(orders.dedup("--dry-run", "--report", "orders.csv")...).exits(0)
	report, err := os.ReadFile(filepath.Join(s.dir, "approved", "orders.csv"))
	require.NoError(t, err)
	require.Regexp(t, `(?s)^onerow_group,onerow_outcome,id,version,status\r?\n.*,kept,1,3,shipped`, string(report))
	require.Equal(t, 3, strings.Count(string(report), ",removed,"))
	require.Len(t, orders.rows(), 7)
}
