package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
)

var updateDocs = flag.Bool("docs.update", false, "put the commands' present output in the docs")

var (
	// session matches a block of "$ command" lines and their output.
	session = regexp.MustCompile("(?s)```console\n(.*?)```")
	// prompt matches a command, with any lines that continue it or a here-document.
	prompt = regexp.MustCompile(`(?m)^\$ (.*<<'EOF'\n(?s:.*?)\nEOF|(?:.*\\\n)*.*)\n`)
	runID  = regexp.MustCompile(`[0-9a-f]{8}\b`)
	// varying matches what differs from one run to the next: ids, times, snapshots and sizes.
	varying = regexp.MustCompile(`(\w{3} )?20\d\d-\d\d-\d\d[ T][\d:.]+( ?[A-Z]+)?|\d{12,}|[0-9a-f]{8}\b|[\d.]+ KiB|  +`)
)

// follow runs a page's console blocks in a shell, in order, and compares what each command prints.
func (s *site) follow(page string) {
	t, path, bin := s.t, filepath.Join(testbed.Root(), "docs", page), s.t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(self, filepath.Join(bin, "onerow")))
	require.NoError(t, os.Symlink(filepath.Join(testbed.Root(), "examples"), filepath.Join(s.dir, "examples")))
	tools := []string{bin, filepath.Dir(testbed.Tool(t, "iceberg", "python")), os.Getenv("PATH")}
	s.env = append(s.env, "PATH="+strings.Join(tools, ":"), "TZ=UTC")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Regexp(t, session, string(text))

	actualIDs := map[string]string{}
	updated := session.ReplaceAllStringFunc(string(text), func(block string) string {
		body, actual := session.FindStringSubmatch(block)[1], ""
		outputs := prompt.Split(body, -1)[1:]
		for i, command := range prompt.FindAllStringSubmatch(body, -1) {
			line := runID.ReplaceAllStringFunc(command[1], func(id string) string { return cmp.Or(actualIDs[id], id) })
			output := s.shell(line)
			if !*updateDocs {
				assert.Equal(t, varying.ReplaceAllString(outputs[i], "…"), varying.ReplaceAllString(output, "…"), line)
			}
			ids := runID.FindAllString(output, -1)
			for j, id := range runID.FindAllString(outputs[i], len(ids)) {
				actualIDs[id] = ids[j]
			}
			actual += "$ " + line + "\n" + output
		}
		return "```console\n" + actual + "```"
	})
	if *updateDocs {
		require.NoError(t, os.WriteFile(path, []byte(updated), 0o644))
	}
}

// shell returns what a terminal would show.
func (s *site) shell(line string) string {
	p := newProcess(s.t, s.dir, s.env, nil)
	p.command.Path, p.command.Args, p.command.Stderr = "/bin/sh", []string{"sh", "-c", line}, &p.stdout
	p.start().wait()
	return p.stdout.String()
}

func TestRecipesPrintWhatTheirPageShows(t *testing.T) {
	t.Parallel()
	s, shop := newSite(t, nil), postgrestest.NewStore(t)
	tables, err := os.ReadFile(filepath.Join(testbed.Root(), "examples", "recipes", "tables.sql"))
	require.NoError(t, err)
	shop.Exec(t, string(tables))
	s.env = append(s.env, "SHOP_URL="+shop.URL, "ONEROW_CONFIG=examples/recipes/onerow.yaml")
	s.follow("recipes.md")
	for query, want := range map[string]string{
		"SELECT count(*) FROM page_views":                                                 "500",
		"SELECT string_agg(id || op, ' ' ORDER BY id) FROM changes":                       "1u 2d 3c",
		"SELECT string_agg(email, ' ' ORDER BY id) FROM subscribers":                      "ada@example.com bo@example.com cy@example.com",
		"SELECT string_agg(customer_id::text, ' ' ORDER BY id) FROM invoices":             "2 2 2 3",
		"SELECT count(*) || ' ' || count(phone) || count(city) FROM contacts":             "4 22",
		"SELECT string_agg(contact_id || club, ' ' ORDER BY contact_id) FROM memberships": "1chess 2chess 3golf",
		"SELECT string_agg(contact_id::text, ' ' ORDER BY id) FROM notes":                 "2 4",
		"SELECT count(*) FROM readings":                                                   "241",
		"SELECT count(*) FROM orders":                                                     "103",
	} {
		assert.Equal(t, []string{want}, shop.Query(t, query), query)
	}
}

func TestSchedulesPagePrintsWhatItShows(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.run("demo").exits(0)
	s.follow("schedules.md")
}

func TestDebeziumPagePrintsWhatItShows(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.env = append(s.env, "ONEROW_CONFIG="+filepath.Join(testbed.Root(), "examples", "debezium", "onerow.yaml"), "PWD="+s.dir)
	s.run("serve", "--listen", fmt.Sprint("127.0.0.1:", testbed.FreePort(t)))
	s.follow("debezium.md")
}
