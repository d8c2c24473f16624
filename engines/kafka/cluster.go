// Package kafka runs a stream's rules on topics, exactly once and over any number of instances.
//
// Two consumer groups do the work. The first reads the source, and sends a claim for each event,
// which is its key's hash and its time, to the partition of a repartition topic that the hash
// names. The second reads that, holds the state, and answers in a verdicts topic. The first then
// writes the events that passed, in the order in which it read them. Each step commits its
// records, offsets and state in one transaction.
//
// Where a key's events are all in one partition, the second group reads the source itself.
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

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/nearest"
)

const defaultSessionTimeout = 20 * time.Second

var settingNames = []string{
	"engine", "brokers", "session_timeout", "compression", "tls", "tls.ca_file", "tls.cert_file", "tls.key_file", "tls.server_name",
	"sasl.mechanism", "sasl.username", "sasl.password", "sasl.token_file", "sasl.token_url", "sasl.client_id", "sasl.client_secret",
	"sasl.scope", "sasl.extensions", "sasl.profile",
}

// Cluster is how to reach some brokers.
type Cluster struct {
	name    string
	options []kgo.Opt
	// compressor is nil without compression.
	compressor kgo.Compressor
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

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func (c *Cluster) setBrokers(settings map[string]string) error {
	brokers := splitList(settings["brokers"])
	c.options = append(c.options, kgo.SeedBrokers(brokers...))
	// An address is quoted in errors, so one with a password in it must get no further.
	if strings.ContainsAny(settings["brokers"], "/@;") || kgo.ValidateOpts(c.options...) != nil {
		return engines.Invalid.Errorf("brokers must be a list of host:port, such as [localhost:9092].")
	}
	return nil
}

// setTLS turns TLS on wherever there is a login to protect, unless it is turned off.
func (c *Cluster) setTLS(settings map[string]string) error {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: settings["tls.server_name"]}
	authority, certificate, key := settings["tls.ca_file"], settings["tls.cert_file"], settings["tls.key_file"]
	switch strings.ToLower(settings["tls"]) {
	case "true":
	case "false":
		return nil
	case "":
		if cmp.Or(authority, certificate, key, config.ServerName, settings["sasl.username"], settings["sasl.mechanism"]) == "" {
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

func (c *Cluster) setTimeout(settings map[string]string) (err error) {
	if text := settings["session_timeout"]; text != "" {
		if c.sessionTimeout, err = engines.ParseDuration(text); err != nil || c.sessionTimeout < time.Second {
			return engines.Invalid.Errorf("session_timeout must be a duration of at least 1s, such as 20s.")
		}
	}
	return nil
}

// with returns the options that every client has, and some more.
func (c *Cluster) with(more ...kgo.Opt) []kgo.Opt {
	return slices.Concat(c.options, []kgo.Opt{
		kgo.ClientID("onerow"),
		kgo.DisableClientMetrics(),
		// New topics and partitions are found soon, and Event Hubs drops older connections.
		kgo.MetadataMaxAge(30 * time.Second),
		kgo.MetadataMinAge(100 * time.Millisecond),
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
