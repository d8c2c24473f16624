package storage_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/testbed"
)

var cloudTests = map[string]map[string]func(*testing.T, server){
	"S3": {
		"the client follows a bucket to its region": testRegion,
		"a wrong secret is denied":                  testWrongSecret,
		"what is expected is read ahead":            testReadAhead,
		"reading ahead stays within memory":         testReadAheadMemory,
	},
	"Azure": {
		"each kind of secret opens the account": testAzureSecrets,
		"others find a file under its name":     testAzureNames,
	},
	"GCS": {
		"credentials are renewed when denied":    testRenewalWhenDenied,
		"credentials are renewed before the end": testRenewalInTime,
	},
}

func (s server) with(settings storage.Settings) server {
	s.settings = s.settings.With(settings)
	return s
}

func requireWorks(t *testing.T, s server) {
	t.Helper()
	store, folder := s.open(t)
	require.NoError(t, store.WriteNew(t.Context(), folder+"/f", []byte("x")))
	requireHolds(t, store, folder+"/f", []byte("x"))
}

func testRegion(t *testing.T, s server) {
	var redirects atomic.Int64
	requireWorks(t, s.behind(t, func(next http.Handler, to http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.Header.Get("Authorization"), "/eu-west-1/s3/") {
			next.ServeHTTP(to, request)
			return
		}
		redirects.Add(1)
		to.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		http.Error(to, "<Error><Code>PermanentRedirect</Code></Error>", http.StatusMovedPermanently)
	}))
	require.EqualValues(t, 1, redirects.Load())
}

func testWrongSecret(t *testing.T, s server) {
	store, folder := s.with(storage.Settings{"s3.secret-access-key": "hunter2"}).open(t)
	_, err := store.Open(t.Context(), folder+"/f")
	require.ErrorIs(t, err, fs.ErrPermission)
	require.ErrorContains(t, err, "SignatureDoesNotMatch")
	require.NotContains(t, err.Error(), "hunter2")
}

func signature(t *testing.T, s server) string {
	signed, err := testbed.Azurite{URL: s.url}.Container(t).GetSASURL(
		sas.ContainerPermissions{Read: true, Create: true, Write: true, Delete: true, List: true}, time.Now().Add(time.Hour), nil)
	require.NoError(t, err)
	address, err := url.Parse(signed)
	require.NoError(t, err)
	return address.RawQuery
}

func withSignature(t *testing.T, s server) server {
	return s.with(storage.Settings{"adls.account-key": "", "adls.sas-token": signature(t, s)})
}

func testAzureSecrets(t *testing.T, s server) {
	const wrongKey = "d3Jvbmc="
	for _, settings := range []storage.Settings{
		{"adls.account-key": "", "adls.sas-token": "?" + signature(t, s)},
		{"adls.account-key": wrongKey, "adls.sas-token.account.dfs.core.windows.net": signature(t, s)},
		{"adls.account-key": wrongKey, "adls.sas-token.account": signature(t, s)},
		{"adls.account-key": "", "adls.auth.shared-key.account.key": testbed.AzureKey},
		{"adls.account-key": "", "adls.connection-string": testbed.Azurite{URL: s.url}.ConnectionString()},
	} {
		requireWorks(t, s.with(settings))
	}
	requireWorks(t, server{s.url, "abfs://lake", s.settings})
	store, folder := s.with(storage.Settings{"adls.account-key": wrongKey}).open(t)
	require.ErrorIs(t, store.WriteNew(t.Context(), folder+"/f", nil), fs.ErrPermission)
}

func testAzureNames(t *testing.T, s server) {
	store, _ := s.open(t)
	const name = "at=12%3A00/#1?"
	require.NoError(t, store.WriteNew(t.Context(), storage.Join(s.bucket, name), []byte("x")))
	_, err := testbed.Azurite{URL: s.url}.Container(t).NewBlobClient(name).GetProperties(t.Context(), nil)
	require.NoError(t, err)
}

// vendor issues numbered tokens, and accepts only those numbered oldest or higher.
type vendor struct{ issued, oldest, denials atomic.Int64 }

func (v *vendor) open(t *testing.T, s server, life time.Duration) (storage.Store, string) {
	s = s.behind(t, func(next http.Handler, to http.ResponseWriter, request *http.Request) {
		if number, _ := strconv.ParseInt(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "), 10, 64); number < v.oldest.Load() {
			v.denials.Add(1)
			to.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(to, request)
	})
	renew := func(context.Context) (storage.Settings, error) {
		return s.settings.With(storage.Settings{
			"gcs.oauth2.token":            strconv.FormatInt(v.issued.Add(1), 10),
			"gcs.oauth2.token-expires-at": strconv.FormatInt(time.Now().Add(life).UnixMilli(), 10),
		}), nil
	}
	first, _ := renew(t.Context())
	return s.with(first).openWith(t, budget.NewMemory(0), renew)
}

func testRenewalWhenDenied(t *testing.T, s server) {
	var tokens vendor
	store, folder := tokens.open(t, s, time.Hour)
	data := randomBytes(13 << 20)
	require.NoError(t, storage.CreateFrom(t.Context(), store, folder+"/f", data))
	file, err := store.Open(t.Context(), folder+"/f")
	require.NoError(t, err)
	defer file.Close()

	tokens.oldest.Store(2)
	read, err := storage.ReadRange(file, 0, file.Size())
	require.NoError(t, err)
	require.Equal(t, data[:100], read[:100])
	require.EqualValues(t, 2, tokens.issued.Load(), "requests that are denied together share one renewal")

	tokens.oldest.Store(100)
	require.ErrorIs(t, store.Remove(t.Context(), folder+"/f"), fs.ErrPermission)
}

func testRenewalInTime(t *testing.T, s server) {
	var tokens vendor
	store, folder := tokens.open(t, s, 500*time.Millisecond)
	require.Eventually(t, func() bool {
		return store.Remove(t.Context(), folder+"/f") == nil && tokens.issued.Load() > 1
	}, time.Minute, 10*time.Millisecond)
	require.Zero(t, tokens.denials.Load())
}

// readLikeParquet reads a range in small steps, and calls between after each.
func readLikeParquet(t *testing.T, file storage.File, data []byte, start, end int64, between func()) {
	buffer := make([]byte, 1<<20-7)
	for section := io.NewSectionReader(file, start, end-start); ; between() {
		read, err := section.Read(buffer)
		require.True(t, string(data[start:start+int64(read)]) == string(buffer[:read]), "other bytes at %d", start)
		start += int64(read)
		if errors.Is(err, io.EOF) {
			require.Equal(t, end, start)
			return
		}
		require.NoError(t, err)
	}
}

func openLarge(t *testing.T, s server, memory *budget.Memory) (storage.File, []byte, *testbed.FlakyProxy) {
	direct, folder := s.open(t)
	data := randomBytes(30 << 20)
	require.NoError(t, storage.CreateFrom(t.Context(), direct, folder+"/f", data))
	link := &testbed.FlakyProxy{Server: testbed.Forward(s.url)}
	store, _ := s.at(testbed.Serve(t, link.ServeHTTP)).openWith(t, memory, nil)
	file, err := store.Open(t.Context(), folder+"/f")
	require.NoError(t, err)
	return file, data, link
}

func testReadAhead(t *testing.T, s server) {
	file, data, link := openLarge(t, s, budget.NewMemory(1<<30))
	defer file.Close()
	readLikeParquet(t, file, data, file.Size()-5000, file.Size(), func() {})
	require.EqualValues(t, 1, link.Requests.Load(), "the footer comes with the size")

	const start, length = 1000, 15 << 20
	storage.Prefetch(file, start, length)
	storage.Prefetch(file, start, length)
	readLikeParquet(t, file, data, start, start+10, func() {})
	require.Eventually(t, func() bool { return link.Requests.Load() == 5 }, time.Minute, time.Millisecond, "the rest is on its way unasked")
	readLikeParquet(t, file, data, start+10, start+length, func() {})
	require.EqualValues(t, 5, link.Requests.Load())
	require.EqualValues(t, 64<<10+length, link.BytesRead.Load())
}

func testReadAheadMemory(t *testing.T, s server) {
	for _, limit := range []int64{0, 5 << 20, 9 << 20} {
		memory := budget.NewMemory(limit)
		file, data, link := openLarge(t, s, memory)
		storage.Prefetch(file, 0, 10<<20)
		storage.Prefetch(file, 10<<20, 20<<20)
		readLikeParquet(t, file, data, 0, 100, func() { require.LessOrEqual(t, link.BytesRead.Load(), 65<<10+limit) })
		// Readers may skip, go back, and stop early.
		readLikeParquet(t, file, data, 19<<20, file.Size(), func() {})
		readLikeParquet(t, file, data, 50, 6<<20, func() {})
		require.NoError(t, file.Close())
		require.True(t, memory.TryAcquire(limit), "all of it is given back")
		require.False(t, memory.TryAcquire(1), "and no more")
	}
}
