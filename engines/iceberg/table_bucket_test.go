package iceberg_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/testbed"
)

// testWithheldCalls stands in for a table bucket, which neither lists nor deletes.
func (l restLake) testWithheldCalls(t *testing.T) {
	for verb, status := range map[string]int{"list": http.StatusForbidden, "delete": http.StatusMethodNotAllowed} {
		f := newOrdersIn(t, l.settings)
		f.engine = open(t, l.settings, settings{"s3.endpoint": testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
			if request.Method == http.MethodDelete || verb == "list" && request.URL.Query().Has("list-type") {
				to.WriteHeader(status)
			} else {
				l.s3.ServeHTTP(to, request)
			}
		})})
		run := f.deduplicate(withBackup(latestByKey))
		f.requirePyIcebergIDs("2 3 4")
		require.Equal(t, "1 2 3 4", idsOf(f.store.Rows(t, run.Backup.Table)))
		f.undo(run)
		require.EqualValues(t, 1, f.optimize(engines.Optimize{}).FilesAfter)

		before := f.store.Version(t, f.name)
		_, err := f.vacuumAll(30 * engines.Day)
		enginetest.RequireKind(t, engines.Refused, err, "vacuum must "+verb, "S3 Tables")
		require.Equal(t, before, f.store.Version(t, f.name))
		f.requirePyIcebergIDs("1 2 3 4")
	}
}
