package testbed

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The login "test" and anonymous clients may do anything. "reader" may only read and list.
const seaweedIdentities = `{"identities": [
	{"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]},
	{"name": "reader", "credentials": [{"accessKey": "reader", "secretKey": "reader"}], "actions": ["Read", "List"]},
	{"name": "anonymous", "actions": ["Admin"]}]}`

// SeaweedFS is an S3 server and an Iceberg REST catalog.
type SeaweedFS struct {
	// S3 has the bucket "lake". Catalog has the prefix "tables", with a bucket of that name.
	S3, Catalog string
}

// StartSeaweedFS runs a server until the test ends.
func StartSeaweedFS(t testing.TB) SeaweedFS {
	t.Helper()
	server, stop, err := LaunchSeaweedFS(t.Context(), t.TempDir())
	Require(t, err)
	t.Cleanup(stop)
	return server
}

// LaunchSeaweedFS runs a server that keeps its files in a folder.
func LaunchSeaweedFS(ctx context.Context, folder string) (started SeaweedFS, stop func(), err error) {
	weed, err := FindTool("bin", "weed")
	if err != nil {
		return started, nil, err
	}
	identities := filepath.Join(folder, "identities.json")
	if err := os.WriteFile(identities, []byte(seaweedIdentities), 0o600); err != nil {
		return started, nil, err
	}
	// A socket's path must be short, which a test's folder need not be.
	arguments := []string{
		"server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=200", "-s3", "-s3.config=" + identities, "-s3.localSocket=s", "-filer.localSocket=f",
	}
	services := []string{"master", "volume", "filer", "s3"}
	ports, err := FreePorts(ctx, 2*len(services)+1)
	if err != nil {
		return started, nil, err
	}
	var sockets []string
	for i, service := range services {
		arguments = append(arguments, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
		sockets = append(sockets, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[2*i+1]))
	}
	started = SeaweedFS{S3: loopback(ports[6]), Catalog: loopback(ports[8])}
	command := func(arguments ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, weed, arguments...)
		cmd.Dir, cmd.Env = folder, []string{"HOME=" + folder, "TMPDIR=" + folder}
		return cmd
	}
	end, err := spawn(command(append(arguments, fmt.Sprint("-s3.port.iceberg=", ports[8]))...))
	if err != nil {
		return started, nil, err
	}
	stop = func() {
		end()
		for _, socket := range sockets {
			_ = os.Remove(socket) // Not every service makes one.
		}
	}

	err = Await(ctx, startTimeout, func() error { return expectOK(ctx, http.MethodPut, started.S3+"/lake", "") })
	if err == nil {
		// A file of this size needs a volume, which the server makes only some seconds after its start.
		err = Await(ctx, startTimeout, func() error {
			return expectOK(ctx, http.MethodPut, started.S3+"/lake/ready", strings.Repeat(".", 64<<10))
		})
	}
	if err == nil {
		shell := command("shell", fmt.Sprintf("-master=127.0.0.1:%d.%d", ports[0], ports[1]))
		shell.Stdin = strings.NewReader("s3tables.bucket -create -name tables -account 000000000000\n")
		err = shell.Run()
	}
	if err != nil {
		stop()
		return started, nil, fmt.Errorf("starting SeaweedFS: %w", err)
	}
	return started, stop, nil
}

// Storage returns the Iceberg storage properties that point at the server.
func (s SeaweedFS) Storage() map[string]string {
	return map[string]string{"s3.endpoint": s.S3, "s3.region": "us-east-1", "s3.access-key-id": "test", "s3.secret-access-key": "test"}
}
