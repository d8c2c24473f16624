package interop

import (
	"context"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/testbed"
)

// oldIceberg is Java Iceberg from before 1.10, as a REST catalog and as a library. It makes the
// catalog's tables and the namespace, so the other engines start after it.
var oldIceberg = &jvm{
	name: "iceberg-1.8",
	arguments: func(t *testing.T, _, port string) []string {
		return []string{
			"-cp", testbed.Installed(t, "iceberg-1.8/jars") + "/*", javaSource("IcebergServer.java"),
			port, catalogName, jdbcURI(t), "file://" + warehouse(),
		}
	},
	prepare: func(ctx context.Context, address string) error {
		_, err := call[struct{}](ctx, http.MethodPost, address+"/v1/namespaces", `{"namespace": ["`+namespace+`"]}`, http.Header{})
		return err
	},
}

func (tb *table) askOldIceberg(route string, query url.Values) int {
	tb.t.Helper()
	query.Set("table", namespace+"."+tb.name)
	reply, err := call[int](tb.t.Context(), http.MethodPost, oldIceberg.url(tb.t)+route+"?"+query.Encode(), "", http.Header{})
	require.NoError(tb.t, err)
	return reply
}

// expireInOldIceberg expires all snapshots that no ref keeps, and lets the library delete their files.
func (tb *table) expireInOldIceberg() {
	tb.t.Helper()
	tb.askOldIceberg("/expire", url.Values{})
}

// filesPlannedByOldIceberg counts the data and delete files of a scan for one value.
func (tb *table) filesPlannedByOldIceberg(column, value string) int {
	tb.t.Helper()
	return tb.askOldIceberg("/plan", url.Values{"column": {column}, "value": {value}})
}
