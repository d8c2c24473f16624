package jsonkey

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func sortable(value string) string {
	return string(new(Canonicalizer).AppendSortable(nil, []byte(value)))
}

func TestSortableFormsSortAsTheValuesDo(t *testing.T) {
	for _, ascending := range [][]string{
		{`-1e30`, `-12.5`, `-12`, `-0.001`, `0`, `1e-9`, `0.5`, `9`, `10`, `9007199254740992`, `9007199254740993`, `1e30`},
		{`""`, `"\u0041"`, `"B"`, `"a"`, `"ab"`}, {`false`, `true`},
	} {
		for i := 1; i < len(ascending); i++ {
			require.Less(t, sortable(ascending[i-1]), sortable(ascending[i]), ascending[i])
		}
	}
}

func TestSortableFormsHoldTheWholeValueAndNoHash(t *testing.T) {
	require.Equal(t, sortable(`{"b": [1.0, "\u0078"], "a": -0}`), sortable(`{"a":0,"b":[1,"x"]}`))
	require.Contains(t, sortable(`[{"name": "a text of more than sixteen bytes"}]`), "a text of more than sixteen bytes")
	forms := map[string]bool{}
	different := []string{`1`, `"1"`, `true`, `"true"`, `[]`, `{}`, `[1]`, `[[1]]`, `["1"]`, `{"0":1}`, `[null]`, `["a","b"]`, `["ab"]`}
	for _, value := range different {
		forms[sortable(value)] = true
	}
	require.Len(t, forms, len(different))
}

func TestValuesDifferHoweverDeepTheDifferenceIs(t *testing.T) {
	nest := func(value string) string { return strings.Repeat("[", 5000) + value + strings.Repeat("]", 5000) }
	require.NotEqual(t, sortable(nest("1")), sortable(nest("2")))
	require.Equal(t, sortable(nest("1")), sortable(nest("1")+" "))
}
