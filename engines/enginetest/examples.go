package enginetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

// example is a table, an action and the expected result. The result is also checked against the Model.
type example struct {
	name    string
	columns string
	// rows are separated into commits by "--".
	rows        []string
	partitionBy string
	action      engines.Action
	collide     bool
	// stay lists the first column of the rows that stay. It is empty where engines may choose.
	stay string
}

func (e example) check(t *testing.T, store Store) {
	layout := Columns(e.columns)
	layout.PartitionBy = e.partitionBy
	commits := [][]Row{nil}
	for _, line := range e.rows {
		if line == "--" {
			commits = append(commits, nil)
		} else {
			commits[len(commits)-1] = append(commits[len(commits)-1], Rows(line)...)
		}
	}
	ctx := t.Context()
	if e.collide {
		ctx = faults.WithCollidingHashes(ctx)
	}
	_, left := newFixture(t, store, layout, commits...).checkRun(ctx, e.action)
	if e.stay != "" {
		require.Equal(t, e.stay, ids(left))
	}
}

func withNulls(action engines.Action, choice engines.NullKeys) engines.Action {
	action.NullKeys = choice
	return action
}

func where(action engines.Action, filter string) engines.Action {
	action.Where = filter
	return action
}

func wholeRow(except ...string) engines.Action {
	return engines.Action{Keys: engines.Names{engines.WholeRow}, Except: except}
}

const lookalikeColumns = "id int, a text, b text, n int"

var lookalikes = []string{
	"1|ab|c|0", "2|a|bc|0", "3||x|0", "4|␀|x|0", "5|x||0", "6|x|␀|0", "7|k|k|9007199254740992", "8|k|k|9007199254740993",
	"9|a|z|0", "10|A|z|0", "11|a |z|0", "12|k|k|␀", "13|k|k|0", "14|k|k|4294967297", "--", "15|ab|c|0", "16|␀|x|0",
}

var equalityExamples = []example{{
	name: "one of three identical rows stays", columns: "id int, note text",
	rows: []string{"1|x", "1|x", "--", "1|x"}, action: By("id"), stay: "1",
}, {
	name: "keys that only look alike all stay", columns: lookalikeColumns, rows: lookalikes,
	action: withNulls(Earliest(By("a", "b", "n"), "id"), engines.NullsEqual), stay: "1 2 3 4 5 6 7 8 9 10 11 12 13 14",
}, {
	name: "colliding hashes change nothing", columns: lookalikeColumns, rows: lookalikes, collide: true,
	action: withNulls(Earliest(By("a", "b", "n"), "id"), engines.NullsEqual), stay: "1 2 3 4 5 6 7 8 9 10 11 12 13 14",
}, {
	name: "colliding hashes of one integer change nothing", columns: "id int, key int", collide: true,
	rows:   []string{"1|9007199254740992", "2|9007199254740993", "3|0", "4|-1", "5|0", "6|␀"},
	action: Latest(By("key"), "id"), stay: "1 2 4 5 6",
}, {
	name: "zeros of either sign are equal and so are NaNs", columns: "id int, key float",
	rows: []string{"1|0", "2|-0", "3|NaN", "4|1.5", "--", "5|NaN"}, action: Latest(By("key"), "id"), stay: "2 4 5",
}, {
	name: "numbers and instants are equal however they are written", columns: "id int, amount decimal, at timestamp, day date, paid bool",
	rows: []string{
		"1|1.0|2026-03-04T12:00:00Z|2026-03-04|true", "2|1.00|2026-03-04T13:00:00+01:00|2026-03-04|true",
		"3|1.0001|2026-03-04T12:00:00Z|2026-03-04|true", "4|1|2026-03-04T12:00:00.000001Z|2026-03-04|true",
		"5|1|2026-03-04T12:00:00Z|2026-03-05|true", "6|1|2026-03-04T12:00:00Z|2026-03-04|false",
	},
	action: Latest(By("amount", "at", "day", "paid"), "id"), stay: "2 3 4 5 6",
}, {
	name: "rows with a NULL in the key all stay if NULLs are distinct", columns: "id int, a int, b text",
	rows:   []string{"1|1|␀", "2|1|␀", "3|␀|␀", "4|␀|␀", "5|1|x", "6|1|x"},
	action: withNulls(Latest(By("a", "b"), "id"), engines.NullsDistinct), stay: "1 2 3 4 6",
}, {
	name: "copies in different partitions leave one row", columns: "id int, key text, region int", partitionBy: "region",
	rows:   []string{"1|a|1", "2|a|2", "3|b|3", "4|c|4", "--", "5|a|3", "6|d|1", "7|b|␀"},
	action: Latest(By("key"), "id"), stay: "4 5 6 7",
}, {
	name: "a partition column can be part of the key", columns: "id int, key int, region text", partitionBy: "region",
	rows:   []string{"1|1|eu", "2|1|us", "3|2|eu", "--", "4|1|eu", "5|2|us"},
	action: Latest(By("key", "region"), "id"), stay: "2 3 4 5",
}}

var unorderedValues = []string{
	"1|a|␀", "2|a|NaN", "3|a|2", "4|a|1", "5|a|NaN", "6|a|␀", "7|b|␀", "7|b|␀", "8|c|NaN", "9|c|-1e+300", "10|c|␀",
}

var ties = []string{"1|a|2|p", "2|a|1|q", "3|a|2|r", "4|b|1|s", "5|b|2|t", "--", "6|a|1|u", "7|a|2|v", "8|c|␀|w", "9|c|␀|x"}

var survivorExamples = []example{{
	name: "NULL and NaN lose to the latest value", columns: "id int, key text, score float", rows: unorderedValues,
	action: Latest(By("key"), "score"), stay: "3 7 9",
}, {
	name: "NULL and NaN lose to the earliest value", columns: "id int, key text, score float", rows: unorderedValues,
	action: Earliest(By("key"), "score"), stay: "4 7 9",
}, {
	name: "a tie for the latest keeps one whole row", columns: "id int, key text, version int, note text", rows: ties,
	action: Latest(By("key"), "version"),
}, {
	name: "a tie for the earliest keeps one whole row", columns: "id int, key text, version int, note text", rows: ties,
	action: Earliest(By("key"), "version"),
}, {
	name: "any keeps one whole row", columns: "id int, key text, version int, note text", rows: ties, action: By("key"),
}, {
	name:    "values outside the key are untouched",
	columns: "id int, key int, doc json, pair struct, list int-list, tags no-equality, note text",
	rows: []string{
		`1|1|␀|␀|␀|␀|␀`, `2|1|{"b": 1,  "a":[1.0]}|{"n":1,"s":null}|[1,null,2]|{"a":1}|é`,
		`3|2|null|{"n":null,"s":null}|[]|{}|`, `4|3|{}|{"n":2,"s":"x"}|[3]|{"b":2}|x`, `5|3|␀|␀|␀|␀|␀`,
	},
	action: Latest(By("key"), "id"), stay: "2 3 5",
}}

const nestedColumns = "id int, doc json, pair struct, list int-list, tags no-equality, score float"

var nestedRows = []string{
	`1|{"a":1}|{"n":1,"s":"x"}|[1,2]|{"a":1}|NaN`, `1|{"a":1}|{"n":1,"s":"x"}|[1,2]|{"a":1}|NaN`,
	`2|{"a":2}|{"n":1,"s":"x"}|[1,2]|{"a":1}|NaN`, `3|{"a":1}|{"n":1,"s":null}|[1,2]|{"a":1}|NaN`,
	`4|{"a":1}|{"n":1,"s":"x"}|[2,1]|{"a":1}|NaN`, `5|{"a":1}|{"n":1,"s":"x"}|[1,2]|{"a":2}|NaN`,
	`6|␀|␀|␀|␀|␀`, `7|␀|{"n":null,"s":null}|␀|␀|␀`, `8|␀|␀|[]|␀|␀`, `9|␀|␀|[null]|␀|␀`, `10|␀|␀|␀|{}|␀`, "--",
	`6|␀|␀|␀|␀|␀`, `11|{"a":1}|{"n":1,"s":"x"}|[1,2]|{"a":1}|NaN`,
}

var derivedExamples = []example{{
	name: "the whole row compares nested values and NULLs", columns: nestedColumns, rows: nestedRows,
	action: wholeRow(), stay: "1 2 3 4 5 6 7 8 9 10 11",
}, {
	name: "except leaves columns out of the whole row", columns: nestedColumns, rows: nestedRows,
	action: Latest(wholeRow("id"), "id"), stay: "2 3 4 5 6 7 8 9 10 11",
}, {
	name: "each order column breaks the ties of those before it", columns: "id int, key int, day date, lsn text, n decimal",
	rows: []string{
		"1|1|2026-03-04|9|1", "2|1|2026-03-04|10|2", "3|1|2026-03-03|99|3",
		"4|2|2026-03-04|a|1.5", "5|2|2026-03-04|a|1.25", "6|2|2026-03-04|B|9", "7|2|2026-03-04|␀|9",
	},
	action: Latest(By("key"), "day", "text(lsn)", "n"), stay: "1 4",
}, {
	name: "struct fields serve as key, order and filter", columns: "id int, cdc struct",
	rows: []string{
		`1|{"n":10,"s":"a"}`, `2|{"n":9,"s":"a"}`, `3|{"n":100,"s":"a"}`, `4|{"n":1,"s":null}`, `5|{"n":2,"s":null}`, `6|␀`, `7|{"n":1,"s":"b"}`,
	},
	action: where(withNulls(Latest(By("cdc.s"), "cdc.n"), engines.NullsEqual), "cdc.n < 100"), stay: "1 3 5 6 7",
}, {
	name: "a struct or a list can be a key", columns: "id int, pair struct, list int-list",
	rows:   []string{`1|{"n":null,"s":null}|[1,null]`, `2|{"n":null,"s":null}|[1,null]`, `3|␀|[1,null]`, `4|{"n":null,"s":null}|[1]`},
	action: Latest(By("pair", "list"), "id"), stay: "2 3 4",
}, {
	name: "JSON fields serve as key, order and filter", columns: "id int, doc json",
	rows: []string{
		`1|{"k":1,"m":{"at":10},"op":"u"}`, `2|{"op":"u","m":{"at":9},"k":1.0}`, `3|{"k":"1","m":{"at":1},"op":"u"}`,
		`4|{"k":null,"m":{"at":1.5},"op":"u"}`, `5|{"m":{"at":null},"op":"u"}`, `6|{"k":1,"m":{"at":99},"op":"r"}`,
		`7|{"k":1,"op":7}`, `8|{"k":"\u0031","m":{"at":2},"op":"d"}`, `9|␀`,
	},
	action: where(withNulls(Latest(By("doc.k"), "doc.m.at"), engines.NullsEqual), "doc.op IN ('u', 'd')"), stay: "1 4 6 7 8 9",
}, {
	name: "a JSON path takes a repeated member's last value, indexes arrays, and keeps lone surrogates apart", columns: "id int, doc json",
	rows: []string{
		`1|{"k":["\ud800"]}`, `2|{"k":["\ud801"]}`, `3|{"k":{"0":"\ud800"}}`, `4|{"k":["a"],"k":["b"]}`, `5|{"k":["a"]}`, `6|{"k":["b","a"]}`,
	},
	action: Latest(By("doc.k.0"), "id"), stay: "2 3 5 6",
}, {
	name: "a JSON field orders as text when asked to", columns: "id int, key int, doc json",
	rows:   []string{`1|1|{"lsn":"0/9"}`, `2|1|{"lsn":"0/10"}`, `3|1|{}`},
	action: Latest(By("key"), "text(doc.lsn)"), stay: "1",
}, {
	name: "a column with a dot in its name wins over a field", columns: "id int, cdc json, cdc.n int",
	rows:   []string{`1|{"n":1,"s":"a"}|1`, `2|{"n":1,"s":"a"}|2`, `3|{"n":2,"s":"a"}|2`},
	action: Latest(By("cdc.n"), "id"), stay: "1 3",
}, {
	name: "digits, replace and nullif clean a key", columns: "id int, phone text, code text",
	rows: []string{
		"1|+49 (30) 12|a-b", "2|493012|ab", "3|٤493012|a--b-", "4|49301|ab", "5|none|x", "6|n/a|x", "7|␀|x", "8|1|it's", "9|1|it''s",
	},
	action: withNulls(Latest(By("nullif(digits(phone), '')", "replace(replace(code, '-', ''), '''', ',')"), "id"), engines.NullsDistinct),
	stay:   "3 4 5 6 7 8 9",
}, {
	name: "date is the day in UTC", columns: "id int, at timestamp",
	rows: []string{
		"1|2026-03-04T00:00:00Z", "2|2026-03-05T00:30:00+01:00", "3|2026-03-05T00:00:00Z", "4|1969-12-31T23:59:59.999999Z",
		"5|1970-01-01T00:00:00Z", "6|1969-12-31T00:00:00Z",
	},
	action: Latest(By("date(at)"), "id"), stay: "2 3 5 6",
}, {
	name: "coalesce takes the first value that is there", columns: "id int, after struct, before struct, doc json",
	rows: []string{
		`1|{"n":1,"s":"x"}|␀|{"a":1}`, `2|␀|{"n":1,"s":"x"}|{"b":1.0}`, `3|{"n":2,"s":null}|{"n":1,"s":null}|{"a":1}`,
		`4|{"n":null,"s":"-"}|{"n":2,"s":"y"}|{"a":null,"b":1}`, `5|␀|{"n":1,"s":"x"}|{"b":"1"}`,
	},
	action: Latest(By("coalesce(after.n, before.n)", "coalesce(after.s, before.s, '-')", "coalesce(doc.a, doc.b)"), "id"), stay: "2 4 5",
}, {
	name: "lower and trim find the same person twice", columns: "id int, email text, country text",
	rows: []string{
		"1|Zoë@x.org|de", "2| ZOË@X.ORG\t|DE", "3|zoë@x.org\r\n|De", "4|zoe@x.org|de", "5|zo ë@x.org|de", "6|zoë@x.org| de", "7||de", "8|  |de",
	},
	action: Earliest(By("lower(trim(email))", "upper(country)"), "id"), stay: "1 4 5 6 7",
}}

var filterExamples = []example{{
	name: "rows outside the filter are neither compared nor touched", columns: "id int, key text, region text, at timestamp", partitionBy: "region",
	rows: []string{
		"1|a|eu|2026-03-09T00:00:00Z", "2|a|us|2026-03-09T00:00:00Z", "3|a|asia|2026-03-09T00:00:00Z", "4|a|␀|2026-03-09T00:00:00Z", "--",
		"5|a|eu|2026-03-07T12:00:00Z", "6|a|eu|␀", "7|b|eu|2026-03-01T00:00:00Z", "8|b|eu|2026-03-07T12:00:00.000001Z",
	},
	action: where(Latest(By("key"), "id"), "region IN ('eu', 'us') AND at > now() - 3d"), stay: "2 3 4 5 6 7 8",
}, {
	name: "a filter compares exactly and takes text as text", columns: "id int, key int, n int, amount decimal, day date, note text, paid bool",
	rows: []string{
		`1|1|2|1.5|2026-03-04|it's \ %;--|␀`, `2|1|2|1.5|2026-03-04|it's \ %;--|␀`, `3|1|1|1.5|2026-03-04|it's \ %;--|␀`,
		`4|1|2|1.5001|2026-03-04|it's \ %;--|␀`, `5|1|2|1.5|2026-03-05|it's \ %;--|␀`, `6|1|2|1.5|2026-03-04|it's|␀`,
		`7|1|2|1.5|2026-03-04|it's \ %;--|true`,
	},
	action: where(Latest(By("key"), "id"), `n > 1.5 AND amount <= 1.5 AND day < '2026-03-04 12:00' AND note = 'it''s \ %;--' AND paid IS NULL`),
	stay:   "2 3 4 5 6 7",
}}
