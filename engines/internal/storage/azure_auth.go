package storage

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/onerow/onerow/engines"
)

var accountInConnectionString = regexp.MustCompile(`(?:^|;)AccountName=([^;]*)`)

// azureSecrets are credentials for one storage account, unlike a Microsoft Entra identity, which can access
// many.
type azureSecrets struct{ account, key, signature, connectionString string }

func (s azureSecrets) isEmpty() bool { return s.key+s.signature+s.connectionString == "" }

// owner is the account that the secrets say they are for, or "".
func (s azureSecrets) owner() string {
	if named := accountInConnectionString.FindStringSubmatch(s.connectionString); named != nil {
		return named[1]
	}
	return s.account
}

// findAzureSecrets prefers settings whose key names the host or the account, as credentials vended by a catalog
// do.
func findAzureSecrets(host string, settings Settings) (azureSecrets, error) {
	account, _, _ := strings.Cut(host, ".")
	named := azureSecrets{signature: settings.First("adls.sas-token."+host, "adls.sas-token."+account)}
	general := azureSecrets{
		account:   settings.First("adls.account-name", "adls.auth.shared-key.account.name"),
		key:       settings.First("adls.account-key", "adls.auth.shared-key.account.key"),
		signature: settings["adls.sas-token"], connectionString: settings["adls.connection-string"],
	}
	fromEnv := azureSecrets{
		account:   cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_ACCOUNT_NAME")),
		key:       cmp.Or(os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_ACCOUNT_KEY")),
		signature: os.Getenv("AZURE_STORAGE_SAS_TOKEN"), connectionString: os.Getenv("AZURE_STORAGE_CONNECTION_STRING"),
	}
	switch {
	case !named.isEmpty():
		return named, nil
	case !general.isEmpty() && cmp.Or(general.owner(), account) != account:
		// A connection string would lead to that account's container of the same name.
		return general, engines.Invalid.Errorf("The connection's Azure credentials are for the account %q, and the table is in %q. "+
			"Give each account a connection, or an adls.sas-token.ACCOUNT of its own.", general.owner(), account)
	case general.isEmpty() && fromEnv.owner() == account && settings.First("adls.token", "adls.client-secret") == "":
		return fromEnv, nil
	}
	return general, nil
}

// azureService returns the URL of an account's Blob API. It interprets adls.blob-storage-authority as PyArrow
// does.
func azureService(host string, settings Settings) string {
	account, _, _ := strings.Cut(host, ".")
	service := cmp.Or(settings["adls.account-host"], host)
	if authority := settings["adls.blob-storage-authority"]; strings.HasPrefix(authority, ".") {
		service = account + authority
	} else if authority != "" {
		service = authority + "/" + account
	}
	return cmp.Or(settings["adls.blob-storage-scheme"], "https") + "://" + strings.Replace(service, ".dfs.", ".blob.", 1)
}

func (o *Opener) connectAzure(ctx context.Context, address *url.URL, settings Settings) (client, error) {
	name, host := address.User.Username(), address.Host
	if account := settings["adls.account-name"]; name == "" && account != "" && !strings.Contains(host, ".") {
		name, host = host, account+".blob.core.windows.net" // PyIceberg also takes abfss://CONTAINER/PATH.
	} else if name == "" {
		return nil, engines.Invalid.Errorf("%s names no container. Write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH.", address)
	}
	secrets, err := findAzureSecrets(host, settings)
	if err != nil {
		return nil, err
	}
	account, _, _ := strings.Cut(host, ".")
	location := azureService(host, settings) + "/" + url.PathEscape(name)
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: &http.Client{Transport: o.transport}, Retry: policy.RetryOptions{MaxRetries: -1},
	}}

	var created *container.Client
	switch {
	case secrets.connectionString != "":
		created, err = container.NewClientFromConnectionString(secrets.connectionString, name, options)
	case secrets.key != "":
		var key *container.SharedKeyCredential
		if key, err = container.NewSharedKeyCredential(account, secrets.key); err == nil {
			created, err = container.NewClientWithSharedKeyCredential(location, key, options)
		}
	case secrets.signature != "":
		created, err = container.NewClientWithNoCredential(location+"?"+strings.TrimPrefix(secrets.signature, "?"), options)
	default:
		identity, err := findAzureIdentity(ctx, settings)
		if err != nil {
			return nil, err
		}
		created, err = container.NewClient(location, identity, options)
		return azureClient{created}, err
	}
	if err != nil {
		// The library's message may quote the secret.
		return nil, engines.Invalid.Errorf("The Azure account key or connection string is malformed. Copy it again from the account's access keys.")
	}
	return azureClient{created}, nil
}

func findAzureIdentity(ctx context.Context, settings Settings) (identity azcore.TokenCredential, err error) {
	switch {
	case settings["adls.token"] != "":
		return fixedToken(settings["adls.token"]), nil
	case settings["adls.client-secret"] != "":
		if identity, err = azidentity.NewClientSecretCredential(settings["adls.tenant-id"], settings["adls.client-id"], settings["adls.client-secret"], nil); err != nil {
			return nil, engines.Invalid.Errorf("The connection's adls.client-secret needs a valid adls.tenant-id and adls.client-id.")
		}
	default:
		identity, err = azidentity.NewDefaultAzureCredential(nil)
	}
	if err == nil {
		_, err = identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	}
	if err != nil {
		return nil, fmt.Errorf(`cannot sign in to Azure. Run "az login", set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, `+
			"or give the connection an adls.account-key or adls.sas-token. Azure says: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return identity, nil
}

type fixedToken string

func (t fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}
