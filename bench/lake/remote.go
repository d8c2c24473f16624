package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/internal/testbed"
)

// link describes the simulated network between the worker and the object store.
type link struct {
	name      string
	delay     time.Duration
	failEvery int64
}

var links = []link{
	{name: "S3 on loopback"},
	{name: "S3, 30 ms away", delay: 30 * time.Millisecond},
	{name: "S3, 30 ms away, 1 request in 20 fails", delay: 30 * time.Millisecond, failEvery: 20},
}

// remoteTable is the table of orders, copied to an object store.
type remoteTable struct {
	store  testbed.SeaweedFS
	folder string
}

// catalog returns the catalog's settings as JSON, with the keys of .pyiceberg.yaml.
func (t remoteTable) catalog(endpoint string) string {
	settings := t.store.Storage()
	maps.Copy(settings, map[string]string{
		"type": "sql", "uri": "sqlite:///" + filepath.Join(t.folder, "catalog.db"), "warehouse": "s3://lake", "s3.endpoint": endpoint,
	})
	encoded, _ := json.Marshal(settings) // Text always encodes.
	return string(encoded)
}

func (b *bench) remote(ctx context.Context, links []link) error {
	folder, err := os.MkdirTemp("", "onerow-s3-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	store, stop, err := testbed.LaunchSeaweedFS(ctx, folder)
	if err != nil {
		return err
	}
	defer stop()
	if _, err := b.script(ctx, "make", orders); err != nil {
		return err
	}
	fmt.Println("\n| link | onerow | its memory | requests | failed | read | of the table |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, each := range links {
		if err := b.measureLink(ctx, remoteTable{store, folder}, each); err != nil {
			return fmt.Errorf("%s: %w", each.name, err)
		}
	}
	return nil
}

func (b *bench) measureLink(ctx context.Context, table remoteTable, l link) (err error) {
	network := &testbed.FlakyProxy{Server: testbed.Forward(table.store.S3), Delay: l.delay, FailEvery: l.failEvery}
	proxy := httptest.NewServer(network)
	defer proxy.Close()
	far := *b
	if far.rig, err = rig.Start(ctx, b.rig.Onerow, fmt.Sprintf("lake: {engine: iceberg, catalog: %s}", table.catalog(proxy.URL))); err != nil {
		return err
	}
	defer far.rig.Close()

	direct := table.catalog(table.store.S3)
	var measured outcome
	var size []byte
	for range b.trials {
		if size, err = b.script(ctx, "upload", orders, direct); err != nil {
			return err
		}
		if err := far.runOnerow(ctx, scenario{table: orders, keys: "order_id"}, &measured); err != nil {
			return err
		}
		if _, err := b.script(ctx, "check", orders, direct); err != nil {
			return err
		}
	}
	var tableBytes float64
	if err := json.Unmarshal(size, &tableBytes); err != nil {
		return err
	}
	trials := int64(b.trials)
	read := network.BytesRead.Load() / trials
	fmt.Printf("| %s | %.2f s | %d MiB | %d | %d | %d MiB | %.1f%% |\n", l.name, measured.ours.seconds(), measured.ours.peakMiB,
		network.Requests.Load()/trials, network.Failures.Load()/trials, read>>20, 100*float64(read)/tableBytes)
	return nil
}
