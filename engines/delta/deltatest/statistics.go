package deltatest

import (
	_ "embed"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/testbed"
)

//go:embed check_statistics.py
var checkSource string

// StatisticsFaults compares the statistics and footers that onerow wrote, for every table in or
// under a local folder, with the files' rows as PyArrow reads them.
func StatisticsFaults(t testing.TB, folder string) []string {
	t.Helper()
	return testbed.Ask[[]string](t, deltalake, map[string]string{"Do": "check statistics", "Path": folder})
}

// CheckStatistics fails the test if there are any StatisticsFaults. A Store calls it when its test ends.
func CheckStatistics(t testing.TB, folder string) {
	t.Helper()
	require.Empty(t, StatisticsFaults(t, folder), "statistics that do not hold for the rows")
}

// AllowWrongStatistics turns off the final check, for a test that writes wrong statistics on purpose.
func (s *Store) AllowWrongStatistics() { s.unchecked = true }

func (s *Store) checkAtEnd(t testing.TB, folder string) {
	t.Cleanup(func() {
		if !s.unchecked {
			CheckStatistics(t, folder)
		}
	})
}
