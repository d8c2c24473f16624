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
	findings, err := engine.(engines.Checker).CheckAccess(ctx, table)
	require.NoError(t, err)
	return sortFindings(t, findings)
}

// CheckFiles returns the message of each check of a table's files that failed.
func CheckFiles(t testing.TB, engine engines.Engine, table engines.TableName) map[string]string {
	t.Helper()
	findings, err := engine.(engines.FileChecker).CheckFiles(t.Context(), table, new(Journal).Attempt())
	require.NoError(t, err)
	require.NotEmpty(t, findings)
	_, failed := sortFindings(t, findings)
	return failed
}

func sortFindings(t testing.TB, findings []engines.Check) (passed []string, failed map[string]string) {
	failed = map[string]string{}
	for _, finding := range findings {
		require.NotEmpty(t, finding.Message)
		if finding.OK {
			passed = append(passed, finding.Name)
		} else {
			failed[finding.Name] = finding.Message
		}
	}
	return passed, failed
}
