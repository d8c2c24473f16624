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
		"ID": "id [id] []", " id ": "id [id] []", "Name": "Name [Name] []", "lower(x)": "lower(x) [lower(x)] []",
		"LOWER( trim(Email) )": "lower(trim(email)) [email] []", "CDC.Offset": "cdc.offset [cdc offset] []",
		"doc.a": "doc.a [doc.a] []", "doc.b.c": "doc.b.c [doc] [b c]",
		"Coalesce(cdc.offset,lower(x), -07)":        "coalesce(cdc.offset, lower(x), -7) [cdc offset] []",
		"nullif(replace(email, ', (',''), 'it''s')": "nullif(replace(email, ', (', ''), 'it''s') [email] []",
	} {
		rule, err := bind(engines.Action{Keys: []string{typed}})
		require.NoError(t, err, typed)
		first := rule.Keys[0].Columns()[0]
		require.Equal(t, want, fmt.Sprint(rule.Keys[0], first.Path, first.JSONPath))
	}
	for typed, cause := range map[string]string{
		"name": "exact letter case", "cdc.ofset": `in cdc: there is no column "ofset". Columns: "offset"`, "id.x": "neither a struct nor JSON",
		strings.Repeat("trim(", 99) + "email" + strings.Repeat(")", 99): "nested more than",
		"md5(email)": "no function md5(). Functions: lower, upper", "coalesce(id)": "as in coalesce(after.id, before.id)",
		"coalesce(id, email)": "different types", "coalesce(id, 'x')": "cannot stand for", "nullif(email, 5)": "single quotes",
		"replace(email, '', 'x')": "as in replace(", "date(id)": "a date or a timestamp", "digits(id)": "takes text",
		"coalesce(cdc, cdc)": "none of those", "lower('x')": "as in lower(name)",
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

func TestTombstoneIDIsStableAndTellsRulesApart(t *testing.T) {
	idAt := func(now time.Time, where string) string {
		action := engines.Action{Table: people.Table, Keys: []string{"ID"}, Where: where, DeleteWhen: "email = 'd'"}
		action.Survivor = engines.Survivor{Mode: engines.Latest, OrderBy: []string{"at"}}
		rule, err := rules.Bind(engines.Job{Action: action, Now: now}, people)
		require.NoError(t, err)
		return rule.TombstoneID()
	}
	require.Equal(t, "9cc3901d9d00776dff034bbd8b03a89a", idAt(time.Now(), "at > now() - 3d AND id IN (1, 2)"), "tables store this value")
	require.Equal(t, idAt(time.Now(), "at > now() - 3d"), idAt(time.Now().Add(time.Hour), "AT>now()-72h"))
	require.NotEqual(t, idAt(time.Now(), "id = 1"), idAt(time.Now(), "id = 2"))
}
