package iceberg

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog/rest"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
	"github.com/onerow/onerow/engines/internal/storage"
)

// restOptions reads PyIceberg's authentication settings, both the flat keys and those under "auth".
func restOptions(ctx context.Context, connection string, settings storage.Settings, stores *storage.Opener) ([]rest.Option, error) {
	options := []rest.Option{
		rest.WithAdditionalProps(iceberg.Properties(settings)), rest.WithWarehouseLocation(settings["warehouse"]),
		rest.WithOAuthToken(settings["token"]), rest.WithCredential(settings["credential"]),
		rest.WithScope(settings.First("scope", "auth.oauth2.scope")), rest.WithAudience(settings["audience"]), rest.WithResource(settings["resource"]),
	}
	for _, key := range []string{"uri", "oauth2-server-uri", "auth.oauth2.token_url"} {
		address, isAddress := network.ParseAddress(settings[key])
		switch {
		case settings[key] == "":
		case !isAddress:
			return nil, engines.Invalid.Errorf("Connection %q has a catalog.%s that does not start with https:// or http:// and a host.", connection, key)
		case key != "uri":
			options = append(options, rest.WithAuthURI(address))
		}
	}
	switch kind := settings["auth.type"]; kind {
	case "", "noop", "legacyoauth2":
	case "oauth2":
		options = append(options, rest.WithCredential(settings["auth.oauth2.client_id"]+":"+settings["auth.oauth2.client_secret"]))
	case "basic":
		login := base64.StdEncoding.EncodeToString([]byte(settings["auth.basic.username"] + ":" + settings["auth.basic.password"]))
		options = append(options, rest.WithHeaders(map[string]string{"Authorization": "Basic " + login}))
	default:
		return nil, engines.Invalid.Errorf("Connection %q has catalog.auth.type %q, which must be oauth2, basic or noop. "+
			"For any other, get a token and set catalog.token.", connection, kind)
	}
	if !settings.IsOn("rest.sigv4-enabled") {
		return options, nil
	}
	config, err := stores.AWS(ctx, "rest", settings)
	region := cmp.Or(settings["rest.signing-region"], config.Region)
	if err == nil && region == "" {
		err = engines.Invalid.Errorf("Connection %q signs its requests, and has no region for that. Set rest.signing-region.", connection)
	}
	return append(options, rest.WithAwsConfig(config), rest.WithSigV4RegionSvc(region, cmp.Or(settings["rest.signing-name"], "execute-api"))), err
}

func restTLS(settings storage.Settings) (*tls.Config, error) {
	files := network.TLSFiles{Authority: settings["ssl.cabundle"], Certificate: settings["ssl.client.cert"]}
	if files.Certificate != "" {
		files.Key = cmp.Or(settings["ssl.client.key"], files.Certificate)
	}
	return network.LoadTLS(files)
}
