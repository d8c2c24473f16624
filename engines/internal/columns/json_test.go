package columns

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/expr"
)

func keyAt(t *testing.T, path, document string, funcs ...expr.Op) string {
	t.Helper()
	field := newJSONField(Column{Path: Path{{Name: "doc"}}, JSONPath: strings.Split(path, "."), AsText: len(funcs) > 0})
	key, present, err := field.appendValue(nil, []byte(document))
	require.NoError(t, err)
	if !present {
		return "NULL"
	}
	return string(key)
}

func TestJSONPathsHaveOneMeaning(t *testing.T) {
	for _, c := range []struct{ path, document, want string }{
		{"id", `{"id": "first", "id": "last"}`, "last"},
		{"id", `{"id": "first", "\u0069d": null}`, "NULL"},
		{"a.b", `{"a": {"b": "first"}, "a": {"c": 1}}`, "NULL"},
		{"items.1", ` {"items": ["x", "y"]} `, "y"},
		{"items.01.k", `{"items": [0, {"k": "y"}]}`, "y"},
		{"items.2", `{"items": ["x", "y"]}`, "NULL"},
		{"items.1", `{"items": {"0": "x", "1": "y"}}`, "y"},
		{"items.01", `{"items": {"1": "y"}}`, "NULL"},
		{"items.k", `{"items": [{"k": "y"}]}`, "NULL"},
		{"items.#", `{"items": [1]}`, "NULL"},
		{"items.0", `{"items": "text"}`, "NULL"},
		{"0", `["x"]`, "x"},
		{"\ufffd", `{"\ud800": "x"}`, "NULL"},
		{"id", `{"id": "\ud83d\ude00\n"}`, "😀\n"},
	} {
		require.Equal(t, c.want, keyAt(t, c.path, c.document, expr.AsText), "%s of %s", c.path, c.document)
	}
}

func TestJSONValuesAreEqualOnlyIfTheyMeanTheSame(t *testing.T) {
	key := func(value string, funcs ...expr.Op) string {
		return keyAt(t, "id", `{"id": `+value+`}`, funcs...)
	}
	for _, different := range [][2]string{
		{`"\ud800"`, `"\ud801"`}, {`"\ud800"`, `"\ufffd"`}, {`"\ud800\u0041"`, `"\ud800\u0042"`}, {`["\udc00"]`, `["\udc01"]`},
		{`{"\ud800": 1}`, `{"\ud801": 1}`}, {`{"a": 1, "a": 2}`, `{"a": 1}`},
	} {
		require.NotEqual(t, key(different[0]), key(different[1]), different)
		require.NotEqual(t, key(different[0], expr.AsText), key(different[1], expr.AsText), different)
	}
	for _, same := range [][2]string{{`"\uD800"`, `"\ud800"`}, {`{"a": 1, "a": 2}`, `{"a": 2.0}`}, {`"\u00e9"`, `"é"`}} {
		require.Equal(t, key(same[0]), key(same[1]), same)
	}
}

func TestEndlesslyNestedJSONIsRefused(t *testing.T) {
	field := newJSONField(Column{Path: Path{{Name: "doc"}}, JSONPath: []string{"id"}})
	_, _, err := field.appendValue(nil, []byte(strings.Repeat("[", 16<<20)))
	require.Equal(t, engines.Invalid, engines.KindOf(err))
	require.Equal(t, "x", keyAt(t, "id", `{"many": [`+strings.Repeat("{},", 20_000)+`0], "id": "x"}`, expr.AsText))
}
