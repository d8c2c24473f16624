package worker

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
	"slices"
	"strconv"

	"github.com/onerow/onerow/engines"
)

const (
	defaultConfigFile = "onerow.yaml"
	configVariable    = "ONEROW_CONFIG"
	urlSource         = "--url"
	maxConfigSize     = 1 << 20

	// LocalConnection is the lakehouse in the home, which is there when there is no config.
	LocalConnection = "dwh"
	// URLConnection is the name under which the database of --url is listed.
	URLConnection = "postgres"
	// FolderConnection is that for Delta tables which are named by their folder.
	FolderConnection = "delta"
)

// Config is the connections that a worker has. It holds secrets, and stays in memory.
type Config struct {
	// source says where the connections came from, for messages.
	source      string
	connections map[string]connection
	// anyName means that the only connection answers to every name.
	anyName bool
	// isDefault means that there is no config file.
	isDefault bool
}

// connection is one entry of a config.
type connection struct {
	engine string
	// settings holds the other keys, nested ones joined by dots.
	settings map[string]string
	// lakehouse is the folder, in the home, of a lakehouse that needs no settings.
	lakehouse string
	// mistake is reported when the connection is used, so that the others still work.
	mistake error
}

// LoadConfig reads the file at path, else that of ONEROW_CONFIG, else onerow.yaml in the working
// directory. Without any of them, the connections are PyIceberg's catalogs and a lakehouse in the home.
func LoadConfig(path string) (Config, error) {
	named := cmp.Or(path, os.Getenv(configVariable))
	path = cmp.Or(named, defaultConfigFile)
	text, err := readConfig(path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return defaultConfig()
	} else if err != nil {
		return Config{}, engines.Invalid.Errorf("The config cannot be read: %v.", err)
	}
	connections, err := parseConfig(path, text)
	return Config{source: ConfigFile(path), connections: connections}, err
}

// ConfigFile returns the full path of the file that LoadConfig reads, which need not exist.
func ConfigFile(path string) string {
	full, _ := filepath.Abs(cmp.Or(path, os.Getenv(configVariable), defaultConfigFile))
	return full
}

func defaultConfig() (Config, error) {
	connections, source, err := pyicebergCatalogs()
	if err != nil {
		return Config{}, err
	}
	if _, taken := connections[LocalConnection]; !taken {
		connections[LocalConnection] = connection{engine: "iceberg", lakehouse: "lake"}
	}
	return Config{source: source, connections: connections, isDefault: true}, nil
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

// URLConfig is the config of one PostgreSQL database. It answers to any connection name, so that
// a saved action or a run's id can be used with it.
func URLConfig(url string) Config {
	return Config{source: urlSource, anyName: true, connections: map[string]connection{
		URLConnection: {engine: "postgres", settings: map[string]string{"url": url}},
	}}
}

// FolderConfig is URLConfig for the Delta tables in a folder, or under an object store's URL.
func FolderConfig(root string, allowS3Writes bool) Config {
	return Config{source: root, anyName: true, connections: map[string]connection{
		FolderConnection: {engine: "delta", settings: map[string]string{"root": root, "allow_s3_writes": strconv.FormatBool(allowS3Writes)}},
	}}
}

// Check returns the mistakes in the connections, without reaching any of them.
func (c Config) Check() error {
	var mistakes []error
	for _, name := range c.names() {
		mistakes = append(mistakes, c.connections[name].mistake)
	}
	return errors.Join(mistakes...)
}

func (c Config) names() []string { return slices.Sorted(maps.Keys(c.connections)) }

func (c Config) fingerprint(secret string) string {
	sum := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(sum, "%q", c.source)
	for _, name := range c.names() {
		entry := c.connections[name]
		fmt.Fprintf(sum, "%q %q %q %q", name, entry.engine, entry.lakehouse, entry.settings)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}
