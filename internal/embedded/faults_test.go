package embedded

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/server/common/log/tag"

	"github.com/onerow/onerow/engines"
)

// fullDatabase returns SQLite's own error for a file that cannot grow.
func fullDatabase(t *testing.T, path string) error {
	database, err := openFile(path)
	require.NoError(t, err)
	defer database.Close()
	_, err = database.ExecContext(t.Context(), "PRAGMA max_page_count = 2; CREATE TABLE t AS SELECT zeroblob(100000)")
	require.Error(t, err)
	return err
}

func TestOnlyADamagedHistoryIsAdvisedToBeMoved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.db")
	full := explainHistoryError(path, fullDatabase(t, path))
	require.Equal(t, engines.CodeDiskFull, engines.CodeOf(full))
	require.NotContains(t, full.Error(), "move")
	require.NoError(t, explainHistoryError(path, errors.New("disk I/O error (4874)")), "this disk has room")
}

func TestADiskThatStaysFullEndsCallsUntilItHasRoom(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.db")
	full := tag.Error(serviceerror.NewUnavailablef("UpdateWorkflowExecution: %v", fullDatabase(t, path)))
	synctest.Test(t, func(t *testing.T) {
		watch := newFaultWatch(path)
		call := func(ctx context.Context) error {
			_, err := watch.intercept(ctx, nil, nil, func(ctx context.Context, _ any) (any, error) {
				select {
				case <-ctx.Done():
				case <-time.After(2 * faultConfirmedAfter):
				}
				return nil, ctx.Err()
			})
			return err
		}
		watch.Error("Operation failed", full)
		require.NoError(t, call(t.Context()), "a disk that is full for a moment fails nothing")

		go func() {
			time.Sleep(time.Millisecond)
			watch.Error("Operation failed", full)
		}()
		for range 2 { // The first is under way by then.
			err := call(t.Context())
			require.ErrorAs(t, err, new(*serviceerror.FailedPrecondition))
			require.ErrorContains(t, err, path+" is full")
		}

		time.Sleep(faultForgottenAfter)
		require.NoError(t, call(t.Context()))
	})
}
