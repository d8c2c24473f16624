// Package network holds what the clients of object stores and catalogs share: connections that
// cannot hang, and the rule for trying again.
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
	// MostTries outlasts about half a minute of throttling.
	MostTries = 12
	// FewTries is for what rarely passes, so that a wrong address is reported at once.
	FewTries = 3

	connectTimeout = 10 * time.Second
	longestSilence = time.Minute
	longestPause   = 10 * time.Second
	connections    = 128
)

// NewTransport returns a transport that Tune has set up.
func NewTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	Tune(transport)
	return transport
}

// Tune keeps enough connections for parallel reads, and ends one on which nothing moves. A limit
// on a whole request would instead fail every large one on a slow link.
func Tune(transport *http.Transport) {
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost, transport.MaxConnsPerHost = connections, connections, connections
	transport.IdleConnTimeout = longestSilence / 2
	dialer := net.Dialer{Timeout: connectTimeout}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn}, nil
	}
}

type watchedConn struct{ net.Conn }

func (c watchedConn) Read(into []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(longestSilence)) // It fails only where the read will.
	return c.Conn.Read(into)
}

func (c watchedConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(longestSilence)) // It fails only where the write will.
	return c.Conn.Write(data)
}

// NeverSent reports whether a request failed before the server could have seen it.
func NeverSent(err error) bool {
	operation, isOperation := errors.AsType[*net.OpError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return isUntrusted || isOperation && operation.Op == "dial"
}

// TriesAfter is how often to send a request that got no whole reply.
func TriesAfter(err error) int {
	_, isNetwork := errors.AsType[net.Error](err)
	if NeverSent(err) || !isNetwork && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return FewTries
	}
	return MostTries
}

// MayPass reports whether a status means throttling, or a fault of the server's.
func MayPass(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// Backoff is the wait between two tries of a request.
var Backoff = retry.Backoff{First: 40 * time.Millisecond, Longest: longestPause * 3 / 4}

// Pause waits for the Backoff, or within reason for as long as the server asked.
func Pause(ctx context.Context, try int, asked time.Duration) error {
	return retry.Sleep(ctx, max(Backoff.Delay(try), min(asked, longestPause)))
}

// ParseAddress reads a server's address, which needs http:// or https:// and a host.
func ParseAddress(text string) (address *url.URL, isAddress bool) {
	address, err := url.Parse(text)
	return address, err == nil && address.Host != "" && strings.HasPrefix(address.Scheme, "http")
}

// WithoutURL leaves out a failed request's address, whose query may be a token.
func WithoutURL(err error) error {
	if failed, hasURL := errors.AsType[*url.Error](err); hasURL {
		return failed.Err
	}
	return err
}
