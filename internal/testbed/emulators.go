package testbed

import (
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/stretchr/testify/require"
)

// The one account that Azurite has, and its container.
const (
	AzureAccount   = "account"
	AzureKey       = "dGVzdA=="
	AzureContainer = "abfss://lake@" + AzureAccount + ".dfs.core.windows.net"
)

// Azurite is Microsoft's emulator of Blob Storage.
type Azurite struct{ URL string }

// StartAzurite runs a server until the test ends.
func StartAzurite(t testing.TB) Azurite {
	t.Helper()
	port := FreePort(t)
	server := exec.CommandContext(t.Context(), Tool(t, "azurite", "azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", strconv.Itoa(port),
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	server.Dir, server.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "AZURITE_ACCOUNTS=" + AzureAccount + ":" + AzureKey}
	started := Azurite{loopback(port)}
	lake := started.Container(t)
	serve(t, server, func() error {
		_, err := lake.Create(t.Context(), nil)
		return err
	})
	return started
}

// Container is Microsoft's client for AzureContainer.
func (a Azurite) Container(t testing.TB) *container.Client {
	t.Helper()
	lake, err := container.NewClientFromConnectionString(a.ConnectionString(), "lake",
		&container.ClientOptions{ClientOptions: azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}}})
	require.NoError(t, err)
	return lake
}

// ConnectionString opens the account.
func (a Azurite) ConnectionString() string {
	return "AccountName=" + AzureAccount + ";AccountKey=" + AzureKey + ";BlobEndpoint=" + a.URL + "/" + AzureAccount
}

// Storage returns the Iceberg storage properties that point at the server.
func (a Azurite) Storage() map[string]string {
	authority := strings.TrimPrefix(a.URL, "http://")
	return map[string]string{
		"adls.account-name": AzureAccount, "adls.account-key": AzureKey,
		"adls.blob-storage-scheme": "http", "adls.blob-storage-authority": authority,
		"adls.dfs-storage-scheme": "http", "adls.dfs-storage-authority": authority,
	}
}

// StartGlue runs Moto's emulator of AWS until the test ends, and returns its URL.
func StartGlue(t testing.TB) string {
	t.Helper()
	port := FreePort(t)
	server := exec.CommandContext(t.Context(), Tool(t, "glue", "moto_server"), "--host", "127.0.0.1", "--port", strconv.Itoa(port))
	server.Dir = t.TempDir()
	server.Env = []string{"HOME=" + server.Dir, "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test"}
	serve(t, server, func() error { return expectOK(t.Context(), http.MethodGet, loopback(port)+"/moto-api/", "") })
	return loopback(port)
}

func serve(t testing.TB, server *exec.Cmd, request func() error) {
	t.Helper()
	stop, err := spawn(server)
	require.NoError(t, err)
	t.Cleanup(stop)
	require.NoError(t, Await(t.Context(), startTimeout, request))
}
