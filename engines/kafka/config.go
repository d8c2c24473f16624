package kafka

import (
	"cmp"

	"github.com/onerow/onerow/engines"
)

// Capabilities are those of every Kafka connection.
var Capabilities = engines.Capabilities{Topics: true}

// Config is a Kafka connection. Its tagged fields are the connection's keys in a config file.
type Config struct {
	// Name is the connection's name.
	Name           string   `json:"-"`
	Brokers        []string `json:"brokers" jsonschema:"A list of host:port."`
	TLS            TLS      `json:"tls,omitzero" jsonschema:"true, false, or ca_file, cert_file, key_file and server_name."`
	SASL           SASL     `json:"sasl,omitzero" jsonschema:"mechanism, and its credentials: username and password, token_url with client_id and client_secret, token_file, or profile."`
	Compression    string   `json:"compression,omitempty" jsonschema:"none, gzip, snappy, lz4 or zstd."`
	SessionTimeout string   `json:"session_timeout,omitempty" jsonschema:"How long a silent instance keeps its partitions, such as 20s."`
}

// TLS says whether and how the connections to the brokers are encrypted.
type TLS struct {
	// Enabled is "true" or "false". Left empty, TLS is on if any other field is set or there is a login.
	Enabled    string `json:"-" settings:"self"`
	CAFile     string `json:"ca_file,omitempty"`
	CertFile   string `json:"cert_file,omitempty"`
	KeyFile    string `json:"key_file,omitempty"`
	ServerName string `json:"server_name,omitempty"`
}

// SASL is a login. docs/streams.md says which fields each mechanism takes.
type SASL struct {
	Mechanism    string   `json:"mechanism,omitempty"`
	Username     string   `json:"username,omitempty"`
	Password     string   `json:"password,omitempty"`
	TokenFile    string   `json:"token_file,omitempty"`
	TokenURL     string   `json:"token_url,omitempty"`
	ClientID     string   `json:"client_id,omitempty"`
	ClientSecret string   `json:"client_secret,omitempty"`
	Scope        []string `json:"scope,omitempty"`
	Extensions   []string `json:"extensions,omitempty"`
	Profile      string   `json:"profile,omitempty"`
}

func (s SASL) isSet() bool {
	return cmp.Or(s.Mechanism, s.Username, s.Password, s.TokenFile, s.TokenURL, s.ClientID, s.ClientSecret, s.Profile) != "" ||
		len(s.Scope)+len(s.Extensions) > 0
}
