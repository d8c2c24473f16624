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
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
)

const defaultSessionTimeout = 20 * time.Second

// Cluster is how to reach some brokers.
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
	// Errors quote an address, so one with a password in it must get no further.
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
