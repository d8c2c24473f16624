// Command postgres times "onerow dedup" on PostgreSQL beside the usual hand-written DELETE, and
// prints a Markdown table. It starts its own PostgreSQL, Temporal server and worker on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
)

type options struct {
	onerow, memoryLimit, only string
	rows, trials              int
}

// bench is the servers that the scenarios run against.
type bench struct {
	options

	rig  *rig.Rig
	conn *pgx.Conn
}

// scenario is a table and the two ways to deduplicate it.
type scenario struct {
	name string
	// duplicateFraction is the fraction of rows that repeat an earlier one.
	duplicateFraction float64
	// exactCopies repeats every column, and not only the keys.
	exactCopies bool
	// partitions is how many the rows are spread over, if any.
	partitions int
	flags      []string
	window     string
}

func latestBy(key string, duplicateFraction float64) scenario {
	return scenario{
		name:              fmt.Sprintf("`%s`, %g%% duplicates", key, 100*duplicateFraction),
		duplicateFraction: duplicateFraction,
		flags:             []string{"--keys", key, "--latest", "updated_at"},
		window:            "PARTITION BY " + key + " ORDER BY updated_at DESC",
	}
}

func partitioned(s scenario, partitions int) scenario {
	s.name, s.partitions = fmt.Sprintf("%s, %d partitions", s.name, partitions), partitions
	return s
}

var scenarios = []scenario{
	latestBy("order_id", 0),
	latestBy("order_id", 0.001),
	latestBy("order_id", 0.1),
	latestBy("order_uuid", 0.001),
	latestBy("order_uuid", 0.1),
	{
		name: "whole row, 10% duplicates", duplicateFraction: 0.1, exactCopies: true,
		flags: []string{"--keys", "*"}, window: "PARTITION BY order_id, order_uuid, updated_at, amount, note",
	},
	{
		name: "`--prefer`, by `upper(order_uuid)`, 10% duplicates", duplicateFraction: 0.1,
		flags:  []string{"--keys", "upper(order_uuid)", "--prefer", "amount > 500, updated_at desc"},
		window: "PARTITION BY upper(order_uuid) ORDER BY amount > 500 DESC, updated_at DESC",
	},
	latestBy("order_id", 0.5),
	partitioned(latestBy("order_id", 0.1), 120),
	partitioned(latestBy("order_id", 0.1), 5000),
}

func main() {
	var o options
	flag.StringVar(&o.onerow, "onerow", "bin/onerow", "the onerow `program`")
	flag.StringVar(&o.memoryLimit, "memory-limit", "256MB", "the worker's memory `limit`")
	flag.StringVar(&o.only, "only", "", "run only the cases whose name matches this `pattern`")
	flag.IntVar(&o.rows, "rows", 3_000_000, "rows in the table")
	flag.IntVar(&o.trials, "trials", 3, "runs of each kind, of which the median is shown")
	flag.Parse()
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ports, err := testbed.FreePorts(ctx, 1)
	if err != nil {
		return err
	}
	server, err := postgrestest.Launch(ports[0])
	if err != nil {
		return err
	}
	defer server.Close()
	b, url := bench{options: o}, server.URL("postgres")
	if b.conn, err = pgx.Connect(ctx, url); err != nil {
		return err
	}
	if b.rig, err = rig.Start(ctx, o.onerow, fmt.Sprintf("shop: {engine: postgres, url: %q}", url)); err != nil {
		return err
	}
	defer b.rig.Close()
	return b.printTable(ctx)
}

func (b bench) printTable(ctx context.Context) error {
	only, err := regexp.Compile(b.only)
	if err != nil {
		return err
	}
	fmt.Printf("PostgreSQL %s with default settings, %d rows, no index, --memory-limit %s, median of %d.\n\n",
		b.conn.PgConn().ParameterStatus("server_version"), b.rows, b.memoryLimit, b.trials)
	fmt.Println("| key | `DELETE` with `row_number` | `onerow dedup` | times as fast | worker's peak memory | server's peak memory |\n|---|---|---|---|---|---|")
	for _, s := range scenarios {
		if !only.MatchString(s.name) {
			continue
		}
		worker, err := b.rig.Worker(ctx, "--memory-limit", b.memoryLimit)
		if err != nil {
			return err
		}
		stopWatching := watchServerMemory(ctx, b.conn.Config())
		peer, ours, err := b.measure(ctx, s)
		serverPeak, watchErr := stopWatching()
		peak := worker.PeakMiB()
		worker.Stop()
		if err = errors.Join(err, watchErr); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Printf("| %s | %.2f s | %.2f s | %.1f | %d MiB | %d MiB |\n",
			s.name, peer.Seconds(), ours.Seconds(), peer.Seconds()/ours.Seconds(), peak, serverPeak)
	}
	return nil
}

// seedSQL writes the distinct rows in scattered key order, and then versions of random earlier ones.
const seedSQL = `
	DROP TABLE IF EXISTS seed; SELECT setseed(0.5);
	CREATE UNLOGGED TABLE seed AS
	SELECT original * 2654435761 %% 4294967296 AS order_id, md5(original::text)::uuid::text AS order_uuid,
		timestamptz '2026-01-01Z' + version * interval '1 second' AS updated_at,
		(version %% 100000 / 100.0)::numeric(10, 2) AS amount, md5((-version)::text) AS note
	FROM (SELECT i, CASE WHEN i <= %[2]d THEN i ELSE 1 + floor(random() * %[2]d) END::bigint AS original
		FROM generate_series(1, %[1]d) i) picked,
		LATERAL (SELECT CASE WHEN %[3]t THEN original ELSE i END AS version) versioned`

// plainDeleteSQL keeps the removed rows, as onerow does by default.
const plainDeleteSQL = `CREATE TABLE orders_removed AS WITH removed AS (DELETE FROM orders WHERE (%[1]s) IN (
	SELECT %[1]s FROM (SELECT %[1]s, row_number() OVER (%[2]s) AS place FROM orders) ranked WHERE place > 1) RETURNING *) TABLE removed`

func (s scenario) plainDelete() string {
	if s.partitions > 0 {
		return fmt.Sprintf(plainDeleteSQL, "tableoid, ctid", s.window)
	}
	return fmt.Sprintf(plainDeleteSQL, "ctid", s.window)
}

// The loops commit as they go, since one transaction could not lock thousands of tables and their parts.
const (
	dropTablesSQL = `DO $$ DECLARE name text; BEGIN
		FOR name IN SELECT tablename FROM pg_tables WHERE tablename LIKE 'orders%' ORDER BY 1 DESC LOOP
			EXECUTE 'DROP TABLE ' || name; COMMIT;
		END LOOP; END $$`
	addPartitionsSQL = `DO $$ BEGIN FOR i IN 0..%[1]d - 1 LOOP
			EXECUTE format('CREATE TABLE orders_%%s PARTITION OF orders FOR VALUES WITH (MODULUS %[1]d, REMAINDER %%1$s)
				WITH (autovacuum_enabled = off)', i); COMMIT;
		END LOOP; END $$`
)

func (s scenario) createTable() []string {
	if s.partitions == 0 {
		return []string{"CREATE TABLE orders WITH (autovacuum_enabled = off) AS TABLE seed"}
	}
	return []string{"CREATE TABLE orders (LIKE seed) PARTITION BY HASH (updated_at)", fmt.Sprintf(addPartitionsSQL, s.partitions), "INSERT INTO orders TABLE seed"}
}

// measure alternates between onerow and the baseline, so that a change in machine load affects both.
func (b bench) measure(ctx context.Context, s scenario) (peer, ours time.Duration, err error) {
	distinct := b.rows - int(float64(b.rows)*s.duplicateFraction)
	if err := b.exec(ctx, fmt.Sprintf(seedSQL, b.rows, distinct, s.exactCopies)); err != nil {
		return 0, 0, err
	}
	methods := []func() error{
		func() error { return b.exec(ctx, s.plainDelete()) },
		func() error {
			_, _, err := b.rig.Run(ctx, b.onerow, append([]string{"dedup", "shop/public/orders"}, s.flags...)...)
			return err
		},
	}
	times := make([][]time.Duration, len(methods))
	var outcomes []string
	for range b.trials {
		for i, method := range methods {
			took, outcome, err := b.trial(ctx, s, method)
			if err != nil {
				return 0, 0, err
			}
			times[i], outcomes = append(times[i], took), append(outcomes, outcome)
		}
	}
	outcomes = slices.Compact(outcomes)
	if len(outcomes) > 1 {
		return 0, 0, fmt.Errorf("the runs left different rows: %q", outcomes)
	}
	return rig.Median(times[0]), rig.Median(times[1]), nil
}

// trial times one method on a fresh table, and returns a digest of the rows that it left.
func (b bench) trial(ctx context.Context, s scenario, method func() error) (took time.Duration, outcome string, err error) {
	err = b.exec(ctx, slices.Concat([]string{dropTablesSQL}, s.createTable(), []string{"VACUUM ANALYZE orders", "CHECKPOINT"})...)
	if err != nil {
		return 0, "", err
	}
	began := time.Now()
	if err := method(); err != nil {
		return 0, "", err
	}
	took = time.Since(began)
	err = b.conn.QueryRow(ctx, "SELECT count(*) || ' rows, digest ' || sum(hashtextextended(note, order_id)) FROM orders").Scan(&outcome)
	return took, outcome, err
}

func (b bench) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := b.conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
