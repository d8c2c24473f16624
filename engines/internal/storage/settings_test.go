package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/budget"
)

func TestAzureLocationsLeadToTheBlobAPI(t *testing.T) {
	for host, service := range map[string]string{
		"sales.dfs.core.windows.net":                  "https://sales.blob.core.windows.net",
		"sales.blob.core.windows.net":                 "https://sales.blob.core.windows.net",
		"sales.dfs.core.usgovcloudapi.net":            "https://sales.blob.core.usgovcloudapi.net",
		"onelake.dfs.fabric.microsoft.com":            "https://onelake.blob.fabric.microsoft.com",
		"westeurope-onelake.dfs.fabric.microsoft.com": "https://westeurope-onelake.blob.fabric.microsoft.com",
	} {
		require.Equal(t, service, azureService(host, nil))
	}
	const host = "sales.dfs.core.windows.net"
	require.Equal(t, "https://sales.blob.example", azureService(host, Settings{"adls.blob-storage-authority": ".blob.example"}))
	require.Equal(t, "https://private.example", azureService(host, Settings{"adls.account-host": "private.example"}))
}

func TestAzureSecretsGoOnlyToTheirOwnAccount(t *testing.T) {
	const host = "sales.dfs.core.windows.net"
	_, err := findAzureSecrets(host, Settings{"adls.connection-string": "AccountName=staging;AccountKey=aHVudGVyMg=="})
	require.Equal(t, engines.Invalid, engines.KindOf(err))
	require.ErrorContains(t, err, `"staging"`)
	require.NotContains(t, err.Error(), "aHVudGVyMg")

	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "")
	t.Setenv("AZURE_STORAGE_KEY", "a2V5")
	for account, key := range map[string]string{"sales": "a2V5", "staging": ""} {
		t.Setenv("AZURE_STORAGE_ACCOUNT", account)
		found, err := findAzureSecrets(host, nil)
		require.NoError(t, err)
		require.Equal(t, key, found.key)
	}
}

func TestVendedKeyIsNotMixedWithTheConnectionsKey(t *testing.T) {
	own := Settings{"s3.region": "eu-west-1", "s3.access-key-id": "own", "s3.session-token": "own", "s3.role-arn": "own"}
	require.Equal(t, Settings{"s3.region": "eu-west-1", "s3.access-key-id": "vended"}, own.With(Settings{"s3.access-key-id": "vended"}))
}

func TestAWSKeysOfOneServiceComeBeforeTheSharedOnes(t *testing.T) {
	settings := Settings{
		"client.access-key-id": "shared", "client.secret-access-key": "shared", "client.session-token": "shared", "client.region": "eu-west-1",
		"s3.access-key-id": "own", "s3.secret-access-key": "own",
	}
	for service, want := range map[string][2]string{"s3": {"own", ""}, "glue": {"shared", "shared"}} {
		config, err := NewOpener(budget.NewMemory(0)).AWS(t.Context(), service, settings)
		require.NoError(t, err)
		key, err := config.Credentials.Retrieve(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, [2]string{key.AccessKeyID, key.SessionToken})
		require.Equal(t, "eu-west-1", config.Region)
	}
}

func TestBadSettingsAreExplainedBeforeAnyRequest(t *testing.T) {
	for advice, settings := range map[string]Settings{
		"Set both":         {"s3.access-key-id": "test"},
		"must start with":  {"s3.endpoint": "user:hunter2@127.0.0.1:1"},
		"vend credentials": {"s3.remote-signing-enabled": "true"},
	} {
		store, err := NewOpener(budget.NewMemory(0)).At("s3://lake/t", settings, nil)
		require.NoError(t, err)
		_, err = store.Open(t.Context(), "s3://lake/t/f")
		require.NotEmpty(t, engines.KindOf(err))
		require.ErrorContains(t, err, advice)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
