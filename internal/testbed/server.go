package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"time"
)

// startTimeout is how long an emulator may take to come up.
const startTimeout = 2 * time.Minute

func loopback(port int) string { return fmt.Sprint("http://127.0.0.1:", port) }

// FreePorts returns loopback ports that nothing listens on. It holds each until it has all, so that they differ.
func FreePorts(ctx context.Context, count int) (ports []int, _ error) {
	for range count {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// spawn starts a server, which stop kills.
func spawn(server *exec.Cmd) (stop func(), _ error) {
	return func() {
		_ = server.Process.Kill() // It may have ended with its context.
		_ = server.Wait()
	}, server.Start()
}

// Await repeats a request until it works, which shows that a server is up.
func Await(ctx context.Context, timeout time.Duration, request func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		err := request()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}

func expectOK(ctx context.Context, method, url, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return nil
}
