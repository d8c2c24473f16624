package worker

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/iceberg"
)

// DemoConnection is the demo's lakehouse. Once that exists, it answers to this name under any
// config that has no other use for it, so that the commands which the demo suggests work.
const DemoConnection = "demo"

var demoLakehouse = connection{engine: "iceberg", lakehouse: "demo"}

// MakeDemo replaces the demo's lakehouse with one that holds only the sample table, and returns
// a config for it. Another demo waits until release is called.
func (h Home) MakeDemo(ctx context.Context, table engines.TableName) (config Config, release func(), err error) {
	lock := flock.New(filepath.Join(h.dir, "demo.lock"))
	if err := lock.Lock(); err != nil {
		return Config{}, nil, err
	}
	var lakehouse iceberg.Config
	if err = os.RemoveAll(filepath.Join(h.dir, demoLakehouse.lakehouse)); err == nil {
		lakehouse, err = h.lakehouse(ctx, DemoConnection, demoLakehouse.lakehouse)
	}
	if err == nil {
		err = iceberg.WriteSample(ctx, lakehouse, table)
	}
	if err != nil {
		_ = lock.Close()
		return Config{}, nil, err
	}
	// A config of its own each time, so that no demo takes up the run of one that was killed.
	config = Config{source: "demo " + rand.Text(), connections: map[string]connection{DemoConnection: demoLakehouse}}
	return config, func() { _ = lock.Close() }, nil
}

func (h Home) hasDemo() bool {
	_, err := os.Stat(filepath.Join(h.dir, demoLakehouse.lakehouse))
	return err == nil
}

func (h Home) lakehouse(ctx context.Context, name, folder string) (config iceberg.Config, err error) {
	dir := filepath.Join(h.dir, folder)
	err = h.exclusively(func() (err error) {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			config, err = iceberg.Local(ctx, name, dir)
		}
		return err
	})
	return config, err
}

func (h Home) openLakehouse(ctx context.Context, name, folder string, resources engines.Resources) (engines.Engine, error) {
	config, err := h.lakehouse(ctx, name, folder)
	if err != nil {
		return nil, err
	}
	return iceberg.Open(ctx, config, resources)
}
