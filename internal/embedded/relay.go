package embedded

import (
	"context"
	"io"
	"net"
)

// Relay lets whoever connects to the listener use the folder's server without its certificate,
// whichever process hosts it. It returns when the listener is closed.
func Relay(ctx context.Context, listener net.Listener, dir string) {
	for {
		guest, err := listener.Accept()
		if err != nil {
			return
		}
		go relay(ctx, guest, dir)
	}
}

func relay(ctx context.Context, guest net.Conn, dir string) {
	defer guest.Close()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	server, err := dial(ctx, dir)
	if err != nil {
		return
	}
	// Either side's end closes the other, and gRPC then connects again.
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, guest)
	}()
	_, _ = io.Copy(guest, server)
}
