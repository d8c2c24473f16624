package enginetest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

// CheckAccess returns the checks that passed, in order, and the message of each that failed.
func CheckAccess(ctx context.Context, t testing.TB, engine engines.Engine, table *engines.TableName) (passed []string, failed map[string]string) {
	t.Helper()
	checks, err := engine.(engines.Checker).CheckAccess(ctx, table)
	require.NoError(t, err)
	return splitChecks(t, checks)
}

// CheckFiles returns the message of each check of a table's files that failed.
func CheckFiles(t testing.TB, engine engines.Engine, table engines.TableName) map[string]string {
	t.Helper()
	checks, err := engine.(engines.FileChecker).CheckFiles(t.Context(), table, new(Journal).Attempt())
	require.NoError(t, err)
	require.NotEmpty(t, checks)
	_, failed := splitChecks(t, checks)
	return failed
}

func splitChecks(t testing.TB, checks []engines.Check) (passed []string, failed map[string]string) {
	failed = map[string]string{}
	for _, check := range checks {
		require.NotEmpty(t, check.Message)
		if check.OK {
			passed = append(passed, check.Name)
		} else {
			failed[check.Name] = check.Message
		}
	}
	return passed, failed
}
