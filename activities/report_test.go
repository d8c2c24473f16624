package activities_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/activities"
)

func TestAWorkerWritesReportsOnlyWhereItsConfigSays(t *testing.T) {
	for folder, inside := range map[string]string{"/reports/": "/reports/", "s3://bucket/reports": "s3://bucket/reports/"} {
		reports := activities.Reports{Folder: folder}
		for _, report := range []string{"a/b.csv", "./a/x/../b.csv", inside + "a/b.csv"} {
			path, err := reports.Locate(report)
			require.NoError(t, err)
			require.Equal(t, inside+"a/b.csv", path)
		}
		for _, report := range []string{"../b.csv", "/reports-2/b.csv", inside + "../b.csv", "s3://bucket/b.csv", "file:///tmp/b.csv"} {
			_, err := reports.Locate(report)
			require.ErrorContains(t, err, "only under "+folder)
		}
	}
	_, err := activities.Reports{}.Locate("b.csv")
	require.ErrorContains(t, err, "reports: FOLDER")
	path, err := activities.Reports{Anywhere: true}.Locate("/tmp/b.csv")
	require.NoError(t, err)
	require.Equal(t, "/tmp/b.csv", path)
}
