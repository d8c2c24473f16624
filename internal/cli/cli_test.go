package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
)

// unreachable is a backend for command lines that must fail before they need one.
type unreachable struct{ Backend }

func (unreachable) Connect(context.Context, Settings) (*client.Client, func(), error) {
	return nil, nil, errors.New("connected")
}

func (unreachable) Work(context.Context, Settings) error { return errors.New("worked") }

func TestBadUsageExitsWithTwoAndNamesTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"dedupe":                                 "Did you mean this?",
		"dedup":                                  "Name a table",
		"dedup orders":                           "connection/namespace/table",
		"dedup a/b/c d":                          "onerow dedup --help",
		"dedup a/b/c --key id":                   "unknown flag: --key",
		"dedup a/b/c -f action.json":             "Leave one out",
		"dedup -f missing.json":                  "missing.json",
		"dedup a/b/c --keys id,":                 "empty name",
		"dedup a/b/c --latest a --earliest b":    "latest",
		"dedup a/b/c --null-keys same":           "equal, distinct",
		"dedup a/b/c --max-removed-fraction 10":  "from 0 to 1",
		"dedup a/b/c --max-removed-fraction NaN": "from 0 to 1",
		"dedup a/b/c --where=":                   "--where is empty",
		"dedup a/b/c --url=":                     "--url is empty",
		"dedup a/b/c --config=":                  "--config is empty",
		"dedup a/b/c --memory-limit 512":         "512MB",
		"scan a/b/c --samples 51":                "from 0 to 50",
		"undo":                                   "Name one run",
		"undo latest":                            "not a run id",
		"runs --limit 0":                         "at least 1",
		"worker --heartbeat-timeout 1ms":         "at least 500ms",
		"worker --split-rows -1":                 "number of rows",
	} {
		stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
		require.NoError(t, err)
		a := &app{backend: unreachable{}, out: newScreen(stderr), err: newScreen(stderr)}
		assert.Equal(t, exitUsage, a.run(t.Context(), strings.Fields(line)), line)
		require.NoError(t, stderr.Close())
		said, err := os.ReadFile(stderr.Name())
		require.NoError(t, err)
		assert.Contains(t, string(said), want, line)
	}
}

func parse(t *testing.T, a *app, args ...string) (engines.Action, error) {
	t.Helper()
	command := &cobra.Command{}
	flags := addActionFlags(command)
	require.NoError(t, command.ParseFlags(args))
	return a.action(flags, command.Flags().Args())
}

func actionFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "action.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

const cleanAction = `{
  "table": "dwh/crm/clients_é",
  "keys": ["customer_id"],
  "survivor": { "mode": "latest", "order_by": "updated_at" },
  "backup": true
}
`

func TestFlagsDefineAnActionAndOverrideAFile(t *testing.T) {
	action, err := parse(t, &app{}, "-f", actionFile(t, cleanAction), "--keys", `a"b,c\,d`, "--keys", "e", "--earliest", "f,text(g)",
		"--backup=false", "--keep-removed=false", "--null-keys", "Equal", "--max-removed-fraction", "0", "--references", "repoint",
		"--where", "h = 1", "--name", "nightly")
	require.NoError(t, err)
	assert.Equal(t, engines.Action{
		Table: "dwh/crm/clients_é", Name: "nightly", Keys: engines.Names{`a"b`, "c,d", "e"},
		Survivor:    engines.Survivor{Mode: engines.Earliest, OrderBy: engines.Names{"f", "text(g)"}},
		KeepRemoved: new(false), NullKeys: engines.NullsEqual, MaxRemovedFraction: new(0.0), References: engines.RepointReferences, Where: "h = 1",
	}, action)
}

func TestWithAURLATableIsNamedAsInSQL(t *testing.T) {
	a := &app{settings: Settings{URL: "postgres://db/shop"}}
	for typed, want := range map[string]string{
		"orders":           "postgres/public/orders",
		"sales.orders":     "postgres/sales/orders",
		"a.b/c.d":          "postgres/a.b/c.d",
		"shop/sales/items": "shop/sales/items",
		`"a.b"`:            `postgres/public/"a.b"`,
		`"a"".b"."c/d"`:    `postgres/"a"".b"/"c%2Fd"`,
		`Sales."Points"`:   `postgres/Sales/"Points"`,
	} {
		name, err := a.tableName(typed)
		require.NoError(t, err)
		assert.Equal(t, want, name)
	}
}

func TestActionFileIsReadAsPeopleSaveIt(t *testing.T) {
	want, err := parse(t, &app{}, "-f", actionFile(t, cleanAction))
	require.NoError(t, err)
	require.Equal(t, "dwh/crm/clients_é", want.Table)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanAction)
	require.NoError(t, err)
	for _, text := range []string{"\ufeff" + cleanAction, strings.ReplaceAll(cleanAction, "\n", "\r\n"), utf16} {
		action, err := parse(t, &app{}, "-f", actionFile(t, text))
		require.NoError(t, err)
		assert.Equal(t, want, action)
	}
}

func TestErrorInAnActionFileHasItsLine(t *testing.T) {
	change := func(from, to string) string { return strings.Replace(cleanAction, from, to, 1) }
	for text, want := range map[string]string{
		change(`"backup"`, `"bakup"`):      `line 5: unknown field "bakup". Did you mean "backup"?`,
		change(`"order_by"`, `"orderBy"`):  `line 4: unknown field "survivor.orderBy"`,
		change(`true`, `"yes"`):            `line 5: "backup" must be true or false`,
		change(`true`, `true,`):            `line 6: not valid JSON`,
		change("é", "\xe9"):                `line 2: the text is not UTF-8`,
		cleanAction + cleanAction:          `line 7: not valid JSON`,
		"[" + cleanAction + "]":            `expected an object`,
		"\r\n":                             `is empty`,
		strings.Repeat(" ", maxFileSize+1): `larger than`,
	} {
		_, err := parse(t, &app{}, "-f", actionFile(t, text))
		require.ErrorContains(t, err, want)
		assert.Equal(t, engines.Invalid, engines.KindOf(err))
	}
}

func TestProgressLineShowsWhatIsKnown(t *testing.T) {
	line := func(progress engines.Progress) string {
		return progressLine(client.Progress{Step: "Scan", Progress: progress}, 83*time.Second)
	}
	assert.Equal(t, "1:23  Scanning  █████░░░░░░░░░░░░░░░  25%  500,000 of 2M rows  reading keys",
		line(engines.Progress{Doing: "reading keys", Done: 500_000, Total: 2_000_000, Unit: "rows"}))
	assert.Contains(t, line(engines.Progress{Done: 30, Total: 20, Unit: "rows"}), "100%", "a total may be an estimate")
	assert.Equal(t, `1:23  Scanning  7 rows  a\x1b[2J`, line(engines.Progress{Doing: "a\x1b[2J", Done: 7, Unit: "rows"}))
}

func TestSamplesFitTheTerminalAndTellLookalikesApart(t *testing.T) {
	long := strings.Repeat("漢", 50)
	sample := engines.Sample{Copies: 4, Columns: []engines.SampleColumn{
		engines.NewSampleColumn("note", []*string{&long, &long, &long, &long}),
		engines.NewSampleColumn("tag", []*string{nil, new("NULL"), new("a "), new("a\u200b")}),
	}}
	assert.Equal(t, []cell{{"≠ tag", yellow}, {text: "NULL"}, {text: `"NULL"`}, {text: `"a "`}, {text: `a\u200b`}}, sampleTable(sample, 0)[2])

	width := len(cardIndent)
	for _, cell := range sampleTable(sample, 80)[1] {
		width += displayWidth(cell.text) + 2
	}
	assert.LessOrEqual(t, width-2, 80)
}
