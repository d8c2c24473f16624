// Package network holds what the clients of object stores and catalogs share: connections that cannot hang, the
// retry policy, and TLS settings.
package network

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/onerow/onerow/internal/retry"
)

const (
	// MaxAttempts is the maximum number of attempts. It is enough for about half a minute of throttling.
	MaxAttempts = 12
	// FewAttempts is the number of attempts for errors that are rarely transient, so that a wrong address is
	// reported quickly.
	FewAttempts = 3

	connectTimeout    = 10 * time.Second
	inactivityTimeout = time.Minute
	maxRetryDelay     = 10 * time.Second
	maxConnections    = 128
)

// NewTransport returns a transport that Tune has set up.
func NewTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	Tune(transport)
	return transport
}

// Tune gives a transport enough connections for parallel reads, and makes a connection fail when no data moves
// for inactivityTimeout. A timeout on the whole request would instead fail every large request on a slow link.
func Tune(transport *http.Transport) {
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost, transport.MaxConnsPerHost = maxConnections, maxConnections, maxConnections
	transport.IdleConnTimeout = inactivityTimeout / 2
	dialer := net.Dialer{Timeout: connectTimeout}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return deadlineConn{conn}, nil
	}
}

type deadlineConn struct{ net.Conn }

func (c deadlineConn) Read(into []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(inactivityTimeout)) // If this fails, so does the read.
	return c.Conn.Read(into)
}

func (c deadlineConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(inactivityTimeout)) // If this fails, so does the write.
	return c.Conn.Write(data)
}

// NeverSent reports whether a request failed before the server could have seen it.
func NeverSent(err error) bool {
	operation, isOperation := errors.AsType[*net.OpError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return isUntrusted || isOperation && operation.Op == "dial"
}

// MaxAttemptsFor returns the number of attempts to allow for a request that failed without a complete response.
func MaxAttemptsFor(err error) int {
	_, isNetwork := errors.AsType[net.Error](err)
	if NeverSent(err) || !isNetwork && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return FewAttempts
	}
	return MaxAttempts
}

// IsRetryableStatus reports whether an HTTP status is worth retrying: a timeout, throttling or a temporary server error.
func IsRetryableStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// Backoff is the wait between two tries of a request.
var Backoff = retry.Backoff{Initial: 40 * time.Millisecond, Max: maxRetryDelay * 3 / 4}

// WaitBeforeRetry waits before a retry: for the Backoff delay or, if longer, for the delay that the server asked for, up
// to maxRetryDelay.
func WaitBeforeRetry(ctx context.Context, try int, asked time.Duration) error {
	return retry.Sleep(ctx, max(Backoff.Delay(try), min(asked, maxRetryDelay)))
}

// ParseAddress reads a server's address, which needs http:// or https:// and a host.
func ParseAddress(text string) (address *url.URL, isAddress bool) {
	address, err := url.Parse(text)
	return address, err == nil && address.Host != "" && strings.HasPrefix(address.Scheme, "http")
}

// WithoutURL removes the URL from a request's error, because its query string may contain a token.
func WithoutURL(err error) error {
	if failed, hasURL := errors.AsType[*url.Error](err); hasURL {
		return failed.Err
	}
	return err
}
