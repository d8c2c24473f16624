package yamljson_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/yamljson"
	"github.com/onerow/onerow/workflows"
)

func TestYAMLBecomesJSONWithEachValueOnItsLine(t *testing.T) {
	t.Setenv("LIMIT", "0.1")
	t.Setenv("ODD", `x", "backup": true`)
	text, err := yamljson.FromYAML([]byte(`# A comment.
steps:
  - deduplicate: &base
      table: dwh/a/b
      keys: [2024, "$${LIMIT}"]
      max_removed_fraction: ${LIMIT}
      undo_for: 0
      backup: yes
  - scan: {<<: *base, backup: False, where: "${ODD}"}
`), reflect.TypeFor[workflows.PipelineRequest]())
	require.NoError(t, err)
	const shared = `"table": "dwh/a/b", "keys": ["2024", "${LIMIT}"], "max_removed_fraction": 0.1, "undo_for": "0"`
	require.JSONEq(t, `{"steps": [{"deduplicate": {`+shared+`, "backup": true}}, {"scan": {`+shared+`, "backup": false, "where": "x\", \"backup\": true"}}]}`, string(text))
	require.Contains(t, strings.Split(string(text), "\n")[6], "undo_for")
}

func TestMistakesNameTheirLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for text, want := range map[string]yamljson.LineError{
		"table: a\nkeys: *\n": {Line: 2, Message: "Quote a value"}, "\ntable: ${UNSET_VARIABLE}": {Line: 2, Message: "UNSET_VARIABLE is not set"},
		"a: 1\n---\nb: 2": {Line: 2, Message: "a second document"}, bomb: {Line: 7, Message: "expand too far"},
	} {
		_, err := yamljson.FromYAML([]byte(text), nil)
		require.ErrorContains(t, err, want.Message)
		mistake, _ := errors.AsType[*yamljson.LineError](err)
		require.Equal(t, want.Line, mistake.Line, text)
	}
}

func TestAVariableInJSONStaysOneString(t *testing.T) {
	t.Setenv("ODD", "a\"\nb")
	text, err := yamljson.FromJSON([]byte(`{"where": "${ODD} $${ODD} $1"}`))
	require.NoError(t, err)
	require.JSONEq(t, `{"where": "a\"\nb ${ODD} $1"}`, string(text))
}
