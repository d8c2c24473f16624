package worker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/onerow/onerow/engines"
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

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "onerow.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	config, err := LoadConfig(path)
	if err == nil {
		err = config.Check()
	}
	return config, err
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
		config, err := load(t, text)
		require.NoError(t, err, name)
		assert.Equal(t, map[string]string{"type": "rest", "glue.id": "012345678901", "s3.secret-access-key": "a: b # ${c}\n- d"},
			config.connections["dwh"].under("catalog"), name)
		assert.Equal(t, "postgres", config.connections["shop"].engine, name)
		assert.Equal(t, "postgres://me:pa$word@db/shop", config.connections["shop"].settings["url"], name)
	}
}

func TestMistakeInAConfigIsPlacedAndQuotesNoSecret(t *testing.T) {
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
		"#" + strings.Repeat(" ", maxConfigSize):                          "larger than 1 MiB",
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
	config, err := LoadConfig("")
	require.NoError(t, err)
	assert.Equal(t, []string{"dwh"}, config.names())

	t.Setenv("ONEROW_CONFIG", "staging.yaml")
	_, err = LoadConfig("")
	require.ErrorContains(t, err, "staging.yaml")
	_, err = LoadConfig("production.yaml")
	require.ErrorContains(t, err, "production.yaml")
}

func TestFingerprintFollowsTheValuesAndTheHome(t *testing.T) {
	staging, production := URLConfig("postgres://staging/shop"), URLConfig("postgres://production/shop")
	assert.Equal(t, staging.fingerprint("home"), URLConfig("postgres://staging/shop").fingerprint("home"))
	assert.NotEqual(t, staging.fingerprint("home"), production.fingerprint("home"))
	assert.NotEqual(t, staging.fingerprint("home"), staging.fingerprint("another home"))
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

	config, err := LoadConfig("")
	require.NoError(t, err)
	assert.Equal(t, []string{"broken", "dwh", "my-other", "prod"}, config.names())
	assert.Equal(t, want, config.connections["prod"].under("catalog"))
	assert.ErrorContains(t, config.Check(), ".pyiceberg.yaml, line 7: catalog broken must hold")

	config, err = load(t, "connections:\n  lake: {engine: iceberg, catalog: prod}")
	require.NoError(t, err)
	want["name"] = "prod"
	assert.Equal(t, want, config.connections["lake"].under("catalog"))
	assert.Equal(t, []string{"lake"}, config.names())
}
