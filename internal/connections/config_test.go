package connections

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/internal/config"
)

const cleanConfig = `connections:
  dwh:
    engine: iceberg
    catalog:
      type: rest
      glue.id: 012345678901
      s3:
        secret-access-key: ${TEST_SECRET}
  shop:
    engine: postgres
    url: postgres://me:pa$word@db/shop
`

func load(t *testing.T, text string) (config.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "onerow.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	loaded, err := config.Load(path, Kinds())
	if err == nil {
		err = loaded.Check()
	}
	return loaded, err
}

func TestConfigIsReadAsPeopleSaveIt(t *testing.T) {
	t.Setenv("TEST_SECRET", "a: b # ${c}\n- d")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanConfig)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":           cleanConfig,
		"byte-order mark": "\ufeff" + cleanConfig,
		"CRLF":            strings.ReplaceAll(cleanConfig, "\n", "\r\n"),
		"UTF-16":          utf16,
		"document marks":  "# ours\n---\n\n" + cleanConfig + "...\n",
		"letter case":     strings.NewReplacer("connections", "Connections", "engine: postgres", "Engine: Postgres", "url", "URL").Replace(cleanConfig),
		"merge key":       strings.Replace(cleanConfig, "engine: postgres", "<<: {engine: postgres}", 1),
	} {
		loaded, err := load(t, text)
		require.NoError(t, err, name)
		assert.Equal(t, map[string]string{"type": "rest", "glue.id": "012345678901", "s3.secret-access-key": "a: b # ${c}\n- d"},
			decode[icebergSettings](t, loaded, "dwh").Catalog, name)
		assert.Equal(t, "postgres", loaded.Connections["shop"].Engine, name)
		assert.Equal(t, "postgres://me:pa$word@db/shop", decode[postgresSettings](t, loaded, "shop").URL, name)
	}
}

func TestErrorInAConfigHasItsLineAndQuotesNoSecret(t *testing.T) {
	const shop = "connections:\n  shop:\n"
	for text, want := range map[string]string{
		"":                              "is empty",
		"connection:\n  shop: {}\n":     `unknown key "connection"`,
		"connections: s3cret":           `line 1: connections must hold "key: value" lines`,
		shop + "    postgres://s3cret@": `line 3: connection shop must hold`,
		shop + "\tengine: postgres":     "not valid YAML: line 3",
		shop + "    url: s3cret":        `line 3: connection shop needs "engine:"`,
		shop + "    engine: postgres":   `needs "url:"`,
		shop + "    engine: postgres\n    uri: s3cret":                    `line 4: connection shop has the unknown key "uri"`,
		shop + "    engine: postgres\n    url: ${TEST_UNSET}":             "line 4: the environment variable TEST_UNSET is not set",
		shop + "    engine: postgres\n    url: s3cret\n    url: s3cret":   `line 5: mapping key "url" already defined`,
		shop + "    engine: postgres\n    url: s3cret\n    URL: s3cret":   `has "url" twice`,
		shop + "    engine: iceberg\n    catalog: s3cret":                 `needs "catalog:"`,
		shop + "    engine: iceberg\n    catalog: &loop {a: *loop}":       "nested 8 deep",
		shop + "    {engine: postgres, url: x}\n---\nconnections: s3cret": "line 4: a second document",
		shop + "    engine: postgres\n    url: x\n    read_only: s3cret":  "line 5: in connection shop, read_only must be true or false",
		shop + "    engine: kafka\n    brokers: [s3cret@host]":            "line 3: Connection shop: brokers must be",
		"#" + strings.Repeat(" ", 1<<20):                                  "larger than 1 MiB",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want)
		assert.Equal(t, engines.Invalid, engines.KindOf(err), want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestOnlyAConfigThatWasNamedMustExist(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("ONEROW_CONFIG", "")
	t.Setenv("HOME", t.TempDir())
	loaded, err := config.Load("", Kinds())
	require.NoError(t, err)
	assert.Equal(t, []string{"dwh"}, loaded.Names())

	t.Setenv("ONEROW_CONFIG", "staging.yaml")
	_, err = config.Load("", Kinds())
	require.ErrorContains(t, err, "staging.yaml")
	_, err = config.Load("production.yaml", Kinds())
	require.ErrorContains(t, err, "production.yaml")
}

func TestFingerprintFollowsTheValuesAndTheHome(t *testing.T) {
	staging, production := config.ForURL("postgres://staging/shop"), config.ForURL("postgres://production/shop")
	assert.Equal(t, staging.Fingerprint("home"), config.ForURL("postgres://staging/shop").Fingerprint("home"))
	assert.NotEqual(t, staging.Fingerprint("home"), production.Fingerprint("home"))
	assert.NotEqual(t, staging.Fingerprint("home"), staging.Fingerprint("another home"))
}

func TestPyIcebergsCatalogsAreReadAsItReadsThem(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, value := range map[string]string{
		"ONEROW_CONFIG": "", "PYICEBERG_HOME": ".",
		"PYICEBERG_CATALOG__PROD__S3__ACCESS_KEY_ID": "from-variable", "PYICEBERG_CATALOG__MY_OTHER__URI": "http://other",
	} {
		t.Setenv(name, value)
	}
	const file = "\ufeffmax-workers: 4\r\ncatalog:\r\n  Prod:\r\n    URI: http://prod\r\n    token: ${a}\r\n    s3.access-key-id: from-file\r\n  broken: s3cret\r\n"
	require.NoError(t, os.WriteFile(".pyiceberg.yaml", []byte(file), 0o600))
	want := map[string]string{"uri": "http://prod", "token": "${a}", "s3.access-key-id": "from-variable"}

	loaded, err := config.Load("", Kinds())
	require.NoError(t, err)
	assert.Equal(t, []string{"broken", "dwh", "my-other", "prod"}, loaded.Names())
	assert.Equal(t, want, decode[icebergSettings](t, loaded, "prod").Catalog)
	assert.ErrorContains(t, loaded.Check(), ".pyiceberg.yaml, line 7: catalog broken must hold")

	loaded, err = load(t, "connections:\n  lake: {engine: iceberg, catalog: prod}")
	require.NoError(t, err)
	want["name"] = "prod"
	assert.Equal(t, want, decode[icebergSettings](t, loaded, "lake").Catalog)
	assert.Equal(t, []string{"lake"}, loaded.Names())
}

func decode[T any](t *testing.T, loaded config.Config, name string) T {
	decoded, err := config.Decode[T](loaded.Connections[name])
	require.NoError(t, err)
	return decoded
}

func TestKafkasListsMayBeYAMLLists(t *testing.T) {
	loaded, err := load(t, `connections:
  bus:
    engine: kafka
    brokers: [a:9092, b:9092]
    sasl: {mechanism: oauthbearer, token_file: token, scope: [read, write], extensions: [pool=1, cluster=2]}`)
	require.NoError(t, err)
	bus := decode[kafka.Config](t, loaded, "bus")
	assert.Equal(t, [][]string{{"a:9092", "b:9092"}, {"read", "write"}, {"pool=1", "cluster=2"}}, [][]string{bus.Brokers, bus.SASL.Scope, bus.SASL.Extensions})
}

// An unfinished run's task queue is named by the fingerprint, so an upgrade must not change it.
func TestFingerprintIsThatOfTheFirstRelease(t *testing.T) {
	sum := hmac.New(sha256.New, []byte("home"))
	sum.Write([]byte(`"--url""postgres" "postgres" "" map["url":"postgres://db/shop"]`))
	assert.Equal(t, hex.EncodeToString(sum.Sum(nil)[:8]), config.ForURL("postgres://db/shop").Fingerprint("home"))
}
