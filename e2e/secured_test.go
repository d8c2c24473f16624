package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// certificate writes NAME.pem and NAME.key, a certificate that is its own authority.
func (s *site) certificate(name string) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(s.t, err)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(engines.Day)}
	template.Subject.CommonName = name
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(s.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(s.t, err)
	s.write(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	s.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	leaf, err := x509.ParseCertificate(signed)
	require.NoError(s.t, err)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private, Leaf: leaf}
}

// gateway stands before Temporal's own server, and demands a client certificate and an API key.
func (s *site) gateway(apiKey string) (address string) {
	plain := &http.Transport{Protocols: new(http.Protocols)}
	plain.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: workflowtest.Shared(s.t).Address})
	proxy.Transport, proxy.ErrorLog = plain, log.New(io.Discard, "", 0)
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+apiKey {
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Grpc-Status", "16")
			w.Header().Set("Grpc-Message", "wrong key")
			return
		}
		// gRPC sends an error as headers that end the stream, so they must not be flushed apart.
		proxy.ServeHTTP(struct{ http.ResponseWriter }{w}, r)
	}))
	clients := x509.NewCertPool()
	clients.AddCert(s.certificate("client").Leaf)
	gateway.EnableHTTP2, gateway.Config.ErrorLog = true, proxy.ErrorLog
	gateway.TLS = &tls.Config{Certificates: []tls.Certificate{s.certificate("temporal.test")}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients}
	gateway.StartTLS()
	s.t.Cleanup(gateway.Close)
	return gateway.Listener.Addr().String()
}

func TestSecuredClusterIsReachedByTemporalsStandardSettings(t *testing.T) {
	t.Parallel()
	s, server, namespace := newSite(t, postgresKind.open(t)), workflowtest.Shared(t), workflowtest.NewTaskQueue()
	_, err := server.Client.WorkflowService().RegisterNamespace(t.Context(),
		&workflowservice.RegisterNamespaceRequest{Namespace: namespace, WorkflowExecutionRetentionPeriod: durationpb.New(engines.Day)})
	require.NoError(t, err)
	const apiKey = "key-s3cret"
	address, local := s.gateway(apiKey), s.env
	secured := []string{"TEMPORAL_ADDRESS=" + address, "TEMPORAL_NAMESPACE=" + namespace, "TEMPORAL_API_KEY=" + apiKey,
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH=temporal.test.pem", "TEMPORAL_TLS_SERVER_NAME=temporal.test",
		"TEMPORAL_TLS_CLIENT_CERT_PATH=client.pem", "TEMPORAL_TLS_CLIENT_KEY_PATH=client.key"}

	s.certificate("stranger")
	for mistake, hint := range map[string]string{
		"TEMPORAL_API_KEY=old-s3cret":                                                          "Check TEMPORAL_API_KEY",
		"TEMPORAL_NAMESPACE=missing":                                                           `no namespace "missing". Check TEMPORAL_NAMESPACE`,
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH=stranger.pem":                                        "Check TEMPORAL_TLS_SERVER_CA_CERT_PATH",
		"TEMPORAL_TLS_CLIENT_KEY_PATH=lost.key":                                                "lost.key",
		"TEMPORAL_TLS_CLIENT_CERT_PATH=stranger.pem TEMPORAL_TLS_CLIENT_KEY_PATH=stranger.key": "TEMPORAL_TLS_CLIENT_CERT_PATH",
	} {
		s.env = slices.Concat(local, secured, strings.Fields(mistake))
		said := s.run("doctor").exits(1).stdout.String()
		assert.Contains(t, said, hint)
		assert.NotContains(t, said, "s3cret")
	}

	s.env = slices.Concat(local, secured)
	assert.Contains(t, s.run("doctor").exits(1).stdout.String(), "Start one with: onerow worker")
	worker, table := s.worker(nil, "--log-level", "debug"), s.orders()

	s.env = append(slices.Clone(local), "TEMPORAL_CONFIG_FILE=temporal.toml", "TEMPORAL_PROFILE=prod")
	s.write("temporal.toml", `[profile.prod]
address = "`+address+`"
namespace = "`+namespace+`"
api_key = "`+apiKey+`"
[profile.prod.tls]
server_ca_cert_path = "temporal.test.pem"
server_name = "temporal.test"
client_cert_path = "client.pem"
client_key_path = "client.key"
`)
	result := resultOf(s.run(table.dedup()...))
	table.requireDeduplicated(result)
	s.run("undo", result.RunID).exits(0) // The worker found the run in its own namespace.
	assert.Contains(t, worker.stderr.String(), namespace)
	assert.NotContains(t, worker.stderr.String(), "s3cret")
}
