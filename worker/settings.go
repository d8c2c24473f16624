package worker

import (
	"encoding/json"
	"reflect"
	"strings"
)

// These types say which keys a connection takes. The parser checks a config against them, and
// the config's JSON Schema is made from them. A key without omitempty is required.

type postgresSettings struct {
	URL string `json:"url" jsonschema:"A postgres:// URL. The usual PG* variables fill in what it leaves out."`
	tableSettings
}

type icebergSettings struct {
	Catalog json.RawMessage `json:"catalog" jsonschema:"The keys of a catalog as in .pyiceberg.yaml, or the name of a catalog in that file."`
	lakeSettings
}

type deltaSettings struct {
	Root          string          `json:"root" jsonschema:"The folder, or the s3://, abfss:// or gs:// URL, that holds the tables."`
	Storage       json.RawMessage `json:"storage,omitempty" jsonschema:"The object store's keys, such as s3.endpoint."`
	AllowS3Writes bool            `json:"allow_s3_writes,omitempty" jsonschema:"Every other writer on S3 commits with a conditional write."`
	lakeSettings
}

type lakeSettings struct {
	ReadOrder bool `json:"read_order,omitempty" jsonschema:"Optimize sorts and encodes rows for the fastest reads."`
	tableSettings
}

type tableSettings struct {
	ReadOnly bool `json:"read_only,omitempty" jsonschema:"Tables can be listed and scanned, and every run that would change one is refused."`
}

type kafkaSettings struct {
	Brokers        json.RawMessage `json:"brokers" jsonschema:"A list of host:port."`
	TLS            json.RawMessage `json:"tls,omitempty" jsonschema:"true, false, or ca_file, cert_file, key_file and server_name."`
	SASL           json.RawMessage `json:"sasl,omitempty" jsonschema:"mechanism, and its credentials: username and password, token_url with client_id and client_secret, token_file, or profile."`
	Compression    string          `json:"compression,omitempty" jsonschema:"none, gzip, snappy, lz4 or zstd."`
	SessionTimeout string          `json:"session_timeout,omitempty" jsonschema:"How long a silent instance keeps its partitions, such as 20s."`
}

// SettingsTypes returns, for each engine, a struct whose fields are its connections' keys.
func SettingsTypes() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for engine, kind := range engineKinds {
		types[engine] = kind.settings
	}
	return types
}

type settingKey struct {
	required bool
	kind     reflect.Kind
}

func keysOf(settings reflect.Type) map[string]settingKey {
	keys := map[string]settingKey{}
	for _, field := range reflect.VisibleFields(settings) {
		if name, _, optional := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			keys[name] = settingKey{required: !optional, kind: field.Type.Kind()}
		}
	}
	return keys
}

// switches are the ways in which YAML files say yes and no.
var switches = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (c connection) isOn(key string) bool { return switches[strings.ToLower(c.settings[key])] }
