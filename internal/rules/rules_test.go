package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/rules"
)

var people = engines.Description{Table: "a/b/c", Columns: []datatype.Column{
	{Name: "id", Kind: datatype.Integer}, {Name: "Name", Kind: datatype.Text}, {Name: "NAME", Kind: datatype.Text},
	{Name: "email", Kind: datatype.Text}, {Name: "lower(x)", Kind: datatype.Integer}, {Name: "at", Kind: datatype.TimestampTZ},
	{Name: "doc", Kind: datatype.JSON}, {Name: "doc.a", Kind: datatype.Integer}, {Name: `it's "so"`, Kind: datatype.Boolean},
	{Name: "cdc", Kind: datatype.Struct, Fields: []datatype.Column{{Name: "offset", Kind: datatype.Integer}}},
}}

func bind(action engines.Action) (rules.Rule, error) {
	action.Table = people.Table
	return rules.Bind(engines.Job{Action: action, Now: time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)}, people)
}

func TestKeyNamesResolve(t *testing.T) {
	for typed, want := range map[string]string{
		"ID": "[id] [] []", " id ": "[id] [] []", "Name": "[Name] [] []", "lower(x)": "[lower(x)] [] []",
		"LOWER( trim(Email) )": "[email] [] [trim lower]", "CDC.Offset": "[cdc offset] [] []",
		"doc.a": "[doc.a] [] []", "doc.b.c": "[doc] [b c] []",
	} {
		rule, err := bind(engines.Action{Keys: []string{typed}})
		require.NoError(t, err, typed)
		require.Equal(t, want, fmt.Sprint(rule.Keys[0].Source().Path, rule.Keys[0].Source().JSONPath, rule.Keys[0].Functions()))
	}
	for typed, cause := range map[string]string{
		"name": "exact letter case", "cdc.ofset": `in cdc: there is no column "ofset". Columns: "offset"`, "id.x": "neither a struct nor JSON",
		strings.Repeat("trim(", 99) + "email" + strings.Repeat(")", 99): "nested more than",
	} {
		_, err := bind(engines.Action{Keys: []string{typed}})
		require.ErrorContains(t, err, cause)
	}
}

func TestFilterLiteralsTakeTheirColumnsType(t *testing.T) {
	for where, want := range map[string]string{
		`id>=-1.5e2`: ">= -1.5e2", `id not in (1, '2')`: "NOT IN 1 2", `email != 'O''Neil; --'`: "<> O'Neil; --",
		`"it's ""so""" = TRUE`: "= true", `cdc."offset" is not null`: "IS NOT NULL",
		`at > NOW() - 1d12h`: "> 2026-03-09T00:00:00Z", `at < DATE '2026/3/4'`: "< 2026-03-04T00:00:00Z",
		`at = '2026-03-04 01:02'`: "= 2026-03-04T01:02:00Z", `at = '2026-03-04t01:02:03.5+01'`: "= 2026-03-04T00:02:03.5Z",
		"at =\r\n'2026-03-04 01:02:03 UTC'": "= 2026-03-04T01:02:03Z",
	} {
		rule, err := bind(engines.Action{Keys: []string{"id"}, Where: where})
		require.NoError(t, err, where)
		got := string(rule.Filter[0].Op)
		for _, value := range rule.Filter[0].Literals() {
			got += " " + value.Text
		}
		require.Equal(t, want, got)
	}
	for where, cause := range map[string]string{
		`at > '03/04/2026'`: "year first", `at > 5`: "year first", `id = 'x'`: "write a number", `email = 5`: "single quotes",
		`id > now()`: "write a number", `cdc = 1`: "only IS NULL", `email = "bob"`: "single quotes",
	} {
		_, err := bind(engines.Action{Keys: []string{"id"}, Where: where})
		require.ErrorContains(t, err, cause, where)
	}
}
