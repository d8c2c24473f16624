package enginetest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

// Examine returns the checks that passed, in order, and the message of each that failed.
func Examine(ctx context.Context, t testing.TB, engine engines.Engine, table *engines.TableName) (passed []string, failed map[string]string) {
	t.Helper()
	findings, err := engine.(engines.Examiner).Examine(ctx, table)
	require.NoError(t, err)
	return sortFindings(t, findings)
}

// ExamineFiles returns the message of each check of a table's files that failed.
func ExamineFiles(t testing.TB, engine engines.Engine, table engines.TableName) map[string]string {
	t.Helper()
	findings, err := engine.(engines.FileExaminer).ExamineFiles(t.Context(), table, new(Journal).Attempt())
	require.NoError(t, err)
	require.NotEmpty(t, findings)
	_, failed := sortFindings(t, findings)
	return failed
}

func sortFindings(t testing.TB, findings []engines.Finding) (passed []string, failed map[string]string) {
	failed = map[string]string{}
	for _, finding := range findings {
		require.NotEmpty(t, finding.Message)
		if finding.OK {
			passed = append(passed, finding.Check)
		} else {
			failed[finding.Check] = finding.Message
		}
	}
	return passed, failed
}
