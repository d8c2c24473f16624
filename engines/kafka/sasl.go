package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/onerow/onerow/engines"
)

func (c *Cluster) setSASL(connection Config) (err error) {
	login := connection.SASL
	if !login.isSet() {
		return nil
	}
	var mechanism sasl.Mechanism
	switch name := strings.ReplaceAll(strings.ToLower(cmp.Or(login.Mechanism, "plain")), "_", "-"); name {
	case "oauthbearer":
		mechanism, err = c.oauthMechanism(login)
	case "aws-msk-iam":
		mechanism = c.awsMechanism(login.Profile)
	default:
		mechanism, err = passwordMechanism(name, login.Username, login.Password)
	}
	c.options = append(c.options, kgo.SASL(mechanism))
	return err
}

func passwordMechanism(name, user, password string) (sasl.Mechanism, error) {
	mechanism := map[string]sasl.Mechanism{
		"plain":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"scram-sha-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"scram-sha-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}[name]
	switch {
	case mechanism == nil:
		return nil, errors.New("sasl.mechanism must be plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam.")
	case user == "" || password == "":
		return nil, errors.New("sasl needs a username and a password, unless its mechanism is oauthbearer or aws-msk-iam.")
	}
	return mechanism, nil
}

// oauthMechanism gets a token for each login, so one that has expired is replaced.
func (c *Cluster) oauthMechanism(login SASL) (sasl.Mechanism, error) {
	file, endpoint := login.TokenFile, login.TokenURL
	token := func() (string, error) { return c.readToken(file) }
	if (file == "") == (endpoint == "") {
		return nil, errors.New("oauthbearer needs either sasl.token_file, or sasl.token_url with client_id and client_secret.")
	} else if endpoint != "" {
		client := clientcredentials.Config{
			TokenURL: endpoint, ClientID: login.ClientID, ClientSecret: login.ClientSecret,
			Scopes: login.Scope,
		}
		if parsed, err := url.Parse(endpoint); err != nil || parsed.Host == "" || client.ClientID == "" || client.ClientSecret == "" {
			return nil, errors.New("sasl.token_url must be a URL, and needs client_id and client_secret beside it.")
		}
		tokens := client.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: 20 * time.Second}))
		token = func() (string, error) { return c.fetchToken(tokens) }
	}
	extensions := map[string]string{}
	for _, extension := range login.Extensions {
		name, value, isPair := strings.Cut(extension, "=")
		if !isPair {
			return nil, errors.New("sasl.extensions must be a list of name=value, such as [logicalCluster=lkc-1].")
		}
		extensions[name] = value
	}
	return oauth.Oauth(func(context.Context) (auth oauth.Auth, err error) {
		auth.Extensions = extensions
		auth.Token, err = token()
		return auth, err
	}), nil
}

func (c *Cluster) readToken(file string) (string, error) {
	text, err := os.ReadFile(file)
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if err != nil || token == "" { // The error would quote the setting, which may be a token by mistake.
		return "", engines.Invalid.Errorf("Connection %s: sasl.token_file must be the path of a readable file that holds a token.", c.name)
	}
	return token, nil
}

// fetchToken quotes neither the endpoint's reply nor its URL, which may hold secrets.
func (c *Cluster) fetchToken(tokens oauth2.TokenSource) (string, error) {
	token, err := tokens.Token()
	if reply, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
		if status := reply.Response.StatusCode; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			return "", fmt.Errorf("sasl.token_url answered %s", reply.Response.Status)
		}
		return "", engines.Invalid.Errorf("Connection %s: sasl.token_url gave no token (%s). Check client_id, client_secret and scope.", c.name, reply.Response.Status)
	} else if unreached, ok := errors.AsType[*url.Error](err); ok {
		err = unreached.Err
	}
	if err != nil {
		return "", fmt.Errorf("sasl.token_url gave no token: %w", err)
	}
	return token.AccessToken, nil
}

// awsMechanism signs with the credentials that AWS's own tools would find, which it looks for at the first login.
func (c *Cluster) awsMechanism(profile string) sasl.Mechanism {
	load := sync.OnceValues(func() (aws.Config, error) {
		return config.LoadDefaultConfig(context.Background(), config.WithSharedConfigProfile(profile), config.WithLogger(logging.Nop{}))
	})
	return mskiam.ManagedStreamingIAM(func(ctx context.Context) (mskiam.Auth, error) {
		loaded, err := load()
		if err != nil {
			return mskiam.Auth{}, engines.Invalid.Errorf("Connection %s: the AWS settings cannot be loaded: %w. Check sasl.profile and ~/.aws/config.", c.name, err)
		}
		found, err := loaded.Credentials.Retrieve(ctx)
		if err != nil {
			return mskiam.Auth{}, fmt.Errorf("found no AWS credentials (%w). Set sasl.profile, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", err)
		}
		return mskiam.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken}, nil
	})
}
