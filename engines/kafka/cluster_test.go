package kafka

import (
	"crypto/tls"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka/kafkatest"
	"github.com/onerow/onerow/internal/stream"
)

// loopbackCertificate borrows that of httptest, which is good for 127.0.0.1.
func loopbackCertificate(t *testing.T) (config *tls.Config, caFile string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return &tls.Config{Certificates: server.TLS.Certificates}, caFile
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	config, caFile := loopbackCertificate(t)
	const user, password = "$ConnectionString", "Endpoint=sb://hub/;SharedAccessKey=hunter2"
	broker := kafkatest.NewFake(t, kfake.NumBrokers(1), kfake.TLS(config), kfake.EnableSASL(), kfake.Superuser("PLAIN", user, password),
		kfake.Superuser("SCRAM-SHA-256", "short", password), kfake.Superuser("SCRAM-SHA-512", "long", password))
	write := func(changes map[string]string) error {
		settings := map[string]string{"brokers": broker.Addresses, "tls.ca_file": caFile, "sasl.username": user, "sasl.password": password}
		maps.Copy(settings, changes)
		cluster, err := clusterOf("hub", settings)
		require.NoError(t, err)
		sink, err := cluster.OpenSink(t.Context(), "events", Source{}, func(string) {})
		if err != nil {
			require.NotContains(t, err.Error(), "hunter")
			return err
		}
		defer sink.Close()
		return sink.Write(t.Context(), []*stream.Event{{Value: []byte("x")}})
	}
	require.NoError(t, write(nil))
	require.NoError(t, write(map[string]string{"sasl.mechanism": "SCRAM-SHA-256", "sasl.username": "short"}))
	require.NoError(t, write(map[string]string{"sasl.mechanism": "scram-sha-512", "sasl.username": "long"}))
	require.ErrorContains(t, write(map[string]string{"tls.ca_file": ""}), "Check its tls settings", "a password turns TLS on")
	require.ErrorContains(t, write(map[string]string{"sasl.password": "hunter3"}), "sasl")

	var stored int64
	for _, partition := range broker.Fake.PartitionInfos("events") {
		stored += partition.HighWatermark
	}
	require.EqualValues(t, 3, stored)
}

func TestMistakesInAConnectionAreNamedWithoutItsSecrets(t *testing.T) {
	for setting, complaint := range map[string]string{
		"brokers=":                        "list of host:port",
		"brokers=kafka://me:hunter2@host": "list of host:port",
		"broker=localhost:9092":           `Did you mean "brokers"?`,
		"sasl.pasword=hunter2":            `Did you mean "sasl.password"?`,
		"sasl.password=hunter2":           "needs a username",
		"sasl.mechanism=hunter2":          "oauthbearer or aws-msk-iam",
		"sasl.mechanism=OAUTHBEARER":      "either sasl.token_file",
		"tls=hunter2":                     "true or false",
		"tls.ca_file=hunter2":             "PEM",
		"tls.key_file=hunter2":            "PEM",
		"compression=zip":                 "none, gzip",
		"session_timeout=5":               "such as 20s",
	} {
		key, value, _ := strings.Cut(setting, "=")
		settings := map[string]string{"brokers": "localhost:9092"}
		settings[key] = value
		_, err := clusterOf("bus", settings)
		require.ErrorContains(t, err, complaint)
		require.NotContains(t, err.Error(), "hunter2")
		require.Equal(t, engines.Invalid, engines.KindOf(err))
	}
}

func TestUnknownTopicIsNamedWithThoseThatExist(t *testing.T) {
	r := newRig(t, 1)
	existing := r.in
	r.in += "x"
	_, err := r.try()
	require.ErrorContains(t, err, `no such topic. Topics in bus: "`+existing+`"`)
	require.Equal(t, engines.Invalid, engines.KindOf(err))
}

func TestPartitionsAddedUnderAPartitionedStreamAreRefused(t *testing.T) {
	r := newRig(t, 1)
	r.action.Partitioned = true
	r.finish()
	_, err := r.Admin.CreatePartitions(t.Context(), 1, r.in)
	require.NoError(t, err)
	eventually(t, func() bool {
		_, err = r.try()
		return err != nil
	})
	require.ErrorContains(t, err, "differ in their number of partitions")
}
