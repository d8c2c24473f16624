package upsert_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/stream"
	"github.com/onerow/onerow/internal/stream/upsert"
)

type rig struct {
	*postgrestest.Store

	t      *testing.T
	action streams.Action
	table  string
	job    *stream.Job
	said   []string
	// reasons are those of the invalid events.
	reasons []string
}

func newRig(t *testing.T, definition string) *rig {
	t.Parallel()
	r := &rig{Store: postgrestest.NewStore(t), t: t, table: "events", action: streams.Action{Keys: engines.Names{"id"}, Time: "at", TTL: "5s"}}
	r.Exec(t, definition)
	return r
}

func (r *rig) Write(_ context.Context, invalid []*stream.Event) error {
	for _, event := range invalid {
		r.reasons = append(r.reasons, event.Location()+": "+event.Reason)
	}
	return nil
}

func (r *rig) open() (*upsert.Sink, error) {
	resources := engines.Resources{Memory: budget.NewMemory(1 << 20)}
	var err error
	r.job, err = stream.NewJob(r.action, resources, streams.Watcher{Meter: &streams.Meter{}, Say: func(s string) { r.said = append(r.said, s) }})
	require.NoError(r.t, err)
	engine, err := postgres.Open(r.t.Context(), r.URL, resources)
	require.NoError(r.t, err)
	sink, err := upsert.Open(r.t.Context(), engine, engines.TableName{Connection: "shop", Namespace: []string{"public"}, Name: r.table}, r.job)
	if err == nil {
		r.t.Cleanup(func() { require.NoError(r.t, sink.Close()) })
	}
	return sink, err
}

func (r *rig) sink() *upsert.Sink {
	sink, err := r.open()
	require.NoError(r.t, err)
	return sink
}

func (r *rig) run(sink *upsert.Sink, dead stream.Sink, lines ...string) error {
	return r.job.RunLines(r.t.Context(), strings.NewReader(strings.Join(lines, "\n")+"\n"), stream.Outputs{Passed: sink, Dead: dead})
}

func TestEventsAreUpsertedOnTheirKeyAndAReplayChangesNothing(t *testing.T) {
	r := newRig(t, `CREATE TABLE events (n serial, id bigint PRIMARY KEY, at timestamptz, "Action" text DEFAULT 'none', tags jsonb)`)
	events := []string{
		`{"id":9007199254740993,"at":0,"action":"click","tags":{"a":[1]}}`, `{"id":9007199254740993,"at":1,"action":"copy"}`,
		`{"id":9007199254740992,"at":2500.5,"unknown":1}`, `{"id":3,"at":"1970-01-01 02:41:40+02","action":"first","tags":[]}`,
		`{"id":3,"at":2510,"Action":"'); DROP TABLE events; --","action":"other"}`,
	}
	const query = `SELECT concat_ws('|', id, extract(epoch FROM at)::float8, "Action", tags) FROM events ORDER BY id`
	for range 2 {
		require.NoError(t, r.run(r.sink(), nil, events...))
		require.Equal(t, []string{`3|2510|'); DROP TABLE events; --|[]`, `9007199254740992|2500.5|none`, `9007199254740993|0|click|{"a": [1]}`}, r.Query(t, query))
		require.Equal(t, []string{"3"}, r.Query(t, "SELECT max(n) FROM events"), "a column without a field keeps its value")
	}
	require.Contains(t, r.said[0], "Some fields have no column")
}

func TestNestedKeyAndWholeEventHaveColumns(t *testing.T) {
	r := newRig(t, `CREATE TABLE "Odd "" 100%s;" (user_id text, "100%d" int, event jsonb, UNIQUE ("100%d", user_id))`)
	r.table, r.action.Keys = `Odd " 100%s;`, engines.Names{"user.id", "100%d"}
	require.NoError(t, r.run(r.sink(), nil, `{"user":{"id":"\u00e9"},"100%d":1,"at":0}`))
	require.Equal(t, []string{`é|1|0`}, r.Query(t, `SELECT concat_ws('|', user_id, "100%d", event->'at') FROM "Odd "" 100%s;"`))
	require.Empty(t, r.said)
}

func TestEventThatTheTableRefusesIsInvalidAndDropsNoOther(t *testing.T) {
	r := newRig(t, `CREATE TABLE events (id int PRIMARY KEY, amount int CHECK (amount > 0), note text)`)
	events := []string{
		`{"id":1,"at":0,"amount":1}`, `{"id":2,"at":0,"amount":"secret"}`, `{"id":2,"at":0,"amount":-1,"note":"secret"}`,
		`{"id":2,"at":0,"amount":2}`, `{"id":3,"at":0,"note":"secret\u0000"}`, `{"id":"1","at":0,"amount":5}`,
	}
	const query = "SELECT id || '|' || amount FROM events ORDER BY id"
	err := r.run(r.sink(), nil, events...)
	require.ErrorContains(t, err, "line 2: it was refused by shop/public/events")
	require.Equal(t, []string{"1|1"}, r.Query(t, query))

	require.NoError(t, r.run(r.sink(), r, events...))
	require.Equal(t, []string{"1|5", "2|2"}, r.Query(t, query))
	require.Len(t, r.reasons, 3)
	require.Regexp(t, "^line 3: .*events_amount_check", r.reasons[1])
	require.NotContains(t, strings.Join(r.reasons, "")+err.Error(), "secret")
}

func TestLostConnectionIsMadeAgain(t *testing.T) {
	r := newRig(t, `CREATE TABLE events (id int PRIMARY KEY, at int)`)
	sink := r.sink()
	r.Exec(t, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'onerow'`)
	require.NoError(t, r.run(sink, nil, `{"id":1,"at":0}`))
	require.Equal(t, []string{"1"}, r.Query(t, "SELECT id FROM events"))
	require.Contains(t, r.said[0], "Trying again")
}

func TestTableThatCannotTakeTheEventsIsRefusedAtTheStart(t *testing.T) {
	r := newRig(t, `CREATE TABLE events (id int, kind text)`)
	refused := func(kind engines.ErrorKind, message string) {
		_, err := r.open()
		require.ErrorContains(t, err, message)
		require.Equal(t, kind, engines.KindOf(err))
	}
	refused(engines.Refused, `CREATE UNIQUE INDEX ON "public"."events" ("id");`)
	r.action.Keys = engines.Names{"event_id"}
	refused(engines.Invalid, `no column of its own for the key "event_id"`)
	r.table = "event"
	refused(engines.Invalid, "no such table")
	r.action.MissingKey = streams.MissingKeyPass
	refused(engines.Invalid, "--missing-key pass")
}
