package kafka

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/internal/testbed"
)

func unsignedToken(expires time.Time) string {
	claims := fmt.Sprintf(`{"sub":"onerow","iat":%d,"exp":%d}`, expires.Add(-2*time.Hour).Unix(), expires.Unix())
	return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + "."
}

func TestOAuthBearer(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Shared(t)
	valid, expired := unsignedToken(time.Now().Add(time.Hour)), unsignedToken(time.Now().Add(-time.Hour))
	endpoint := testbed.Serve(t, func(reply http.ResponseWriter, request *http.Request) {
		if id, secret, _ := request.BasicAuth(); id != "onerow" || secret != "hunter2" || request.FormValue("scope") != "read write" {
			http.Error(reply, "hunter3 is not the secret", http.StatusUnauthorized)
			return
		}
		reply.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(reply, `{"access_token":%q,"expires_in":3600}`, valid)
	})
	fileWith := func(token string) string {
		path := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(path, []byte(token+"\r\n"), 0o600))
		return path
	}
	client := func(secret string) map[string]string {
		return map[string]string{"sasl.token_url": endpoint, "sasl.client_id": "onerow", "sasl.client_secret": secret, "sasl.scope": "read,write"}
	}
	for _, c := range []struct {
		login     map[string]string
		complaint string
	}{
		{client("hunter2"), ""},
		{map[string]string{"sasl.token_file": fileWith(valid), "sasl.extensions": "logicalCluster=a,pool=b"}, ""},
		{client("hunter3"), "401 Unauthorized"},
		{map[string]string{"sasl.token_file": fileWith(expired)}, "refused the login"},
		{map[string]string{"sasl.token_file": "hunter2"}, "a readable file"},
	} {
		r := rigOn(t, kafkatest.Connect(t, broker), 1)
		r.settings = map[string]string{"brokers": broker.OAuthAddress(), "tls": "false", "sasl.mechanism": "OAUTHBEARER"}
		maps.Copy(r.settings, c.login)
		r.Write(r.in, 0, event("a", 1), event("a", 1))
		if _, err := r.try(); c.complaint == "" {
			require.NoError(t, err)
			require.Equal(t, []string{event("a", 1)}, r.Read(r.out))
		} else {
			require.ErrorContains(t, err, c.complaint)
			require.NotContains(t, err.Error(), "hunter")
			require.Equal(t, engines.Invalid, engines.KindOf(err))
		}
	}
}

// Only Amazon's brokers have this mechanism, so the test looks at what is sent.
func TestMSKLoginIsSignedWithTheProfilesCredentials(t *testing.T) {
	credentials := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(credentials, []byte("[streams]\naws_access_key_id=AKIDTEST\naws_secret_access_key=hunter2\naws_session_token=session\n"), 0o600))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", credentials)
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")

	broker, logins := kafkatest.NewFake(t, kfake.NumBrokers(1)), make(chan []byte, 100)
	broker.Fake.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Fake.KeepControl()
		return request.ResponseKind(), nil, request.(*kmsg.SASLHandshakeRequest).Mechanism == "AWS_MSK_IAM"
	})
	broker.Fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Fake.KeepControl()
		logins <- request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.SASLAuthBytes = []byte("{}")
		return response, nil, true
	})
	cluster, err := clusterOf("msk", map[string]string{"brokers": broker.Addresses, "tls": "false", "sasl.mechanism": "AWS_MSK_IAM", "sasl.profile": "streams"})
	require.NoError(t, err)
	checks, err := cluster.CheckAccess(t.Context(), nil)
	require.NoError(t, err)
	require.True(t, checks[0].OK, checks[0].Message)

	var login map[string]string
	require.NoError(t, json.Unmarshal(<-logins, &login))
	require.Regexp(t, `^AKIDTEST/\d{8}/eu-west-1/kafka-cluster/aws4_request$`, login["x-amz-credential"])
	require.Equal(t, "session", login["x-amz-security-token"])
	require.Len(t, login["x-amz-signature"], 64)
}
