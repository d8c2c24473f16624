package engines_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

func TestActionIsReadAsPeopleTypeIt(t *testing.T) {
	var action engines.Action
	require.NoError(t, json.Unmarshal([]byte(
		`{"Table": "dwh/crm/customers", "keys": "id", "survivor": {"MODE": " Latest", "order_by": ["at", "n"]}, "null_keys": "EQUAL"}`), &action))
	require.NoError(t, action.Validate())
	require.Equal(t, engines.Action{
		Table: "dwh/crm/customers", Keys: engines.Names{"id"}, NullKeys: engines.NullsEqual,
		Survivor: engines.Survivor{Mode: engines.Latest, OrderBy: engines.Names{"at", "n"}},
	}, action)
	require.Equal(t, "Deduplicate - customers", action.Title())
}

func TestErrorInAnActionNamesItsCause(t *testing.T) {
	for fields, cause := range map[string]string{
		`"bakup": true`:                                 `unknown field "bakup". Did you mean "backup"?`,
		`"survivor": {"orderby": "at"}`:                 `Did you mean "survivor.order_by"?`,
		`"backup": true, "Backup": false`:               "given twice",
		`"backup": "yes"`:                               `"backup" must be true or false`,
		`"keep_removed": 1`:                             `"keep_removed" must be true or false`,
		`"survivor": {"mode": "newest"}`:                "any, latest, earliest",
		`"survivor": {"mode": "latest"}`:                "needs survivor.order_by",
		`"survivor": {"order_by": "at"}`:                "no effect",
		`"keys": ["*", "id"]`:                           "stands alone",
		`"keys": ["id"], "except": ["at"]`:              "goes with no other key",
		`"keys": ["*"], "null_keys": "distinct"`:        "NULL always equals NULL",
		`"max_removed_fraction": 10`:                    "from 0 to 1",
		`"backup": true, "keep_removed": false`:         "always on with backup",
		`"where": "a = 1 OR b = 2"`:                     "expected AND, and found OR",
		`"where": ""`:                                   `"where" is empty`,
		`"Where": " "`:                                  `"Where" is empty`,
		`"where": "a = 'x"`:                             "quote left open",
		`"where": "a = NULL"`:                           "IS NULL",
		`"where": "a IN ()"`:                            "expected a number",
		`"where": "a > now() - 3"`:                      "such as 3d",
		`"where": "a = 1; DROP TABLE t"`:                "cannot read",
		`"where": "` + strings.Repeat("a", 1<<17) + `"`: "longer than",
	} {
		var action engines.Action
		err := json.Unmarshal([]byte(`{"table": "a/b/c", `+fields+`}`), &action)
		if err == nil {
			err = action.Validate()
			require.Equal(t, engines.Invalid, engines.KindOf(err), cause)
		}
		require.ErrorContains(t, err, cause)
	}
}

func TestTableNameSurvivesItsText(t *testing.T) {
	for _, name := range []string{"orders", "a/b", "100%", "%2F", "%25", "%252F", `"é; .--`} {
		table := engines.TableName{Connection: "dwh", Namespace: []string{"one", name}, Name: name}
		parsed, err := engines.ParseTableName(table.String())
		require.NoError(t, err)
		require.Equal(t, table, parsed)
	}
	for _, text := range []string{"orders", "dwh//orders", "dwh/sales/"} {
		_, err := engines.ParseTableName(text)
		require.ErrorContains(t, err, "connection/namespace/table")
	}
}

func TestSizesAndDurationsTakeUnits(t *testing.T) {
	var request engines.Optimize
	require.NoError(t, json.Unmarshal([]byte(`{"table": "a/b/c", "target_size": "1 GiB"}`), &request))
	require.EqualValues(t, 1<<30, request.TargetSize)
	require.ErrorContains(t, json.Unmarshal([]byte(`{"target_size": "big"}`), &request), "not a size")
	require.ErrorContains(t, json.Unmarshal([]byte(`{"dryrun": true}`), new(engines.Vacuum)), `"dry_run"`)

	for text, want := range map[string]time.Duration{"14d": 14 * engines.Day, "1W": 7 * engines.Day, "1h30m": 90 * time.Minute, "0s": 0} {
		got, err := engines.ParseDuration(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, text := range []string{"14", "-1d", ""} {
		_, err := engines.ParseDuration(text)
		require.ErrorContains(t, err, "not a duration")
	}
}
