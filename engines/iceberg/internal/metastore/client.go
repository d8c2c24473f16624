// Package metastore is a client for the few calls of a Hive Metastore that an Iceberg catalog needs. They exist from Hive
// 2.3 on. The numbers in it are the field ids of hive_metastore.thrift, whose generated Go code has 195,000 lines.
package metastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

const callTimeout = 30 * time.Second

// Client is safe for concurrent use. Each operation has a connection of its own.
type Client struct {
	addresses []string
	user      string
}

// New takes one or more thrift:// URLs, separated by commas, which are tried in order. The user may be empty.
func New(uris, user string) (*Client, error) {
	client := &Client{user: cmp.Or(user, "onerow")}
	for uri := range strings.SplitSeq(uris, ",") {
		parsed, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || parsed.Scheme != "thrift" || parsed.Hostname() == "" {
			return nil, errors.New("must be the metastore's address, such as thrift://metastore:9083")
		}
		client.addresses = append(client.addresses, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "9083")))
	}
	return client, nil
}

type session struct {
	net.Conn

	client *thrift.TStandardClient
}

func (c *Client) connect(ctx context.Context) (_ *session, err error) {
	for _, address := range c.addresses {
		var conn net.Conn
		if conn, err = (&net.Dialer{Timeout: callTimeout / 3}).DialContext(ctx, "tcp", address); err != nil {
			continue
		}
		protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(conn), nil)
		s := &session{conn, thrift.NewTStandardClient(protocol, protocol)}
		if _, err = s.call(ctx, "set_ugi", text(c.user), listOf(thrift.STRING)); err == nil {
			return s, nil
		}
		_ = conn.Close() // The call's error says more.
		err = fmt.Errorf("%s does not answer as a Hive Metastore without SASL or TLS: %w", address, err)
	}
	return nil, err
}

// exception is one that a call declares.
type exception struct {
	method, message string
	// id is its place in the call's declaration.
	id int16
}

func (e *exception) Error() string { return e.method + ": " + e.message }

func isException(err error, id int16) bool {
	thrown, wasThrown := errors.AsType[*exception](err)
	return wasThrown && thrown.id == id
}

func (s *session) call(ctx context.Context, method string, arguments ...value) (value, error) {
	request, reply := record{}, record{}
	for i, argument := range arguments {
		request[int16(i+1)] = argument
	}
	if err := cmp.Or(ctx.Err(), s.SetDeadline(time.Now().Add(callTimeout))); err != nil {
		return value{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })() // That ends the call.
	if _, err := s.client.Call(context.WithoutCancel(ctx), method, request, reply); err != nil {
		return value{}, fmt.Errorf("%s: %w", method, cmp.Or(ctx.Err(), err))
	}
	for id, field := range reply {
		if id > 0 {
			return value{}, &exception{method, field.fields[1].text, id}
		}
	}
	return reply[0], nil
}
