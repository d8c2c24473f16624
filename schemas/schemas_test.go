package schemas_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/onerow/onerow/schemas"
)

func validate(t *testing.T, name string, text []byte) error {
	t.Helper()
	stored, err := schemas.For(name)
	require.NoError(t, err)
	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal(stored, &schema))
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	var document map[string]any
	require.NoError(t, yaml.Unmarshal(text, &document)) // JSON is YAML too.
	return resolved.Validate(document)
}

func TestSchemasAdmitTheExamples(t *testing.T) {
	for name, pattern := range map[string]string{"action": "actions/*.json", "pipeline": "pipelines/*.json", "config": "*/onerow.yaml"} {
		files, err := filepath.Glob(filepath.Join("..", "examples", pattern))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			assert.NoError(t, validate(t, name, text), file)
		}
	}
}

func TestSchemasFindMistakes(t *testing.T) {
	for text, name := range map[string]string{
		`{"keys": "id"}`:                    "action",
		`{"table": "a/b", "bakup": true}`:   "action",
		`{"table": "a/b", "null_keys": ""}`: "action",
		`{"steps": []}`:                     "pipeline",
		`{"steps": [{"vacuum": {"table": "a/b"}, "optimize": {"table": "a/b"}}]}`: "pipeline",
		`connections: {shop: {engine: postgres, root: /srv}}`:                     "config",
	} {
		assert.Error(t, validate(t, name, []byte(text)), text)
	}
}
