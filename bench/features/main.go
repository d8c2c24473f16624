// Command features times each feature through each interface, on a tiny and a large TPC-H lineitem that Spark wrote, and
// prints a Markdown table.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/internal/testbed"
)

//go:embed lineitem.py
var script string

const (
	table = "lake/lineitem"
	byKey = `"keys": ["l_orderkey", "l_linenumber"]`
	token = "only-for-a-benchmark"
)

// feature is a command, and the console's request for the same, if it has one. They run in order on one table, and $RUN is
// the id of the run before.
type feature struct{ name, command, path, request string }

var features = []feature{
	{"describe", "describe " + table, "health", `["` + table + `"]`},
	{"scan", "scan " + table + " --keys l_orderkey,l_linenumber", "scan", action(byKey)},
	{"scan with samples", "scan " + table + " --keys l_orderkey,l_linenumber --samples 3", "scan", action(byKey + `, "samples": 3`)},
	{"scan with a report", "scan " + table + " --keys l_orderkey,l_linenumber --report report.csv", "report", action(byKey)},
	{"scan of whole rows", "scan " + table + " --keys *", "scan", action(`"keys": ["*"]`)},
	{"profile", "profile " + table, "profile", `{"table": "` + table + `"}`},
	{"doctor", "doctor " + table, "", ""},
	{"dedup", "dedup " + table + " --keys l_orderkey,l_linenumber", "deduplicate", `{"action": ` + action(byKey) + `}`},
	{"undo", "undo $RUN", "undo", `{"run_id": "$RUN"}`},
	{"dedup with a backup", "dedup " + table + " --keys l_orderkey,l_linenumber --backup", "deduplicate", `{"action": ` + action(byKey+`, "backup": true`) + `}`},
	{"optimize", "optimize " + table, "optimize", `{"table": "` + table + `"}`},
	{"z-order", "optimize " + table + " --zorder l_partkey,l_suppkey", "optimize", action(`"zorder": ["l_partkey", "l_suppkey"]`)},
	{"vacuum's preview", "vacuum " + table + " --dry-run", "vacuum/preview", `{"table": "` + table + `"}`},
}

func action(fields string) string { return `{"table": "` + table + `", ` + fields + `}` }

type bench struct {
	rig             *rig.Rig
	folder, console string
}

func main() {
	b := &bench{}
	onerow := flag.String("onerow", "bin/onerow", "the onerow `program`")
	flag.StringVar(&b.folder, "data", filepath.Join(os.TempDir(), "onerow-bench-tpch"), "the `folder` that keeps the tables")
	flag.Parse()
	if err := b.run(*onerow); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(onerow string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if b.rig, err = rig.Start(ctx, onerow, fmt.Sprintf("lake: {engine: delta, root: %q}", filepath.Join(b.folder, "lake"))); err != nil {
		return err
	}
	defer b.rig.Close()
	cells := make([]string, len(features))
	for _, scale := range []string{"0.001", "1"} {
		for _, through := range []string{"command", "cluster", "console"} {
			if err := b.restore(ctx, scale); err != nil {
				return err
			}
			if err := b.measure(ctx, through, cells); err != nil {
				return fmt.Errorf("scale %s, %s: %w", scale, through, err)
			}
		}
	}
	fmt.Println("| feature | tiny: command | cluster | console | large: command | cluster | console |\n|---|--:|--:|--:|--:|--:|--:|")
	for i, each := range features {
		fmt.Printf("| %s |%s\n", each.name, cells[i])
	}
	return nil
}

// restore puts a copy of the table as Spark wrote it in the lake.
func (b *bench) restore(ctx context.Context, scale string) error {
	made, lake := filepath.Join(b.folder, scale), filepath.Join(b.folder, "lake")
	if _, err := os.Stat(filepath.Join(made, "lineitem", "_delta_log", "00000000000000000001.json")); err != nil {
		generator, err := testbed.FindTool("tpch", "tpchgen-cli")
		if err = cmp.Or(err, os.RemoveAll(made)); err == nil {
			_, _, err = b.rig.Run(ctx, generator, "parquet", "-s", scale, "--tables=lineitem", "--output-dir", made)
		}
		if err == nil {
			_, err = b.rig.RunSpark(ctx, script, filepath.Join(made, "lineitem.parquet"), filepath.Join(made, "lineitem"))
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(os.RemoveAll(lake), os.RemoveAll(filepath.Join(b.rig.Home, "state")), os.CopyFS(filepath.Join(lake, "lineitem"), os.DirFS(filepath.Join(made, "lineitem"))))
}

// measure adds a cell to each feature's row.
func (b *bench) measure(ctx context.Context, through string, cells []string) error {
	ports, err := testbed.FreePorts(ctx, 1)
	if err != nil {
		return err
	}
	b.console = fmt.Sprint("127.0.0.1:", ports[0])
	server, err := b.rig.Serve(ctx, "env", "ONEROW_CONSOLE_TOKEN="+token, b.rig.Onerow, "serve", "--listen", b.console)
	if err != nil {
		return err
	}
	defer server.Stop()
	var dedupID string
	for i, each := range features {
		var runID string
		began := time.Now()
		switch {
		case through != "console":
			runID, err = b.command(ctx, through == "cluster", strings.ReplaceAll(each.command, "$RUN", dedupID))
		case each.path != "":
			runID, err = b.request(ctx, each.path, strings.ReplaceAll(each.request, "$RUN", dedupID))
		default:
			cells[i] += " |"
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", each.name, err)
		}
		cells[i], dedupID = cells[i]+fmt.Sprintf(" %.2f s |", time.Since(began).Seconds()), runID
	}
	return nil
}
