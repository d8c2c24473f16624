package delta_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/testbed"
)

// startS3 runs SeaweedFS with the bucket "lake", and returns its URL.
func startS3(t *testing.T) string {
	folder, port := t.TempDir(), testbed.FreePort(t)
	identities := filepath.Join(folder, "s3.json")
	require.NoError(t, os.WriteFile(identities, []byte(`{"identities": [{"name": "anonymous", "actions": ["Admin"]},
		{"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]}]}`), 0o600))
	arguments := []string{
		"server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=16", "-volume.max=50", "-s3", "-s3.config=" + identities, "-s3.port.iceberg=0", fmt.Sprint("-s3.port=", port),
		"-s3.localSocket=" + filepath.Join(folder, "s"), "-filer.localSocket=" + filepath.Join(folder, "f"),
	}
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		free := testbed.FreePort(t)
		arguments = append(arguments, fmt.Sprintf("-%s=%d", flag, free))
		if service, isGRPC := strings.CutSuffix(flag, ".port.grpc"); isGRPC {
			t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, free)) })
		}
	}
	server := exec.CommandContext(t.Context(), testbed.Tool(t, "bin", "weed"), arguments...)
	server.Dir, server.Env = folder, []string{"HOME=" + folder}
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	endpoint := fmt.Sprint("http://127.0.0.1:", port)
	put := func(path, body string) bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, endpoint+path, strings.NewReader(body))
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	require.Eventually(t, func() bool { return put("/lake", "") }, time.Minute, 100*time.Millisecond)
	require.Eventually(t, func() bool { return put("/lake/ready", "x") }, time.Minute, 100*time.Millisecond)
	return endpoint
}

func TestTablesOnS3(t *testing.T) {
	t.Parallel()
	endpoint := startS3(t)
	on := func(endpoint string, allowed bool) engines.Engine {
		return open(t, delta.Config{Root: "s3://lake/tables/", AllowS3Writes: allowed, Storage: map[string]string{
			"s3.endpoint": endpoint, "s3.region": "us-east-1", "s3.access-key-id": "test", "s3.secret-access-key": "test",
		}})
	}
	options, _ := json.Marshal(map[string]string{
		"aws_endpoint": endpoint, "aws_region": "us-east-1", "aws_allow_http": "true",
		"aws_access_key_id": "test", "aws_secret_access_key": "test",
	})
	f := newFixture(t, nil)
	python := func(table engines.TableName, code string) []int {
		return deltatest.Python[[]int](t, f.store, table, ordersInPython+
			`uri, options = "s3://lake/tables/`+table.Path()+`", `+string(options)+"\n"+code+`
result = sorted(query(DeltaTable(uri, storage_options=options))["id"].to_pylist())`)
	}
	python(f.name, `
settings = {"delta.enableDeletionVectors": "true", "delta.checkpointInterval": "2"}
write_deltalake(uri, orders.append_column("part", pa.array(["a b%+é"] * 6)), partition_by="part", configuration=settings, storage_options=options)`)

	f.engine = on(endpoint, false)
	require.Equal(t, []string{"test/dbo/orders"}, listed(t, f.engine))
	enginetest.RequireKind(t, engines.Refused, f.start(latestOrder).Finish(t.Context()), "allow_s3_writes")
	enginetest.RequireKind(t, engines.Refused, f.tryOptimize(), "allow_s3_writes")

	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.StatusCode == http.StatusPreconditionFailed {
			response.StatusCode = http.StatusOK
		}
		return nil
	}
	careless := httptest.NewServer(proxy)
	defer careless.Close()
	f.engine = on(careless.URL, true)
	enginetest.RequireKind(t, engines.Refused, f.start(latestOrder).Finish(t.Context()), "ignores If-None-Match")

	f.engine = on(endpoint, true)
	driver := f.start(withBackup(latestOrder))
	require.NoError(t, driver.Finish(enginetest.Meanwhile(t.Context(), t, faults.BeforeCommit, func() {
		python(f.name, `write_deltalake(uri, pa.table({"id": [7], "key": ["d"], "part": ["a b%+é"]}), mode="append", storage_options=options)`)
	})))
	require.Equal(t, []int{3, 5, 6, 7}, python(f.name, ""))
	require.Equal(t, []int{1, 2, 3, 4, 5, 6}, python(driver.Backup.Table, ""))
	f.undo(driver)
	require.NoError(t, f.tryOptimize())
	require.Len(t, f.doomed("0s", 4*engines.Day), 1, "only the undo's own file is in no version that is kept")
	require.NoError(t, f.tryVacuum())
	require.Equal(t, []int{1, 2, 3, 4, 5, 6, 7}, python(f.name, ""))
}
