package lakeengine_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
	"github.com/onerow/onerow/internal/faults"
)

func TestAMissingFileThatTheTableStillReferencesFailsTheRun(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	missing, version := f.DataFiles()[0], f.Version()
	require.NoError(t, os.Remove(missing))
	err := f.Start("key").Finish(t.Context())
	enginetest.RequireKind(t, engines.Failed, err, missing)
	require.Equal(t, engines.CodeMissingFile, engines.CodeOf(err))
	require.Equal(t, version, f.Version())
}

func TestAFileThatAnotherWriterCleansUpDuringTheScanCostsOnlyARetry(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	old := f.DataFiles()[0]
	ctx := enginetest.Meanwhile(t.Context(), t, faults.Scanning, func() {
		f.Store.Compact(t, f.Name)
		require.NoError(t, os.Remove(old))
	})
	require.NoError(t, f.Start("key").Finish(ctx))
	f.RequireIDs("2 4 5")
}
