package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows"
)

func TestDemoNeedsNothingAndWhatItSuggestsWorks(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.write("broken.yaml", "connections: [")
	plain := s.env
	s.env = append(s.env, "ONEROW_CONFIG=broken.yaml", fmt.Sprint("TEMPORAL_ADDRESS=127.0.0.1:", testbed.FreePort(t)))
	assert.EqualValues(t, 42, resultOf(s.run("demo", "--json")).RowsRemoved)

	s.env = plain
	tour := s.run("demo").exits(0).stdout.String()
	assert.Contains(t, tour, "Removed 42 duplicate rows across 17 keys from 'orders' (1042 rows before, 1000 after), key: (order_id).")
	assert.Contains(t, s.run("scan", "demo/sales/orders", "--check").exits(0).stdout.String(), "nothing to remove")
	s.run("undo", regexp.MustCompile(`onerow undo (\w+)`).FindStringSubmatch(tour)[1]).exits(0)
	assert.Contains(t, s.run("scan", "demo/sales/orders", "--check", "--samples", "2").exits(4).stdout.String(), "≠ updated_at")
	assert.Regexp(t, `(?s)completed +demo/sales/orders +42 put back.*42 removed`, s.run("runs").exits(0).stdout.String())
	assert.Regexp(t, `demo/sales/orders +iceberg`, s.run("tables").exits(0).stdout.String())
}

func TestHomeIsPrivateAndANewerOneIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	require.NoError(t, os.Mkdir(s.home, 0o755))
	s.run("demo").exits(0)
	require.NoError(t, filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, err error) error {
		if path == s.home || err != nil {
			return err
		}
		info, err := entry.Info()
		assert.Zero(t, info.Mode().Perm()&0o077, "others can open %s", path)
		if entry.Name() == "demo" { // Nobody can enter it to reach the table's files.
			return fs.SkipDir
		}
		return err
	}))

	history := filepath.Join(s.home, "temporal", "history.db")
	execSQLite(t, history, "PRAGMA user_version = 2")
	s.run("runs").exits(2, "history.db was written by a newer onerow")
	require.NoError(t, os.WriteFile(filepath.Join(s.home, "home.json"), []byte(`{"format": 2}`), 0o600))
	s.run("runs").exits(2, s.home+" was written by a newer onerow")
}

func TestWeatherHasTheRightRowsLeft(t *testing.T) {
	layout, rows := enginetest.LoadWeather(t)
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		for _, weather := range enginetest.WeatherCases {
			t.Run(weather.Name, func(t *testing.T) {
				s := newSite(t, store)
				table := s.create(newTableName(), layout, rows)
				before := table.version()
				action := weather.Action
				action.Table, action.NullKeys, action.Backup = table.String(), "", weather.RowsToRemove == 0
				text, err := json.Marshal(action)
				require.NoError(t, err)
				s.write("action.json", string(text))

				args := []string{"dedup", "-f", "action.json", "--json"}
				if weather.Action.NullKeys != "" {
					s.run(args...).exits(3, "--null-keys equal", "Nothing was changed.")
					assert.Equal(t, before, table.version())
					args = append(args, "--null-keys", string(weather.Action.NullKeys))
				}
				result := resultOf(s.run(args...))
				assert.Equal(t, []int64{weather.RowsToRemove, weather.DuplicateKeys, weather.MaxCopies},
					[]int64{result.RowsRemoved, result.DuplicateKeys, result.MaxCopies})
				weather.Verify(t, enginetest.Model{Layout: layout, Rows: rows}, table.rows())
				if 2*weather.RowsToRemove > int64(len(rows)) {
					enginetest.RequireWarning(t, result.Warnings, engines.WarnMoreThanHalf)
					assert.True(t, result.Reversible)
				}
				if weather.RowsToRemove == 0 {
					assert.Equal(t, workflows.NothingToRemove, result.Outcome)
					assert.Equal(t, before, table.version())
					assert.Empty(t, table.copies("backup"))
				}
			})
		}
	})
}

func TestUndoPutsBackTheRemovedRowsAndKeepsLaterOnes(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		table := s.orders()
		result := resultOf(s.run(table.dedup("--keep-removed")...))
		later := enginetest.Rows("1|4|delivered", "5|1|placed")
		store.Append(t, table.name, later)

		assert.EqualValues(t, 3, printed[workflows.UndoResult](s.run("undo", result.RunID, "--json")).RowsRestored)
		table.requireRows(orders, later)

		// Another home has no history of the run, as when that has expired.
		undone, elsewhere := table.version(), newSite(t, store)
		again := elsewhere.run("undo", result.RunID, "--table", table.String()).exits(0)
		assert.Contains(t, again.stdout.String(), "already undone")
		assert.Equal(t, undone, table.version())
	})
}

func TestUndoThatWouldBringBackAnErasedKeyNeedsForce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		table := s.orders()
		result := resultOf(s.run(table.dedup("--keep-removed")...))
		store.DeleteWhere(t, table.name, enginetest.Cell{Column: "id", Value: "2"})
		s.run("undo", result.RunID).exits(3, "--force", "Nothing was changed.")
		s.run("undo", result.RunID, "--force").exits(0)
		table.requireRows(enginetest.Rows("1|1|placed", "1|3|shipped", "1|2|paid", "2|1|placed", "3|1|placed", "4|1|placed"))
	})
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		table := s.orders()
		before, name := table.version(), table.String()
		s.run("dedup", name+"z", "--keys", "id").exits(2, "no such table", name)
		s.run("dedup", name, "--keys", "idd").exits(2, `no column "idd"`, `"version"`)
		s.run("dedup", name, "--keys", "id", "--latest", "status").exits(2, "text(status)")
		s.run("dedup", "dw/sales/orders", "--keys", "id").exits(2, `no connection "dw"`, `"dwh"`)
		s.run(table.dedup("--max-removed-fraction", "0.1")...).exits(3, "max_removed_fraction")
		assert.Contains(t, s.run("scan", name, "--keys", "id", "--max-removed-fraction", "0.1").exits(0).stdout.String(), "would be refused")
		assert.Equal(t, before, table.version())
		assert.Equal(t, client.Refused, s.runs()[0].Status)
	})
}

func TestConnectionThatIsDownHidesNoOtherAndKeepsItsPassword(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgrestest.NewStore(t))
	table := s.orders()
	s.write("onerow.yaml", configOf(s.store)+
		fmt.Sprintf("  down: {engine: postgres, url: 'postgres://me:s3cret@127.0.0.1:%d/shop'}\n", testbed.FreePort(t))+
		"  unset: {engine: postgres, url: '${SHOP_URL}'}\n")
	listing := s.run("tables").exits(1, "down", "refused", "line 4: the environment variable SHOP_URL is not set")
	assert.Contains(t, listing.stdout.String(), table.String())
	assert.NotContains(t, listing.stderr.String(), "s3cret")
	s.run("dedup", "down/public/orders", "--keys", "id").exits(1, "refused", "Nothing was changed.")
}

func TestURLNeedsNoConfigAndIsStoredNowhere(t *testing.T) {
	t.Parallel()
	store := postgrestest.NewStore(t)
	table := newSite(t, store).create("dwh/public/orders", ordersLayout, orders)
	s := newSite(t, nil)
	result := resultOf(s.run("dedup", "public.orders", "--keys", "ID", "--latest", "Version", "--keep-removed", "--json", "--url", store.URL))
	table.requireDeduplicated(result)
	assert.Contains(t, result.Summary, "CREATE UNIQUE INDEX")

	s.run("undo", result.RunID).exits(2, "--url")
	s.run("undo", result.RunID, "--url", store.URL).exits(0)
	table.requireRows(orders)
	assert.NotContains(t, filesIn(t, s.home), store.Server.Password)
}

func TestFlagsSpellEveryKindOfKey(t *testing.T) {
	onEachEngine(t, func(t *testing.T, store enginetest.Store) {
		s := newSite(t, store)
		table := s.create(newTableName(), enginetest.Columns("id int, email text, day int, lsn text"), enginetest.Rows(
			"1|a@x|1|9", "2|a@x|1|9", "3| A@X|2|10", "4|a@X|2|9", "5|b@x|1|1", "6|B@x|0|1"))
		s.run("dedup", table.String(), "--keys", "*", "--except", "id", "--name", "loaded twice").exits(0)
		assert.Len(t, table.rows(), 5)
		s.run("dedup", table.String(), "--keys", "lower(trim(email))", "--latest", "day,text(lsn)", "--where", "day >= 1").exits(0)
		table.requireRows(enginetest.Rows("4|a@X|2|9", "5|b@x|1|1", "6|B@x|0|1"))
	})
}

func TestNamesAndValuesCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgrestest.NewStore(t))
	const clear = "\x1b[2J"
	layout := enginetest.Layout{Columns: []enginetest.Column{{Name: "k" + clear, Type: enginetest.Text}}}
	table := s.create("dwh/public/t"+clear, layout, []enginetest.Row{{"\u009b\r" + clear}, {"\u009b\r" + clear}})
	for _, args := range [][]string{
		{"tables"}, {"scan", table.String(), "--keys", "*", "--samples", "1"}, {"scan", table.String(), "--keys", "k"},
		{"dedup", table.String(), "--keys", "k" + clear}, {"runs"},
	} {
		p := s.run(args...)
		p.wait()
		shown := p.stdout.String() + p.stderr.String()
		assert.Contains(t, shown, `\x1b[2J`, args)
		assert.NotRegexp(t, "[\x1b\r\u009b]", shown, args)
	}
}
