package delta_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
)

func (f *fixture) faults(ctx context.Context) map[string]string {
	_, failed := enginetest.CheckAccess(ctx, f.t, f.engine, &f.name)
	return failed
}

func TestCheckingAHealthyTableLeavesNoTrace(t *testing.T) {
	f := newOrders(t, nil)
	before := f.stored()
	passed, failed := enginetest.CheckAccess(t.Context(), t, f.engine, &f.name)
	require.Equal(t, []string{"catalog", "list", "read", "write", "delete", "commit"}, passed)
	require.Empty(t, failed)
	require.Equal(t, before, f.stored())
}

func TestCheckingAReadOnlyConnectionWritesNothing(t *testing.T) {
	f := newOrders(t, nil)
	ctx := faults.With(engines.WithReadOnly(t.Context()), func(point faults.Point) error {
		require.NotEqual(t, faults.WritingFile, point)
		return nil
	})
	passed, failed := enginetest.CheckAccess(ctx, t, f.engine, &f.name)
	require.Equal(t, []string{"catalog", "list", "read"}, passed)
	require.Empty(t, failed)
}

func TestChecksReportWhatWouldStopARun(t *testing.T) {
	f := newOrders(t, map[string]string{"delta.appendOnly": "true"})
	files, err := filepath.Glob(f.store.Path(f.name, "*.parquet"))
	require.NoError(t, err)
	require.NoError(t, os.Remove(files[0]))
	failed := f.faults(t.Context())
	require.Contains(t, failed["read"], files[0])
	require.Contains(t, failed["commit"], "delta.appendOnly")

	f.name.Name = "order"
	require.Contains(t, f.faults(t.Context())["catalog"], "test/dbo/orders")
}
