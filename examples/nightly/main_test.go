package main

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/worker"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func TestTotalsArePublishedWithoutDuplicates(t *testing.T) {
	server, shop := workflowtest.Shared(t), postgrestest.NewStore(t)
	tables, err := os.ReadFile("shop.sql")
	require.NoError(t, err)
	shop.Exec(t, string(tables))
	for name, value := range map[string]string{
		"TEMPORAL_ADDRESS": server.Address, "TEMPORAL_NAMESPACE": "default", "TEMPORAL_CONFIG_FILE": "none.toml",
		"SHOP_URL": shop.URL, "ONEROW_HOME": t.TempDir(),
	} {
		t.Setenv(name, value)
	}

	home, err := worker.OpenHome()
	require.NoError(t, err)
	onerow, err := worker.New(t.Context(), server.Client, home, worker.URLConfig(shop.URL), worker.Options{HeartbeatTimeout: time.Minute})
	require.NoError(t, err)
	defer onerow.Stop()
	require.NoError(t, onerow.Serve(onerowQueue))

	summary, err := run(t.Context())
	require.NoError(t, err)
	assert.Contains(t, summary, "Removed 1 duplicate row across 1 key from 'orders' (4 rows before, 3 after)")
	assert.Equal(t, []string{"3|65"}, shop.Query(t, "SELECT * FROM totals"))
}
