package lake_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
)

func TestCleanUpKeepsReferencedFilesEvenIfItKnowsOfNoCommit(t *testing.T) {
	for name, options := range map[string]laketest.Options{"deletes": {}, "rewritten files": {CopyOnWrite: true}} {
		t.Run(name, func(t *testing.T) {
			f := laketest.NewOrders(t, options)
			run := f.Deduplicate("key")
			// After this, only an earlier snapshot has the run's files.
			f.Optimize(engines.Optimize{})
			referenced := f.StoredFiles()
			f.WriteStray("data/" + lake.AttemptPrefix(run.Job.ID()) + "0.parquet")

			require.NoError(t, lake.RemoveLeftovers(t.Context(), f.Load(), run.Job.ID(), nil))
			require.Equal(t, referenced, f.StoredFiles())
		})
	}
}

func TestCleanUpRemovesTheFilesOfOtherAttemptsButNotOfOtherRuns(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	run := f.Start("key")
	f.WriteStray("data/" + lake.AttemptPrefix(run.Job.ID()) + "0.parquet")
	otherRuns := f.WriteStray("data/" + lake.AttemptPrefix(f.Start("key").Job.ID()) + "0.parquet")
	otherWriters := f.WriteStray("data/part-being-written.parquet")

	require.NoError(t, run.Finish(t.Context()))
	require.ElementsMatch(t, []string{otherRuns, otherWriters}, f.UnreferencedFiles())
	f.RequireIDs("2 4 5")
}
