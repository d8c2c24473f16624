package engines_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

var people = engines.Description{Table: "a/b/c", Columns: []engines.Column{
	{Name: "id", Kind: engines.KindInteger}, {Name: "Name", Kind: engines.KindText}, {Name: "NAME", Kind: engines.KindText},
	{Name: "email", Kind: engines.KindText}, {Name: "lower(x)", Kind: engines.KindInteger}, {Name: "at", Kind: engines.KindTimestampTZ},
	{Name: "doc", Kind: engines.KindJSON}, {Name: "doc.a", Kind: engines.KindInteger}, {Name: `it's "so"`, Kind: engines.KindBoolean},
	{Name: "cdc", Kind: engines.KindStruct, Fields: []engines.Column{{Name: "offset", Kind: engines.KindInteger}}},
}}

func bind(action engines.Action) (engines.Rule, error) {
	action.Table = people.Table
	return engines.Job{Action: action, Now: time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)}.Bind(people)
}

func TestKeyNamesResolve(t *testing.T) {
	for typed, want := range map[string]string{
		"ID": "[id] [] []", " id ": "[id] [] []", "Name": "[Name] [] []", "lower(x)": "[lower(x)] [] []",
		"LOWER( trim(Email) )": "[email] [] [trim lower]", "CDC.Offset": "[cdc offset] [] []",
		"doc.a": "[doc.a] [] []", "doc.b.c": "[doc] [b c] []",
	} {
		rule, err := bind(engines.Action{Keys: []string{typed}})
		require.NoError(t, err, typed)
		require.Equal(t, want, fmt.Sprint(rule.Keys[0].Path, rule.Keys[0].JSONPath, rule.Keys[0].Funcs))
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
		got := string(rule.Filter[0].Operator)
		for _, value := range rule.Filter[0].Values {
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

func TestHistogramGroupsManyCopies(t *testing.T) {
	var histogram engines.Histogram
	for _, copies := range []int64{9, 2, 8, 5, 4, 16, 2} {
		histogram.Add(copies, 1)
	}
	require.Equal(t, engines.Histogram{{From: 2, To: 2, Keys: 2}, {From: 4, To: 4, Keys: 1}, {From: 5, To: 8, Keys: 2}, {From: 9, To: 16, Keys: 2}}, histogram)
}
