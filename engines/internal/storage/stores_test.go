package storage_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/internal/testbed/fakegcs"
)

// server is an object store that runs for a test.
type server struct {
	url, bucket string
	settings    storage.Settings
}

func startS3(t *testing.T) server {
	started := testbed.StartSeaweedFS(t)
	return server{started.S3, "s3://lake", started.Storage()}
}

func startAzure(t *testing.T) server {
	started := testbed.StartAzurite(t)
	return server{started.URL, testbed.AzureContainer, started.Storage()}
}

func startGCS(t *testing.T) server {
	started := fakegcs.Start(t)
	return server{started.URL(), "gs://lake", started.Storage()}
}

// behind returns the server as it is reached through a handler.
func (s server) behind(t *testing.T, handle func(next http.Handler, to http.ResponseWriter, request *http.Request)) server {
	forward := testbed.Forward(s.url)
	url := testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) { handle(forward, to, request) })
	return s.at(url)
}

func (s server) at(url string) server {
	settings := maps.Clone(s.settings)
	for key, value := range settings {
		settings[key] = strings.Replace(value, strings.TrimPrefix(s.url, "http://"), strings.TrimPrefix(url, "http://"), 1)
	}
	return server{url, s.bucket, settings}
}

// open returns the store, and a new folder in it.
func (s server) open(t *testing.T) (storage.Store, string) {
	return s.openWith(t, budget.NewMemory(1<<30), nil)
}

func (s server) openWith(t *testing.T, memory *budget.Memory, renew storage.Renew) (storage.Store, string) {
	opener := storage.NewOpener(memory)
	t.Cleanup(func() { require.NoError(t, opener.Close()) })
	store, err := opener.At(s.bucket, s.settings, renew)
	require.NoError(t, err)
	return store, storage.Join(s.bucket, strconv.Itoa(rand.Int()))
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func requireHolds(t *testing.T, store storage.Store, path string, want []byte) {
	t.Helper()
	stored, err := storage.Read(t.Context(), store, path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, stored), "%s holds other bytes: %d of them, for %d", path, len(stored), len(want))
}

func pathsUnder(t *testing.T, store storage.Store, prefix string) (paths []string) {
	t.Helper()
	listed, err := store.List(t.Context(), prefix)
	require.NoError(t, err)
	for _, object := range listed {
		paths = append(paths, object.Path)
	}
	return paths
}

var promises = map[string]func(*testing.T, storage.Store, string){
	"files of any size come back":             testSizes,
	"names are taken to the letter":           testNames,
	"a missing file is told from a fault":     testMissing,
	"a failed write leaves no file":           testFailedWrite,
	"of many new files of one name one is in": testWriteNew,
}

func TestLocalStore(t *testing.T) {
	for name, test := range promises {
		t.Run(name, func(t *testing.T) { test(t, storage.Local{}, t.TempDir()) })
	}
}

func TestObjectStores(t *testing.T) {
	for cloud, start := range map[string]func(*testing.T) server{"S3": startS3, "Azure": startAzure, "GCS": startGCS} {
		t.Run(cloud, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			for name, test := range promises {
				t.Run(name, func(t *testing.T) {
					store, folder := server.open(t)
					test(t, store, folder)
				})
			}
			for name, test := range remoteTests {
				t.Run(name, func(t *testing.T) { test(t, server) })
			}
			for name, test := range cloudTests[cloud] {
				t.Run(name, func(t *testing.T) { test(t, server) })
			}
		})
	}
}

func testSizes(t *testing.T, store storage.Store, folder string) {
	for _, size := range []int{0, 1, 64 << 10, 64<<10 + 1, 8 << 20, 17<<20 + 3} {
		path, data := storage.Join(folder, strconv.Itoa(size)), randomBytes(size)
		require.NoError(t, storage.CreateFrom(t.Context(), store, path, data))
		requireHolds(t, store, path, data)
		listed, err := store.List(t.Context(), path)
		require.NoError(t, err)
		require.EqualValues(t, size, listed[0].Size)
		require.WithinDuration(t, time.Now(), listed[0].Modified, time.Hour)
	}
}

func testNames(t *testing.T, store storage.Store, folder string) {
	var paths []string
	for _, name := range []string{"at=12%3A00/a b+c", "at=12%3A00/é#?&", "at=12:00/__0x25__", "top"} {
		paths = append(paths, storage.Join(folder, name))
		require.NoError(t, storage.CreateFrom(t.Context(), store, storage.Join(folder, name), []byte(name)))
		requireHolds(t, store, storage.Join(folder, name), []byte(name))
	}
	require.ElementsMatch(t, paths, pathsUnder(t, store, folder+"/"))
	require.ElementsMatch(t, paths[:2], pathsUnder(t, store, folder+"/at=12%"))
	folders, err := store.Folders(t.Context(), folder+"/")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{folder + "/at=12%3A00", folder + "/at=12:00"}, folders)
	for _, path := range paths {
		require.NoError(t, store.Remove(t.Context(), path))
	}
	require.Empty(t, pathsUnder(t, store, folder+"/"))
}

func testMissing(t *testing.T, store storage.Store, folder string) {
	_, err := store.Open(t.Context(), folder+"/none")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, store.Remove(t.Context(), folder+"/none"))
	require.Empty(t, pathsUnder(t, store, folder+"/none/"))
}

func testFailedWrite(t *testing.T, store storage.Store, folder string) {
	for _, size := range []int{10, 9 << 20} {
		err := store.Write(t.Context(), folder+"/half", func(out io.Writer) error {
			_, err := out.Write(randomBytes(size))
			return errors.Join(err, io.ErrUnexpectedEOF)
		})
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		require.Empty(t, pathsUnder(t, store, folder+"/"))
	}
}

func testWriteNew(t *testing.T, store storage.Store, folder string) {
	// SeaweedFS makes each loser wait seconds for its lock, so they are few.
	path, outcomes := storage.Join(folder, "log", "1"), make([]error, 4)
	var writers sync.WaitGroup
	for i := range outcomes {
		writers.Go(func() { outcomes[i] = store.WriteNew(t.Context(), path, []byte{byte(i)}) })
	}
	writers.Wait()
	stored, err := storage.Read(t.Context(), store, path)
	require.NoError(t, err)
	for i, outcome := range outcomes {
		if i == int(stored[0]) {
			require.NoError(t, outcome)
		} else {
			require.ErrorIs(t, outcome, fs.ErrExist)
		}
	}
	require.Equal(t, []string{path}, pathsUnder(t, store, folder+"/"))
}
