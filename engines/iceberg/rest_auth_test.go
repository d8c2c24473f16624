package iceberg_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
)

// withAuthCheck returns the catalog behind a proxy that checks each request.
func (l restLake) withAuthCheck(t *testing.T, admits func(*http.Request) bool) settings {
	return merged(l.settings, settings{"uri": testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		if admits(request) {
			request.Header.Del("Authorization")
			l.catalog.ServeHTTP(to, request)
			return
		}
		http.Error(to, `{"error": {"type": "NotAuthorizedException", "message": "Who are you?", "code": 401}}`, http.StatusUnauthorized)
	})})
}

func (l restLake) requireRunWorks(t *testing.T, catalog ...settings) {
	t.Helper()
	f := newOrdersIn(t, l.settings)
	f.engine = open(t, catalog...)
	f.deduplicate(latestByKey)
	f.requirePyIcebergIDs("2 3 4")
}

func requireDenied(t *testing.T, catalog ...settings) {
	t.Helper()
	_, err := tryOpen(t, merged(catalog...), nil)
	enginetest.RequireKind(t, engines.Failed, err, "denied access", "credential")
	require.NotContains(t, err.Error(), "hunter2")
}

func (l restLake) testOAuth(t *testing.T) {
	var asked, issued atomic.Int64
	tokens := testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		to.Header().Set("Content-Type", "application/json")
		switch login := request.FormValue("client_id") + " " + request.FormValue("client_secret") + " " + request.FormValue("scope"); {
		case asked.Add(1) == 1:
			to.WriteHeader(http.StatusServiceUnavailable)
		case login != "onerow s:cret PRINCIPAL_ROLE:ALL":
			to.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(to, `{"error": "invalid_client"}`)
		default:
			fmt.Fprintf(to, `{"access_token": "%d", "token_type": "bearer", "expires_in": 1}`, issued.Add(1))
		}
	})
	// Each token is about to expire when it is issued, and is valid for one request.
	var spent atomic.Int64
	catalog := l.withAuthCheck(t, func(request *http.Request) bool {
		number, _ := strconv.ParseInt(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "), 10, 64)
		return number > 0 && spent.Swap(number) != number
	})
	flat := settings{"credential": "onerow:s:cret", "scope": "PRINCIPAL_ROLE:ALL", "oauth2-server-uri": tokens}
	l.requireRunWorks(t, catalog, flat)
	l.requireRunWorks(t, catalog, settings{
		"auth.type": "oauth2", "auth.oauth2.client_id": "onerow", "auth.oauth2.client_secret": "s:cret",
		"auth.oauth2.scope": "PRINCIPAL_ROLE:ALL", "auth.oauth2.token_url": tokens,
	})
	requireDenied(t, catalog, flat, settings{"credential": "onerow:hunter2"})

	_, err := tryOpen(t, merged(catalog, flat, settings{"oauth2-server-uri": fmt.Sprint("http://127.0.0.1:", testbed.FreePort(t))}), nil)
	enginetest.RequireKind(t, "", err, "connection refused")
}

func (l restLake) testFixedLogins(t *testing.T) {
	catalog := l.withAuthCheck(t, func(request *http.Request) bool {
		user, password, _ := request.BasicAuth()
		return request.Header.Get("Authorization") == "Bearer right" || user+password == "meright" || request.Header.Get("X-Key") == "right"
	})
	for _, login := range []settings{
		{"token": "right"}, {"header.X-Key": "right"}, {"auth.type": "basic", "auth.basic.username": "me", "auth.basic.password": "right"},
	} {
		_, err := open(t, catalog, login).ListTables(t.Context(), "", 1)
		require.NoError(t, err)
	}
	requireDenied(t, catalog, settings{"token": "hunter2"})
	_, err := tryOpen(t, merged(catalog, settings{"auth.type": "kerberos"}), nil)
	enginetest.RequireKind(t, engines.Invalid, err, "catalog.token")
}

// isSignedByKey verifies a request by signing it again, as an AWS service does.
func isSignedByKey(request *http.Request) bool {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	again, _ := http.NewRequestWithContext(request.Context(), request.Method, "http://"+request.Host+request.RequestURI, bytes.NewReader(body))
	_, names, _ := strings.Cut(request.Header.Get("Authorization"), "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	for name := range strings.SplitSeq(names, ";") {
		if name != "host" && name != "content-length" {
			again.Header.Set(name, request.Header.Get(name))
		}
	}
	at, _ := time.Parse("20060102T150405Z", request.Header.Get("X-Amz-Date"))
	err := signer.NewSigner().SignHTTP(request.Context(), aws.Credentials{AccessKeyID: "key", SecretAccessKey: "right"}, again,
		fmt.Sprintf("%x", sha256.Sum256(body)), "s3tables", "eu-west-1", at)
	return err == nil && again.Header.Get("Authorization") == request.Header.Get("Authorization")
}

func (l restLake) testSigV4(t *testing.T) {
	catalog := merged(l.withAuthCheck(t, isSignedByKey), settings{
		"rest.sigv4-enabled": "True", "rest.signing-name": "s3tables", "rest.signing-region": "eu-west-1",
		"client.access-key-id": "key", "client.secret-access-key": "right",
	})
	l.requireRunWorks(t, catalog)
	requireDenied(t, catalog, settings{"client.secret-access-key": "hunter2"})
}

func (l restLake) testTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(l.catalog)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	catalog := merged(l.settings, settings{"uri": server.URL})
	_, err := tryOpen(t, catalog, nil)
	require.ErrorContains(t, err, "certificate")

	catalog["ssl.cabundle"] = filepath.Join(t.TempDir(), "ca.pem")
	_, err = tryOpen(t, catalog, nil)
	enginetest.RequireKind(t, engines.Invalid, err, "ca.pem")
	require.NoError(t, os.WriteFile(catalog["ssl.cabundle"], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	open(t, catalog)
}

// testVended expires all credentials at each fault point of a run. The store accepts only vended credentials.
func (l restLake) testVended(t *testing.T) {
	var valid, denials atomic.Int64
	s3 := testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-Amz-Security-Token") != fmt.Sprint("token", valid.Load()) {
			denials.Add(1)
			http.Error(to, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
			return
		}
		request.Header.Del("Authorization")
		request.Header.Del("X-Amz-Security-Token")
		l.s3.ServeHTTP(to, request)
	})
	type offer struct {
		Prefix string   `json:"prefix"`
		Config settings `json:"config"`
	}
	for _, vend := range []func([]byte, settings) []byte{
		func(body []byte, key settings) []byte { return withField(body, "config", key) },
		func(body []byte, key settings) []byte {
			wrong := merged(key, settings{"s3.session-token": "wrong"})
			return withField(body, "storage-credentials", []offer{{"s3://tables/", key}, {"s3", wrong}, {"s3://tables/of/another/", wrong}})
		},
	} {
		f := newOrdersIn(t, l.settings)
		f.engine = open(t, l.settings, settings{"s3.endpoint": s3, "uri": testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
			changeReply(l.catalog, to, request, func(body []byte) []byte {
				if request.Header.Get("X-Iceberg-Access-Delegation") != "vended-credentials" {
					return body
				}
				return vend(body, settings{"s3.access-key-id": "vended", "s3.secret-access-key": "vended", "s3.session-token": fmt.Sprint("token", valid.Load())})
			})
		})})
		denials.Store(0)
		expiring := faults.With(t.Context(), func(point faults.Point) error {
			if point == faults.Ranked || point == faults.AfterCommit || point == faults.VerifyingBackup {
				valid.Add(1)
			}
			return nil
		})
		run := f.start(withBackup(latestByKey))
		run.Reopen = func() engines.Engine {
			t.Fatal("a step failed")
			return nil
		}
		require.NoError(t, run.Finish(expiring))
		require.Positive(t, denials.Load())
		f.requirePyIcebergIDs("2 3 4")
	}
}
