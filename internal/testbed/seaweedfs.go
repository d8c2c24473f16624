package testbed

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// SeaweedFS is an S3 server and an Iceberg REST catalog.
type SeaweedFS struct {
	// S3 has the bucket "lake". Catalog has the prefix "tables", with a bucket of that name.
	S3, Catalog string
}

// StartSeaweedFS runs a server until the test ends.
func StartSeaweedFS(t testing.TB) SeaweedFS {
	t.Helper()
	folder, weed := t.TempDir(), Tool(t, "bin", "weed")
	identities := filepath.Join(folder, "identities.json")
	require.NoError(t, os.WriteFile(identities, []byte(`{"identities": [
		{"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]},
		{"name": "anonymous", "actions": ["Admin"]}]}`), 0o600))
	arguments := []string{
		"server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=200", "-s3", "-s3.config=" + identities,
		"-s3.localSocket=" + filepath.Join(folder, "s"), "-filer.localSocket=" + filepath.Join(folder, "f"),
	}
	ports := map[string]int{}
	for _, service := range []string{"master", "volume", "filer", "s3"} {
		ports[service], ports[service+".grpc"] = FreePort(t), FreePort(t)
		arguments = append(arguments, fmt.Sprintf("-%[1]s.port=%d", service, ports[service]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[service+".grpc"]))
	}
	catalogPort := FreePort(t)
	run := func(arguments ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), weed, arguments...)
		command.Dir, command.Env = folder, []string{"HOME=" + folder, "TMPDIR=" + os.TempDir()}
		return command
	}
	server := run(append(arguments, fmt.Sprint("-s3.port.iceberg=", catalogPort))...)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	started := SeaweedFS{S3: fmt.Sprint("http://127.0.0.1:", ports["s3"]), Catalog: fmt.Sprint("http://127.0.0.1:", catalogPort)}
	for _, path := range []string{"/lake", "/lake/ready"} {
		require.Eventually(t, func() bool {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, started.S3+path, strings.NewReader(strings.TrimPrefix(path, "/lake")))
			response, err := http.DefaultClient.Do(request)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}, time.Minute, 100*time.Millisecond)
	}
	shell := run("shell", fmt.Sprintf("-master=127.0.0.1:%d.%d", ports["master"], ports["master.grpc"]))
	shell.Stdin = strings.NewReader("s3tables.bucket -create -name tables -account 000000000000\n")
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return started
}

// Storage holds the keys by which Iceberg's libraries reach the server.
func (s SeaweedFS) Storage() map[string]string {
	return map[string]string{"s3.endpoint": s.S3, "s3.region": "us-east-1", "s3.access-key-id": "test", "s3.secret-access-key": "test"}
}
