package lake_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
)

var errTimeout = errors.New("the catalog did not answer")

func TestACommitThatLandedIsNotRepeatedWhateverTheReply(t *testing.T) {
	for name, reply := range map[string]error{"a lost reply": errTimeout, "a conflict with itself": lake.ErrConflict} {
		t.Run(name, func(t *testing.T) {
			f := laketest.NewOrders(t, laketest.Options{})
			f.Store.InterceptCommits(func(land func() error) error {
				require.NoError(t, land())
				return reply
			})
			removal, err := deleteOnce(t, f.Start("key"))
			require.NoError(t, err)
			require.EqualValues(t, 2, removal.RowsToRemove)
			require.Equal(t, []string{"3", "3"}, []string{removal.Snapshot, f.Version()})
			f.RequireIDs("2 4 5")
		})
	}
}

func TestACommitThatLosesToAppendsLandsOnTopOfThemWithoutANewScan(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	appendFirst := func(row string) laketest.Interceptor {
		return func(land func() error) error {
			f.Append(row)
			return land()
		}
	}
	f.Store.InterceptCommits(appendFirst("6|10|eu"), appendFirst("7|70|eu"))
	run := f.Deduplicate("key")
	require.Equal(t, 1, run.Scans)
	require.Equal(t, []string{"4", "5"}, []string{run.Removal.PreviousSnapshot, run.Removal.Snapshot})
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("2 4 5 6 7")
}

func TestACommitThatIsAcceptedAndNotShownIsNoSuccess(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Store.InterceptCommits(func(func() error) error { return nil })
	_, err := deleteOnce(t, f.Start("key"))
	require.ErrorContains(t, err, "the table does not show it")
	f.RequireIDs("1 2 3 4 5")
}

func TestACommitThatWasNotSentResolvesAsUnchanged(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	f.Store.InterceptCommits(func(func() error) error { return lake.ErrNotSent })
	run := f.Start("key")
	_, err := deleteOnce(t, run)
	require.ErrorIs(t, err, lake.ErrNotSent)

	require.NoError(t, run.Resolve(t.Context()))
	require.Nil(t, run.Removal)
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("1 2 3 4 5")
}

func TestACommitInFlightIsUndecidedAndKeepsItsFilesUntilItLands(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{CopyOnWrite: true})
	run, land := leaveInFlight(t, f)
	enginetest.RequireKind(t, engines.Undecided, run.Resolve(t.Context()), "may still land")

	require.NoError(t, land())
	require.NoError(t, run.Resolve(t.Context()))
	require.EqualValues(t, 2, run.Removal.RowsToRemove)
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("2 4 5")
}

func TestACommitInFlightResolvesAsUnchangedOnceAnotherWriterCommits(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{})
	run, land := leaveInFlight(t, f)
	f.Append("6|60|eu")

	require.NoError(t, run.Resolve(t.Context()))
	require.Nil(t, run.Removal)
	require.Empty(t, f.UnreferencedFiles())
	require.ErrorIs(t, land(), lake.ErrConflict)
	f.RequireIDs("1 2 3 4 5 6")
}

func TestACommitThatLandsDuringItsRetryIsTheOnlyOneAndKeepsItsFiles(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{CopyOnWrite: true})
	run, landFirst := leaveInFlight(t, f)
	f.Store.InterceptCommits(func(land func() error) error {
		require.NoError(t, landFirst())
		return land()
	})
	require.NoError(t, run.Finish(t.Context()))
	require.Equal(t, "3", f.Version())
	require.Empty(t, f.UnreferencedFiles())
	f.RequireIDs("2 4 5")
}

func TestResolveFailsAndKeepsTheFilesIfTheRunsCommitMayHaveExpired(t *testing.T) {
	f := laketest.NewOrders(t, laketest.Options{CopyOnWrite: true})
	run, land := leaveInFlight(t, f)
	require.NoError(t, land())
	f.Append("6|60|eu")
	_, err := f.VacuumAll(30 * engines.Day)
	require.NoError(t, err)

	enginetest.RequireKind(t, engines.Failed, run.Resolve(t.Context()), "have expired")
	f.RequireIDs("2 4 5 6")
}

// deleteOnce scans, and makes one attempt at Delete.
func deleteOnce(t *testing.T, run *enginetest.Driver) (engines.Removal, error) {
	t.Helper()
	require.NoError(t, run.Scan(t.Context()))
	return run.Engine.Delete(t.Context(), run.Job, run.Found, run.Journal.Attempt())
}

// leaveInFlight sends a run's commit and times out. The commit reaches the table when land is called.
func leaveInFlight(t *testing.T, f *laketest.Fixture) (run *enginetest.Driver, land func() error) {
	t.Helper()
	f.Store.InterceptCommits(func(delayed func() error) error {
		land = delayed
		return errTimeout
	})
	run = f.Start("key")
	_, err := deleteOnce(t, run)
	require.ErrorIs(t, err, errTimeout)
	return run, land
}
