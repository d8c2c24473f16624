package testbed

import (
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// Forward passes requests on to a server. It keeps their Host, which a signature covers.
func Forward(target string) http.Handler {
	address, err := url.Parse(target)
	if err != nil {
		panic(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 128, IdleConnTimeout: time.Second, DisableCompression: true}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

// Serve serves on loopback until the test ends, and returns the URL.
func Serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// Record captures a handler's reply, so that the caller can change it and then Replay it.
func Record(handler http.Handler, request *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	// The recorder would take a "100 Continue" for the reply.
	request.Header.Del("Expect")
	handler.ServeHTTP(reply, request)
	return reply
}

// Replay sends a recorded reply.
func Replay(to http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(to.Header(), reply.Header())
	to.WriteHeader(reply.Code)
	_, _ = to.Write(reply.Body.Bytes()) // The client may have gone.
}

// Fault is a way in which a request to a server fails.
type Fault func(server http.Handler, to http.ResponseWriter, request *http.Request)

// Faults lists every Fault in this package.
var Faults = []Fault{Throttle, CutReplyShort, HangUp, FailAfterwards, LoseReply}

// Throttle answers 503, and the server never sees the request.
func Throttle(_ http.Handler, to http.ResponseWriter, request *http.Request) {
	_, _ = io.Copy(io.Discard, request.Body)
	http.Error(to, "<Error><Code>SlowDown</Code><RequestId>301</RequestId></Error>", http.StatusServiceUnavailable)
}

// HangUp drops the connection, and the server never sees the request.
func HangUp(http.Handler, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// LoseReply drops the connection once the server has done what it was asked.
func LoseReply(server http.Handler, _ http.ResponseWriter, request *http.Request) {
	Record(server, request)
	panic(http.ErrAbortHandler)
}

// FailAfterwards answers 502 once the server has done what it was asked.
func FailAfterwards(server http.Handler, to http.ResponseWriter, request *http.Request) {
	Record(server, request)
	to.WriteHeader(http.StatusBadGateway)
}

// CutReplyShort drops the connection halfway through the reply's body.
func CutReplyShort(server http.Handler, to http.ResponseWriter, request *http.Request) {
	reply := Record(server, request)
	if half := reply.Body.Len() / 2; half > 0 {
		reply.Body.Truncate(half)
		Replay(to, reply)
		_ = http.NewResponseController(to).Flush()
	}
	panic(http.ErrAbortHandler)
}

// FlakyProxy is a proxy that simulates a slow and unreliable network.
type FlakyProxy struct {
	Server http.Handler
	// Delay is added to each request. Every FailEvery-th request fails, cycling through Faults.
	Delay     time.Duration
	FailEvery int64

	// Requests, Failures and BytesRead are running totals. PeakInFlight is the peak number of requests in flight.
	Requests, Failures, BytesRead, PeakInFlight atomic.Int64

	inFlight atomic.Int64
}

func (l *FlakyProxy) ServeHTTP(to http.ResponseWriter, request *http.Request) {
	now := l.inFlight.Add(1)
	defer l.inFlight.Add(-1)
	for peak := l.PeakInFlight.Load(); now > peak && !l.PeakInFlight.CompareAndSwap(peak, now); {
		peak = l.PeakInFlight.Load()
	}
	time.Sleep(l.Delay)
	to = countedReply{to, &l.BytesRead}
	if number := l.Requests.Add(1); l.FailEvery > 0 && number%l.FailEvery == 0 {
		Faults[int(l.Failures.Add(1)-1)%len(Faults)](l.Server, to, request)
		return
	}
	l.Server.ServeHTTP(to, request)
}

type countedReply struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (r countedReply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r countedReply) Write(data []byte) (int, error) {
	r.bytes.Add(int64(len(data)))
	return r.ResponseWriter.Write(data)
}
