package iceberg_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
)

type settings = map[string]string

func merged(all ...settings) settings {
	result := settings{}
	for _, some := range all {
		maps.Copy(result, some)
	}
	return result
}

func tryOpen(t *testing.T, catalog settings, memory *budget.Memory) (engines.Engine, error) {
	engine, err := iceberg.Open(t.Context(), iceberg.Config{Name: "test", Catalog: catalog}, engines.Resources{Memory: memory, ScratchDir: t.TempDir()})
	if err == nil {
		t.Cleanup(func() { require.NoError(t, engine.Close()) })
	}
	return engine, err
}

func open(t *testing.T, catalog ...settings) engines.Engine {
	t.Helper()
	engine, err := tryOpen(t, merged(catalog...), budget.NewMemory(1<<30))
	require.NoError(t, err)
	return engine
}

// restLake is a REST catalog with its tables on S3.
type restLake struct {
	settings    settings
	catalog, s3 http.Handler
}

func TestRESTCatalogOnS3(t *testing.T) {
	t.Parallel()
	server := testbed.StartSeaweedFS(t)
	uri := patchedCatalog(t, server.Catalog)
	lake := restLake{
		settings: merged(server.Storage(), settings{"name": "test", "type": "rest", "uri": uri, "prefix": "tables"}),
		catalog:  testbed.Forward(uri), s3: testbed.Forward(server.S3),
	}
	t.Run("listings are read page by page", lake.testPages)
	t.Run("OAuth2 tokens are fetched and renewed", lake.testOAuth)
	t.Run("fixed logins are sent", lake.testFixedLogins)
	t.Run("requests are signed", lake.testSigV4)
	t.Run("a private authority is trusted once named", lake.testTLS)
	t.Run("vended credentials that expire during a run are renewed", lake.testVended)
	t.Run("a commit is repeated only if it was turned away", lake.testCommitFaults)
	t.Run("a catalog that hides snapshots is refused", lake.testHiddenSnapshots)
	t.Run("a run over a bad link is right and reads little", lake.testBadLink)
	t.Run("a store that fails for good is not taken for damage", lake.testLastingFault)
	t.Run("all but vacuum work on a store that does not list or delete", lake.testWithheldCalls)
	t.Run("every command works", func(t *testing.T) { checkEveryCommand(t, lake.settings) })
	t.Run("conformance", func(t *testing.T) {
		enginetest.RunOnStorage(t, icebergtest.NewStore(t, icebergtest.Options{Catalog: lake.settings}))
	})
}

func newOrdersIn(t *testing.T, catalog settings) *fixture {
	f := newStoreFixture(t, icebergtest.Options{Catalog: catalog, SplitRows: 3})
	f.name.Name += enginetest.NewRunID()
	f.store.Create(t, f.name, orders)
	f.append("1|a|1 2|b|1 3|c|1")
	f.append("4|a|2")
	return f
}

// requirePyIcebergIDs reads with PyIceberg only, for tables that iceberg-go is not configured to reach.
func (f *fixture) requirePyIcebergIDs(want string) {
	f.t.Helper()
	require.Equal(f.t, want, idsOf(f.store.Rows(f.t, f.name)))
}

func (f *fixture) start(action engines.Action) *enginetest.Driver {
	f.t.Helper()
	driver, err := enginetest.Start(f.t.Context(), f.engine, f.on(action))
	require.NoError(f.t, err)
	return driver
}

func checkEveryCommand(t *testing.T, catalog settings) {
	f := newOrdersIn(t, catalog)
	passed, failed := enginetest.CheckAccess(t.Context(), t, f.engine, &f.name)
	require.Empty(t, failed)
	require.Equal(t, []string{"catalog", "list", "read", "write", "delete", "commit"}, passed)

	run := f.start(withBackup(latestByKey))
	require.NoError(t, run.Finish(enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() { f.append("5|d|1") })))
	f.requirePyIcebergIDs("2 3 4 5")
	require.Equal(t, "1 2 3 4", idsOf(f.store.Rows(t, run.Backup.Table)))
	f.undo(run)
	f.optimize(engines.Optimize{})
	_, err := f.vacuumAll(0)
	require.NoError(t, err)
	f.requirePyIcebergIDs("1 2 3 4 5")
}

func (l restLake) testPages(t *testing.T) {
	store := icebergtest.NewStore(t, icebergtest.Options{Catalog: l.settings})
	var want []engines.TableName
	for _, path := range []string{"a/x", "a/y", "a/z", "b/x", "c/x"} {
		want = append(want, engines.TableName{Connection: "test", Namespace: []string{path[:1]}, Name: path[2:]})
		store.Create(t, want[len(want)-1], orders)
	}
	uri := testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		query := request.URL.Query()
		start, _ := strconv.Atoi(query.Get("pageToken"))
		query.Del("pageToken")
		request.URL.RawQuery = query.Encode()
		changeReply(l.catalog, to, request, func(body []byte) []byte {
			for _, key := range []string{"namespaces", "identifiers"} {
				if names := gjson.GetBytes(body, key).Array(); len(names) > start {
					body = withField(body, key, []json.RawMessage{json.RawMessage(names[start].Raw)})
					return withField(body, "next-page-token", strconv.Itoa(start+1))
				} else if len(names) > 0 {
					return withField(body, key, []string{})
				}
			}
			return body
		})
	})
	listed, err := open(t, l.settings, settings{"uri": uri}).ListTables(t.Context(), "", len(want))
	require.NoError(t, err)
	require.Equal(t, want, listed)
}

func isCommit(request *http.Request) bool {
	return request.Method == http.MethodPost && strings.Contains(request.URL.Path, "/tables/orders")
}

func (l restLake) testCommitFaults(t *testing.T) {
	tooMany := func(_ http.Handler, to http.ResponseWriter, _ *http.Request) {
		to.WriteHeader(http.StatusTooManyRequests)
	}
	for _, test := range []struct {
		fault    testbed.Fault
		requests int64
	}{{tooMany, 2}, {testbed.FailAfterwards, 1}, {testbed.LoseReply, 1}, {testbed.CutReplyShort, 1}, {testbed.Throttle, 2}} {
		var commits atomic.Int64
		f := newOrdersIn(t, l.settings)
		f.engine = open(t, l.settings, settings{"uri": testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
			if isCommit(request) && commits.Add(1) == 1 {
				test.fault(l.catalog, to, request)
			} else {
				l.catalog.ServeHTTP(to, request)
			}
		})})
		require.EqualValues(t, 1, f.deduplicate(latestByKey).Removal.RowsToRemove)
		require.Equal(t, test.requests, commits.Load())
		require.Equal(t, 3, icebergtest.Python[int](t, f.store, f.name, "result = len(table.snapshots())"))
		f.requirePyIcebergIDs("2 3 4")
	}
}

func (l restLake) testHiddenSnapshots(t *testing.T) {
	_, err := tryOpen(t, merged(l.settings, settings{"uri": testbed.Serve(t, func(to http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(to, `{"defaults": {}, "overrides": {"snapshot-loading-mode": "refs"}}`)
	})}), nil)
	enginetest.RequireKind(t, engines.Refused, err, "snapshot-loading-mode")
}

// newWideOrders has 6 files of 4 row groups, of which the key and the order are about a tenth.
// Of its 120,000 rows, the first 20,000 have later versions.
func newWideOrders(t *testing.T, catalog settings) (_ *fixture, tableBytes int64) {
	f := newStoreFixture(t, icebergtest.Options{Catalog: catalog, Properties: settings{"write.parquet.row-group-limit": "5000"}})
	f.name.Name += enginetest.NewRunID()
	f.store.Create(t, f.name, enginetest.Columns("id int, key int, note text"))
	return f, icebergtest.Python[int64](t, f.store, f.name, `
for first in range(0, 120_000, 20_000):
    ids = list(range(first, first + 20_000))
    columns = [ids, [i % 100_000 * 2654435761 % 2**32 for i in ids], [os.urandom(100).hex() for _ in ids]]
    table.append(pa.table(columns, schema=table.schema().as_arrow()))
result = sum(task.file.file_size_in_bytes for task in table.scan().plan_files())`)
}

func (l restLake) testBadLink(t *testing.T) {
	f, tableBytes := newWideOrders(t, l.settings)
	// The catalog and the store share one faulty link, because the catalog alone gets too few requests to hit a
	// failure.
	link := &testbed.FlakyProxy{Delay: 30 * time.Millisecond, FailEvery: 20, Server: http.HandlerFunc(func(to http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.URL.Path, "/v1/") {
			l.catalog.ServeHTTP(to, request)
		} else {
			l.s3.ServeHTTP(to, request)
		}
	})}
	url, memory := testbed.Serve(t, link.ServeHTTP), budget.NewMemory(1<<30)
	var err error
	f.engine, err = tryOpen(t, merged(l.settings, settings{"uri": url, "s3.endpoint": url}), memory)
	require.NoError(t, err)
	left := func() []int {
		return icebergtest.Python[[]int](t, f.store, f.name, `
ids = table.scan(selected_fields=("id",)).to_arrow()["id"].to_pylist()
result = [len(ids), len(set(ids)), min(ids), max(ids)]`)
	}

	run := f.deduplicate(enginetest.Latest(enginetest.By("key"), "id"))
	require.Equal(t, []int{100_000, 100_000, 20_000, 119_999}, left())
	require.Less(t, link.BytesRead.Load(), tableBytes/5)
	require.Greater(t, link.PeakInFlight.Load(), int64(4), "columns and files are read side by side")
	f.undo(run)
	f.optimize(engines.Optimize{})
	require.Equal(t, []int{120_000, 120_000, 0, 119_999}, left())
	require.GreaterOrEqual(t, link.Failures.Load(), int64(len(testbed.Faults)))
	require.True(t, memory.TryAcquire(memory.Limit()), "all memory is given back")
}

func (l restLake) testLastingFault(t *testing.T) {
	f := newStoreFixture(t, icebergtest.Options{Catalog: l.settings})
	f.name.Name += enginetest.NewRunID()
	f.store.Create(t, f.name, enginetest.Columns("key text"))
	f.python(`table.append(pa.table({"key": [os.urandom(100).hex() for _ in range(2000)]}))`)
	f.engine = open(t, l.settings, settings{"s3.endpoint": testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		if isColumn := strings.HasSuffix(request.URL.Path, ".parquet") && !strings.Contains(request.Header.Get("Range"), "=-"); isColumn {
			to.WriteHeader(http.StatusTeapot)
		} else {
			l.s3.ServeHTTP(to, request)
		}
	})})
	_, err := enginetest.Preview(t.Context(), f.engine, f.on(enginetest.By("key")), 0)
	enginetest.RequireKind(t, "", err, "418")
}
