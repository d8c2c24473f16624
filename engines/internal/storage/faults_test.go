package storage_test

import (
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/testbed"
)

var remoteTests = map[string]func(*testing.T, server){
	"every request outlasts every fault":          testFaults,
	"an upload in parts outlasts faults":          testFaultsInParts,
	"a lost reply is not another writer's commit": testLostReply,
	"a listing of many pages is whole":            testPages,
	"an empty file for a folder is not listed":    testFolderMarkers,
	"a file that is replaced is not read mixed":   testReplaced,
	"a denial names the rights":                   testDenied,
	"a wrong address is named, and no secret":     testUnreachable,
	"a missing bucket is not an empty one":        testMissingBucket,
}

// failing injects the fault into every other request.
func failing(fault testbed.Fault) func(http.Handler, http.ResponseWriter, *http.Request) {
	var requests atomic.Int64
	return func(next http.Handler, to http.ResponseWriter, request *http.Request) {
		if requests.Add(1)%2 == 1 {
			fault(next, to, request)
		} else {
			next.ServeHTTP(to, request)
		}
	}
}

func testFaults(t *testing.T, s server) {
	data := randomBytes(200 << 10)
	for _, fault := range testbed.Faults {
		store, folder := s.behind(t, failing(fault)).open(t)
		require.NoError(t, storage.CreateFrom(t.Context(), store, folder+"/data", data))
		require.NoError(t, store.WriteNew(t.Context(), folder+"/new", data))
		requireHolds(t, store, folder+"/data", data)
		require.NoError(t, store.Remove(t.Context(), folder+"/data"))
		require.Equal(t, []string{folder + "/new"}, pathsUnder(t, store, folder+"/"))
	}
}

func testFaultsInParts(t *testing.T, s server) {
	store, folder := s.behind(t, failing(testbed.Throttle)).open(t)
	data := randomBytes(17 << 20)
	require.NoError(t, storage.CreateFrom(t.Context(), store, folder+"/large", data))
	requireHolds(t, store, folder+"/large", data)
}

func testLostReply(t *testing.T, s server) {
	direct, folder := s.open(t)
	store, _ := s.behind(t, failing(testbed.LoseReply)).open(t)
	require.NoError(t, store.WriteNew(t.Context(), folder+"/1", []byte("ours")))

	require.NoError(t, direct.WriteNew(t.Context(), folder+"/2", []byte("theirs")))
	store, _ = s.behind(t, failing(testbed.LoseReply)).open(t)
	require.ErrorIs(t, store.WriteNew(t.Context(), folder+"/2", []byte("ours")), fs.ErrExist)
	requireHolds(t, direct, folder+"/2", []byte("theirs"))

	var sent atomic.Bool
	store, _ = s.behind(t, func(next http.Handler, to http.ResponseWriter, request *http.Request) {
		if !sent.Swap(true) {
			testbed.LoseReply(next, to, request)
		}
		to.WriteHeader(http.StatusForbidden)
	}).open(t)
	err := store.WriteNew(t.Context(), folder+"/3", []byte("ours"))
	require.ErrorContains(t, err, "denied")
	require.Empty(t, engines.KindOf(err), "a kind would say that the commit cannot have landed")
}

func testPages(t *testing.T, s server) {
	// Azure signs the size of a page, and its own is 5,000.
	files := 1010
	switch s.bucket {
	case testbed.AzureContainer:
		files, s = 5, withSignature(t, s).behind(t, func(next http.Handler, to http.ResponseWriter, request *http.Request) {
			request.URL.RawQuery += "&maxresults=2"
			next.ServeHTTP(to, request)
		})
	case "gs://lake":
		files, s = 5, s.behind(t, func(next http.Handler, to http.ResponseWriter, request *http.Request) {
			request.URL.RawQuery += "&maxResults=2"
			next.ServeHTTP(to, request)
		})
	}
	store, folder := s.open(t)
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range files {
		writers.Go(func() error {
			return storage.CreateFrom(t.Context(), store, storage.Join(folder, strconv.Itoa(i), "f"), nil)
		})
	}
	require.NoError(t, writers.Wait())
	require.Len(t, pathsUnder(t, store, folder+"/"), files)
	folders, err := store.Folders(t.Context(), folder+"/")
	require.NoError(t, err)
	require.Len(t, folders, files)
}

func testFolderMarkers(t *testing.T, s server) {
	store, folder := s.open(t)
	names := []string{"a", "a/b", "a/b/file"}
	if s.bucket == "s3://lake" {
		names = []string{"a/", "a/b/", "a/b/file"}
	}
	for _, name := range names {
		require.NoError(t, storage.CreateFrom(t.Context(), store, storage.Join(folder, name), nil))
	}
	require.Equal(t, []string{folder + "/a/b/file"}, pathsUnder(t, store, folder+"/"))
}

func testReplaced(t *testing.T, s server) {
	store, folder := s.open(t)
	require.NoError(t, storage.CreateFrom(t.Context(), store, folder+"/f", make([]byte, 100<<10)))
	file, err := store.Open(t.Context(), folder+"/f")
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, storage.CreateFrom(t.Context(), store, folder+"/f", randomBytes(100<<10)))
	_, err = storage.ReadRange(file, 0, file.Size())
	require.ErrorContains(t, err, "replaced")
}

func testDenied(t *testing.T, s server) {
	store, folder := s.behind(t, func(_ http.Handler, to http.ResponseWriter, _ *http.Request) { to.WriteHeader(http.StatusForbidden) }).open(t)
	_, openErr := store.Open(t.Context(), folder+"/f")
	_, listErr := store.List(t.Context(), folder+"/")
	for _, err := range []error{
		openErr, listErr, store.Remove(t.Context(), folder+"/f"), store.WriteNew(t.Context(), folder+"/f", nil),
		storage.CreateFrom(t.Context(), store, folder+"/f", randomBytes(20<<20)),
	} {
		require.ErrorIs(t, err, fs.ErrPermission)
		require.Equal(t, engines.Failed, engines.KindOf(err))
		require.ErrorContains(t, err, "grant them")
	}
}

func testUnreachable(t *testing.T, s server) {
	if s.bucket == testbed.AzureContainer {
		s = withSignature(t, s)
	}
	address := "127.0.0.1:" + strconv.Itoa(testbed.FreePort(t))
	store, folder := s.at("http://" + address).open(t)
	_, err := store.Open(t.Context(), folder+"/f")
	require.ErrorContains(t, err, address)
	require.ErrorContains(t, err, "endpoint")
	require.NotErrorIs(t, err, fs.ErrNotExist)
	require.NotContains(t, err.Error(), "sig=")
}

func testMissingBucket(t *testing.T, s server) {
	s.bucket = strings.Replace(s.bucket, "lake", "pond", 1)
	store, folder := s.open(t)
	_, err := store.List(t.Context(), folder+"/")
	require.Equal(t, engines.Invalid, engines.KindOf(err), "%v", err)
	require.ErrorContains(t, err, "pond")
}
