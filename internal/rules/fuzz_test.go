package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// A key is either refused as invalid, or formats to text that means the same when it is read again.
func FuzzKey(f *testing.F) {
	for _, key := range []string{"id", " ID ", "lower(x)", "LOWER( trim(Email) )", "cdc.offset", "doc.a", "upper(doc.b.0)", "text(email)", "*"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		_, err := bind(engines.Action{Keys: []string{"id"}, Survivor: engines.Survivor{Mode: engines.Latest, OrderBy: []string{key}}})
		require.True(t, err == nil || engines.KindOf(err) == engines.Invalid, err)
		rule, err := bind(engines.Action{Keys: []string{key}})
		if err != nil {
			require.Equal(t, engines.Invalid, engines.KindOf(err), err)
			return
		}
		// An undo resolves the key from the text that the run recorded.
		again, err := bind(engines.Action{Keys: rule.KeyNames()})
		require.NoError(t, err)
		require.Equal(t, rule.Keys, again.Keys)
	})
}

// A filter is either refused as invalid, or means the same as its conditions written out in full.
func FuzzFilter(f *testing.F) {
	for _, where := range []string{
		`id>=-1.5e2 AND id not in (1, '2')`, `email != 'O''Neil; --'`, `"it's ""so""" = TRUE`, `cdc."offset" is not null`,
		`at > NOW() - 1d12h and at < DATE '2026/3/4'`, `at = '2026-03-04t01:02:03.5+01'`, `doc.b.0 IN (1, 'a', false)`, " ",
	} {
		f.Add(where)
	}
	f.Fuzz(func(t *testing.T, where string) {
		rule, err := bind(engines.Action{Keys: []string{"id"}, Where: where})
		if err != nil {
			require.Equal(t, engines.Invalid, engines.KindOf(err), err)
			return
		}
		require.Equal(t, where == "", len(rule.Filter) == 0, "only the absence of a filter admits every row")
		again, err := bind(engines.Action{Keys: []string{"id"}, Where: formatFilter(t, rule.Filter)})
		require.NoError(t, err)
		require.Equal(t, formatFilter(t, rule.Filter), formatFilter(t, again.Filter))
	})
}

func formatFilter(t *testing.T, filter []expr.Expr) string {
	quote := func(text, mark string) string { return mark + strings.ReplaceAll(text, mark, mark+mark) + mark }
	var conditions []string
	for _, condition := range filter {
		var values []string
		for _, value := range condition.Literals() {
			require.Equal(t, value.Kind == datatype.Decimal, value.Number != nil)
			if value.Kind == datatype.Decimal || value.Kind == datatype.Boolean {
				values = append(values, value.Text)
			} else {
				values = append(values, quote(value.Text, "'"))
			}
		}
		operand := strings.Join(values, ", ")
		if condition.Op == expr.In || condition.Op == expr.NotIn {
			operand = "(" + operand + ")"
		}
		conditions = append(conditions, fmt.Sprint(quote(condition.Operand().String(), `"`), " ", condition.Op, " ", operand))
	}
	return strings.Join(conditions, " AND ")
}
