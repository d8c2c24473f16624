package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/internal/testbed"
)

//go:embed peers.py
var peersScript string

func (b *bench) dataFolder(s scenario) string {
	return filepath.Join(b.folder, "bench", s.table.name, "data")
}

// lastBatch is the file of the updates that were appended last.
func (b *bench) lastBatch(s scenario) string {
	return filepath.Join(b.dataFolder(s), fmt.Sprintf("onerow-appended-%d.parquet", s.appends()))
}

// query runs one of the jobs in peers.py.
func (b *bench) query(ctx context.Context, s scenario, name string, into *cost) (rows int64, err error) {
	python, err := testbed.FindTool("peers", "python")
	if err != nil {
		return 0, err
	}
	output, _, err := b.rig.Run(ctx, python, "-c", peersScript, b.dataFolder(s), name, s.keys, b.lastBatch(s))
	if err != nil {
		return 0, err
	}
	var result rig.PeerResult
	err = json.Unmarshal(output, &result)
	into.add(result.Took(), result.PeakMiB)
	return result.Rows, err
}

func (b *bench) runDuckDB(ctx context.Context, s scenario, measured *outcome) error {
	var removed int64
	var err error
	switch {
	case s.updates > 0:
		_, err = b.query(ctx, s, "positions", &measured.peer)
		return err
	case s.keys == "*":
		removed, err = b.query(ctx, s, "distinct", &measured.peer)
		removed = int64(s.table.Rows) - removed
	case s.prefer:
		removed, err = b.query(ctx, s, "prefer", &measured.peer)
	case s.copyOnWrite:
		removed, err = b.query(ctx, s, "rewrite", &measured.peer)
		removed = int64(s.table.Rows) - removed
	default:
		if _, err = b.query(ctx, s, "floor", &measured.floor); err == nil {
			removed, err = b.query(ctx, s, "positions", &measured.peer)
		}
	}
	if err == nil && removed != measured.removed {
		err = fmt.Errorf("onerow removed %d rows, and DuckDB %d", measured.removed, removed)
	}
	return err
}

// runSlowPeers runs each once, and returns a line of a Markdown table for each.
func (b *bench) runSlowPeers(ctx context.Context, s scenario, measured outcome) (lines []string, _ error) {
	files, err := filepath.Glob(filepath.Join(b.dataFolder(s), "part-*.parquet"))
	if err != nil {
		return nil, err
	}
	add := func(peer string, seconds float64) {
		lines = append(lines, fmt.Sprintf("| %s | %s | %.2f s | %.1f |", s.name, peer, seconds, seconds/measured.ours.seconds()))
	}
	job, batch := "dedup", ""
	if s.updates > 0 {
		job, batch = "merge", b.lastBatch(s)
		for _, peer := range [][2]string{{"merge", "DuckDB `MERGE`, in its own format"}, {"delta-rs", "delta-rs `MERGE`"}} {
			var merge cost
			if _, err := b.query(ctx, s, peer[0], &merge); err != nil {
				return nil, err
			}
			add(peer[1], merge.seconds())
		}
	}
	spark, err := b.rig.Spark(ctx, job, s.keys, batch, files)
	if err == nil && spark.Rows < measured.removed {
		err = fmt.Errorf("onerow removed %d rows, and Spark %d", measured.removed, spark.Rows)
	}
	add("Spark `MERGE`", spark.Seconds)
	return lines, err
}
