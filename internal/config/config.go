// Package config reads the connections that a worker has, from onerow.yaml or .pyiceberg.yaml. It links no
// engine: its caller says which keys each one takes.
package config

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/settings"
)

const (
	// DefaultFile is looked for in the working directory.
	DefaultFile    = "onerow.yaml"
	configVariable = "ONEROW_CONFIG"
	// URLSource is the Source of a config that ForURL made.
	URLSource     = "--url"
	maxConfigSize = 1 << 20

	// LocalConnection is the lakehouse in the home, which is there when there is no config.
	LocalConnection = "dwh"
	// URLConnection is the name under which the database of --url is listed.
	URLConnection = "postgres"
	// FolderConnection is the connection name for tables that are named by their folder.
	FolderConnection = "delta"
)

// Kind says which keys the connections of one engine take.
type Kind struct {
	// Settings is a struct whose fields are the keys beside "engine".
	Settings reflect.Type
	// Needs describes the required key, for the error that says it is missing.
	Needs string
	// Check, if set, validates the connection further, without connecting.
	Check func(Connection) error
}

// Config holds a worker's connections. It contains secrets, and is never stored.
type Config struct {
	// Source says where the connections came from, for messages.
	Source      string
	Connections map[string]Connection
	// Reports is the folder or URL under which the worker writes reports, or "".
	Reports string
	// AnyName means that every connection name resolves to the only connection.
	AnyName bool
	// IsDefault means that there is no config file.
	IsDefault bool
}

// Connection is one entry of a config.
type Connection struct {
	Name, Engine string
	// HomeFolder is set for a lakehouse that needs no settings, and names its folder in the home.
	HomeFolder string
	// AnyFormat means that a Delta connection also has the Iceberg tables under its root.
	AnyFormat bool
	// Err is the entry's validation error. It is reported when the connection is used, so that the others
	// still work.
	Err error

	settings settings.Flat
}

// IsReadOnly reports whether no run may change the connection's tables.
func (c Connection) IsReadOnly() bool {
	on, _ := settings.ParseBool(c.settings["read_only"])
	return on
}

// Decode returns a connection's settings as the struct that its Kind names.
func Decode[T any](c Connection) (T, error) {
	flat := maps.Clone(c.settings)
	delete(flat, "engine")
	decoded, err := settings.Decode[T](flat)
	if err != nil {
		return decoded, engines.Invalid.Errorf("Connection %s: %w", c.Name, err)
	}
	return decoded, nil
}

// Load reads the file at path, else that of ONEROW_CONFIG, else onerow.yaml in the working directory.
// Without any of them, the connections are PyIceberg's catalogs and a lakehouse in the home.
func Load(path string, kinds map[string]Kind) (Config, error) {
	named := cmp.Or(path, os.Getenv(configVariable))
	path = cmp.Or(named, DefaultFile)
	text, err := readConfig(path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return defaultConfig()
	} else if err != nil {
		return Config{}, engines.Invalid.Errorf("The config cannot be read: %w.", err)
	}
	parsed, err := parseConfig(path, text, kinds)
	parsed.Source = File(path)
	if parsed.Reports != "" && !strings.Contains(parsed.Reports, "://") && !filepath.IsAbs(parsed.Reports) {
		parsed.Reports = filepath.Join(filepath.Dir(parsed.Source), parsed.Reports)
	}
	return parsed, err
}

// File returns the full path of the file that Load reads, which need not exist.
func File(path string) string {
	full, _ := filepath.Abs(cmp.Or(path, os.Getenv(configVariable), DefaultFile))
	return full
}

func defaultConfig() (Config, error) {
	connections, source, err := pyicebergCatalogs()
	if err != nil {
		return Config{}, err
	}
	if _, taken := connections[LocalConnection]; !taken {
		connections[LocalConnection] = InHome(LocalConnection, "lake")
	}
	return Config{Source: source, Connections: connections, IsDefault: true}, nil
}

func readConfig(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigSize+1))
	if len(text) > maxConfigSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return text, err
}

// ForURL is the config of one PostgreSQL database. It answers to any connection name, so that
// a saved action or a run's id can be used with it.
func ForURL(url string) Config {
	return single(URLSource, Connection{Name: URLConnection, Engine: "postgres", settings: settings.Flat{"url": url}})
}

// ForFolder is ForURL for the tables in a folder, or under an object store's URL.
func ForFolder(root string, allowS3Writes bool) Config {
	flat := settings.Flat{"root": root, "allow_s3_writes": strconv.FormatBool(allowS3Writes)}
	return single(root, Connection{Name: FolderConnection, Engine: "delta", AnyFormat: true, settings: flat})
}

func single(source string, only Connection) Config {
	return Config{Source: source, AnyName: true, Connections: map[string]Connection{only.Name: only}}
}

// InHome returns the connection to an Iceberg lakehouse in a folder of the home.
func InHome(name, folder string) Connection {
	return Connection{Name: name, Engine: "iceberg", HomeFolder: folder}
}

// Check returns the validation errors of all connections, without connecting to any.
func (c Config) Check() error {
	var errs []error
	for _, name := range c.Names() {
		errs = append(errs, c.Connections[name].Err)
	}
	return errors.Join(errs...)
}

// Names returns the connections' names, in order.
func (c Config) Names() []string { return slices.Sorted(maps.Keys(c.Connections)) }

// Fingerprint identifies this config without revealing its contents. Task queue names include it, so its input
// must not change between releases, or unfinished runs could not be resumed after an upgrade.
func (c Config) Fingerprint(secret string) string {
	sum := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(sum, "%q", c.Source)
	for _, name := range c.Names() {
		entry := c.Connections[name]
		fmt.Fprintf(sum, "%q %q %q %q", name, entry.Engine, entry.HomeFolder, entry.settings)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}
