// Package kafka deduplicates Kafka topics, exactly once and across any number of instances.
//
// Two consumer groups do the work. The first (the router) reads the source topic. For each event it
// sends a claim, which holds the key's hash and the event time, to the partition of a repartition
// topic that the hash selects. The second (the decider) reads the claims, holds the state, and writes
// a verdict for each to a verdicts topic. The router then writes the events that passed, in the order
// in which it read them. Each step commits its records, offsets and state in one transaction.
//
// If the source is already partitioned by key, there is no router and the decider reads the source
// directly.
package kafka

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
)

const defaultSessionTimeout = 20 * time.Second

// Cluster holds the settings for connecting to a Kafka cluster.
type Cluster struct {
	name    string
	options []kgo.Opt
	// compressor is nil without compression.
	compressor kgo.Compressor
	// sessionTimeout is how long a silent instance keeps its partitions and its open transaction.
	sessionTimeout time.Duration
}

// NewCluster checks a connection's settings. It does not connect.
func NewCluster(config Config) (*Cluster, error) {
	c := &Cluster{name: config.Name, sessionTimeout: defaultSessionTimeout}
	for _, step := range []func(Config) error{c.setBrokers, c.setTLS, c.setSASL, c.setTimeout, c.setCompression} {
		if err := step(config); err != nil {
			return nil, engines.Invalid.Errorf("Connection %s: %w", config.Name, err)
		}
	}
	return c, nil
}

func (c *Cluster) setBrokers(config Config) error {
	c.options = append(c.options, kgo.SeedBrokers(config.Brokers...))
	// Client errors quote the address, so reject one that may contain a password.
	if strings.ContainsAny(strings.Join(config.Brokers, ""), "/@;") || kgo.ValidateOpts(c.options...) != nil {
		return errors.New("brokers must be a list of host:port, such as [localhost:9092].")
	}
	return nil
}

// setTLS turns TLS on wherever there is a login to protect, unless it is turned off.
func (c *Cluster) setTLS(config Config) error {
	switch strings.ToLower(config.TLS.Enabled) {
	case "true":
	case "false":
		return nil
	case "":
		if config.TLS == (TLS{}) && cmp.Or(config.SASL.Username, config.SASL.Mechanism) == "" {
			return nil
		}
	default:
		return errors.New("tls must be true or false, or hold ca_file, cert_file, key_file or server_name.")
	}
	loaded, err := network.LoadTLS(network.TLSFiles{Authority: config.TLS.CAFile, Certificate: config.TLS.CertFile, Key: config.TLS.KeyFile})
	// The causes quote the paths, and a key may have been pasted in place of one.
	if errors.Is(err, network.ErrBadAuthority) {
		return errors.New("tls.ca_file must be the path of a readable file with certificates in PEM form.")
	} else if err != nil {
		return errors.New("tls.cert_file and tls.key_file must be the paths of a certificate and its key, in PEM form.")
	}
	loaded.ServerName = config.TLS.ServerName
	c.options = append(c.options, kgo.DialTLSConfig(loaded))
	return nil
}

func (c *Cluster) setTimeout(config Config) (err error) {
	if config.SessionTimeout == "" {
		return nil
	}
	c.sessionTimeout, err = engines.ParseDuration(config.SessionTimeout)
	if err != nil || c.sessionTimeout < time.Second {
		return errors.New("session_timeout must be a duration of at least 1s, such as 20s.")
	}
	return nil
}

// clientOptions returns the options that every client has, and some more.
func (c *Cluster) clientOptions(more ...kgo.Opt) []kgo.Opt {
	return slices.Concat(c.options, []kgo.Opt{
		kgo.ClientID("onerow"),
		kgo.DisableClientMetrics(),
		// Discover new topics and partitions quickly. Event Hubs also closes connections that are idle for
		// longer.
		kgo.MetadataMaxAge(30 * time.Second),
		kgo.MetadataMinAge(100 * time.Millisecond),
	}, more)
}

// consumerOptions returns the options of a consumer. It keeps transaction markers, without which it
// could not tell that it has reached the end of a partition.
func (c *Cluster) consumerOptions(more ...kgo.Opt) []kgo.Opt {
	return append(c.clientOptions(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMaxBytes(8<<20),
		kgo.FetchMaxWait(500*time.Millisecond),
	), more...)
}
