// Package kafka runs a stream's rules on topics, exactly once and over any number of instances.
//
// Events take two legs, each a consumer group. The first reads the source, and sends each event
// to the partition of a repartition topic that its key's hash names. The second reads that, and
// commits what passes, its offsets and its state's changelog in one transaction.
package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/nearest"
)

const defaultSessionTimeout = 20 * time.Second

var settingNames = []string{
	"engine", "brokers", "session_timeout", "compression", "tls", "tls.ca_file", "tls.cert_file", "tls.key_file", "tls.server_name",
	"sasl.mechanism", "sasl.username", "sasl.password",
}

// Cluster is how to reach some brokers.
type Cluster struct {
	name    string
	options []kgo.Opt
	// sessionTimeout is how long a silent instance keeps its partitions and its open transaction.
	sessionTimeout time.Duration
}

// NewCluster reads a connection's settings, whose nested keys are joined by dots and whose
// brokers by commas. It reaches nothing.
func NewCluster(name string, settings map[string]string) (*Cluster, error) {
	c := &Cluster{name: name, sessionTimeout: defaultSessionTimeout}
	for _, step := range []func(map[string]string) error{checkNames, c.setBrokers, c.setTLS, c.setSASL, c.setTimeout, c.setCompression} {
		if err := step(settings); err != nil {
			return nil, engines.Invalid.Errorf("Connection %s: %v", name, err)
		}
	}
	return c, nil
}

func checkNames(settings map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(settingNames, key) {
			return engines.Invalid.Errorf("unknown key %q. Did you mean %q?", key, nearest.Name(key, settingNames))
		}
	}
	return nil
}

func (c *Cluster) setBrokers(settings map[string]string) error {
	brokers := strings.Fields(strings.ReplaceAll(settings["brokers"], ",", " "))
	c.options = append(c.options, kgo.SeedBrokers(brokers...))
	// An address is quoted in errors, so one with a password in it must get no further.
	if strings.ContainsAny(settings["brokers"], "/@;") || kgo.ValidateOpts(c.options...) != nil {
		return engines.Invalid.Errorf("brokers must be a list of host:port, such as [localhost:9092].")
	}
	return nil
}

// setTLS turns TLS on wherever there is a password to protect, unless it is turned off.
func (c *Cluster) setTLS(settings map[string]string) error {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: settings["tls.server_name"]}
	authority, certificate, key := settings["tls.ca_file"], settings["tls.cert_file"], settings["tls.key_file"]
	switch strings.ToLower(settings["tls"]) {
	case "true":
	case "false":
		return nil
	case "":
		if cmp.Or(authority, certificate, key, config.ServerName, settings["sasl.username"]) == "" {
			return nil
		}
	default:
		return engines.Invalid.Errorf("tls must be true or false, or hold ca_file, cert_file, key_file or server_name.")
	}
	if authority != "" {
		text, err := os.ReadFile(authority)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			return engines.Invalid.Errorf("tls.ca_file must be the path of a readable file with certificates in PEM form.")
		}
	}
	if certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return engines.Invalid.Errorf("tls.cert_file and tls.key_file must be the paths of a certificate and its key, in PEM form.")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	c.options = append(c.options, kgo.DialTLSConfig(config))
	return nil
}

func (c *Cluster) setSASL(settings map[string]string) error {
	name, user, password := settings["sasl.mechanism"], settings["sasl.username"], settings["sasl.password"]
	if cmp.Or(name, user, password) == "" {
		return nil
	}
	mechanism := map[string]sasl.Mechanism{
		"plain":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"scram-sha-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"scram-sha-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}[strings.ToLower(cmp.Or(name, "plain"))]
	if mechanism == nil || user == "" || password == "" {
		return engines.Invalid.Errorf("sasl needs a username and a password, and its mechanism is plain, scram-sha-256 or scram-sha-512.")
	}
	c.options = append(c.options, kgo.SASL(mechanism))
	return nil
}

func (c *Cluster) setTimeout(settings map[string]string) (err error) {
	if text := settings["session_timeout"]; text != "" {
		if c.sessionTimeout, err = engines.ParseDuration(text); err != nil || c.sessionTimeout < time.Second {
			return engines.Invalid.Errorf("session_timeout must be a duration of at least 1s, such as 20s.")
		}
	}
	return nil
}

func (c *Cluster) setCompression(settings map[string]string) error {
	usual := "snappy"
	if strings.Contains(settings["brokers"], ".servicebus.") {
		usual = "none" // Event Hubs takes only gzip, and not on every tier.
	}
	codec, known := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[strings.ToLower(cmp.Or(settings["compression"], usual))]
	if !known {
		return engines.Invalid.Errorf("compression must be none, gzip, snappy, lz4 or zstd.")
	}
	c.options = append(c.options, kgo.ProducerBatchCompression(codec))
	return nil
}

// with returns the options that every client has, and some more.
func (c *Cluster) with(more ...kgo.Opt) []kgo.Opt {
	return slices.Concat(c.options, []kgo.Opt{
		kgo.ClientID("onerow"),
		kgo.DisableClientMetrics(),
		// New topics and partitions are found soon, and Event Hubs drops older connections.
		kgo.MetadataMaxAge(30 * time.Second),
		kgo.MetadataMinAge(250 * time.Millisecond),
	}, more)
}

// consuming returns the options of a client that reads. It sees the markers that end
// transactions, without which it could not tell that it has reached the end of a partition.
func (c *Cluster) consuming(more ...kgo.Opt) []kgo.Opt {
	return append(c.with(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMaxBytes(8<<20),
		kgo.FetchMaxWait(500*time.Millisecond),
	), more...)
}
