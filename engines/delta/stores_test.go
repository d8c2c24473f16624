package delta_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
)

// objectStore is a server, and the keys that reach it at some URL: its own, or a proxy's.
type objectStore struct {
	url string
	at  func(url string) map[string]string
}

func (s objectStore) fixture(t *testing.T, url string, properties map[string]string) *fixture {
	store := deltatest.NewStore(t, deltatest.Options{Properties: properties, Storage: s.at(url)})
	return &fixture{t, store, store.Engine(t), engines.TableName{Connection: "test", Namespace: []string{"dbo"}, Name: "orders"}}
}

func (s objectStore) orders(t *testing.T, url string) *fixture {
	f := s.fixture(t, url, nil)
	f.store.Create(t, f.name, ordersLayout)
	f.store.Append(t, f.name, ordersRows)
	return f
}

func (s objectStore) check(t *testing.T) {
	t.Run("conformance", func(t *testing.T) {
		enginetest.RunOnStorage(t, deltatest.NewStore(t, deltatest.Options{Storage: s.at(s.url)}))
	})
	t.Run("vectors, checkpoints, odd partitions and maintenance", s.testEveryCommand)
	t.Run("two writers race for one version", s.testConflict)
	t.Run("a commit whose reply is lost is made once", s.testLostReply)
	t.Run("a store that ignores the condition is found out", s.testIgnoredConditionalWrites)
}

func TestOnAzure(t *testing.T) {
	t.Parallel()
	objectStore{testbed.StartAzurite(t).URL, func(url string) map[string]string { return testbed.Azurite{URL: url}.Storage() }}.check(t)
}

func TestOnS3(t *testing.T) {
	t.Parallel()
	s3 := objectStore{testbed.StartSeaweedFS(t).S3, func(url string) map[string]string { return testbed.SeaweedFS{S3: url}.Storage() }}
	s3.check(t)

	t.Run("writes must be allowed", func(t *testing.T) {
		f := s3.orders(t, s3.url)
		f.engine = open(t, delta.Config{Root: f.store.Root + "/", Storage: s3.at(s3.url)})
		require.Equal(t, []string{"test/dbo/orders"}, listed(t, f.engine))
		enginetest.RequireKind(t, engines.Refused, f.start(latestOrder).Finish(t.Context()), "allow_s3_writes")
		enginetest.RequireKind(t, engines.Refused, f.tryOptimize(), "allow_s3_writes")
		require.Contains(t, f.faults(t.Context())["commit"], "allow_s3_writes")
	})
	t.Run("a reader is told which rights it lacks", func(t *testing.T) {
		f, settings := s3.orders(t, s3.url), s3.at(s3.url)
		settings["s3.access-key-id"], settings["s3.secret-access-key"] = "reader", "reader"
		f.engine = open(t, delta.Config{Root: f.store.Root, Storage: settings, AllowS3Writes: true})
		require.Empty(t, f.faults(engines.WithReadOnly(t.Context())))
		require.Contains(t, f.faults(t.Context())["write"], "s3:PutObject")
		enginetest.RequireKind(t, engines.Failed, f.start(latestOrder).Finish(t.Context()), "s3:PutObject")
		f.requireIDs("1 2 3 4 5 6")
	})
}

func (s objectStore) testEveryCommand(t *testing.T) {
	f := s.fixture(t, s.url, nil)
	f.python(ordersInPython + `
settings = {"delta.enableDeletionVectors": "true", "delta.checkpointInterval": "2"}
write_deltalake(path, orders.append_column("part", pa.array(["a b%+é#"] * 6)), partition_by="part", configuration=settings, storage_options=options)`)
	require.Empty(t, f.faults(t.Context()))

	driver := f.start(withBackup(latestOrder))
	require.NoError(t, driver.Finish(enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() {
		f.store.Append(t, f.name, enginetest.Rows("7|d|a b%+é#"))
	})))
	f.requireIDs("3 5 6 7")
	require.Len(t, f.store.Rows(t, driver.Backup.Table), 6)
	f.undo(driver)
	require.NoError(t, f.tryOptimize())
	require.Len(t, f.vacuumCandidates("0s", 4*engines.Day), 1, "only the undo's own file is in no version that is kept")
	require.NoError(t, f.tryVacuum())
	f.requireIDs("1 2 3 4 5 6 7")
}

// isCommitOf matches the request that makes a version, from onerow or from delta-rs.
func isCommitOf(version string, request *http.Request) bool {
	return request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, "000"+version+".json")
}

// testConflict holds both writers' requests for version 2 until both have arrived. It then releases them in each
// order, and together.
func (s objectStore) testConflict(t *testing.T) {
	for _, first := range []string{"onerow", "delta-rs", ""} {
		var arrived sync.WaitGroup
		arrived.Add(2)
		ourArrival, firstDone, statuses := make(chan struct{}), make(chan struct{}), make(chan int, 2)
		forward := testbed.Forward(s.url)
		f := s.orders(t, testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
			if !isCommitOf("2", request) {
				forward.ServeHTTP(to, request)
				return
			}
			writer := "delta-rs"
			if !strings.Contains(request.UserAgent(), "object_store") {
				writer = "onerow"
				close(ourArrival)
			}
			arrived.Done()
			if arrived.Wait(); writer == first {
				defer close(firstDone)
			} else if first != "" {
				<-firstDone
			}
			reply := testbed.Record(forward, request)
			statuses <- reply.Code
			testbed.Replay(to, reply)
		}))

		driver, ended := f.start(latestOrder), make(chan error, 1)
		go func() { ended <- driver.Finish(t.Context()) }()
		select {
		case <-ourArrival:
		case err := <-ended:
			t.Fatalf("the run ended without a commit: %v", err)
		}
		f.store.Append(t, f.name, enginetest.Rows("7|a"))
		require.NoError(t, <-ended)

		one, other := <-statuses, <-statuses
		require.Contains(t, []int{http.StatusOK, http.StatusCreated}, min(one, other))
		require.Contains(t, []int{http.StatusConflict, http.StatusPreconditionFailed}, max(one, other))
		require.Equal(t, "3", f.store.Version(t, f.name))
		require.Equal(t, 1, driver.Scans)
		f.requireIDs("3 5 6 7")
	}
}

func (s objectStore) testLostReply(t *testing.T) {
	var once sync.Once
	forward := testbed.Forward(s.url)
	f := s.orders(t, testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		if isCommitOf("2", request) {
			once.Do(func() { testbed.LoseReply(forward, to, request) })
		}
		forward.ServeHTTP(to, request)
	}))
	require.EqualValues(t, 3, f.deduplicate(latestOrder).Removal.RowsToRemove)
	require.Equal(t, "2", f.store.Version(t, f.name))
	f.requireIDs("3 5 6")
}

func (s objectStore) testIgnoredConditionalWrites(t *testing.T) {
	forward := testbed.Forward(s.url)
	f := s.orders(t, testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		reply := testbed.Record(forward, request)
		switch reply.Code {
		case http.StatusPreconditionFailed:
			reply.Code = http.StatusOK
		case http.StatusConflict:
			reply.Code = http.StatusCreated
		}
		testbed.Replay(to, reply)
	}))
	require.Contains(t, f.faults(t.Context())["commit"], "ignores If-None-Match")
	if strings.HasPrefix(f.store.Root, "s3") {
		enginetest.RequireKind(t, engines.Refused, f.start(latestOrder).Finish(t.Context()), "ignores If-None-Match")
	}
}
