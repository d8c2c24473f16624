// Package fakegcs runs fake-gcs-server. It is a separate package so that few tests link it.
package fakegcs

import (
	"strconv"
	"testing"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/stretchr/testify/require"
)

// Server has the bucket "lake".
type Server struct{ *fakestorage.Server }

// Start runs a server until the test ends.
func Start(t testing.TB) Server {
	t.Helper()
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1"})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "lake"})
	return Server{server}
}

// Storage returns the Iceberg storage properties that point at the server.
func (s Server) Storage() map[string]string {
	return map[string]string{
		"gcs.service.host": s.URL(), "gcs.oauth2.token": "test",
		"gcs.oauth2.token-expires-at": strconv.FormatInt(time.Now().Add(time.Hour).UnixMilli(), 10),
	}
}
