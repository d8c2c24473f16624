package connections

import (
	"context"
	"crypto/rand"
	"os"

	"github.com/gofrs/flock"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/internal/config"
	"github.com/onerow/onerow/internal/home"
)

// DemoConnection is the name of the demo's lakehouse. Once that exists, the name resolves to it under any
// config that does not define the name, so that the commands which the demo suggests work.
const DemoConnection = "demo"

var demoLakehouse = config.InHome(DemoConnection, "demo")

// MakeDemo replaces the demo's lakehouse with one that holds only the sample table, and returns
// a config for it. Another demo waits until release is called.
func MakeDemo(ctx context.Context, dir home.Home, table engines.TableName) (_ config.Config, release func(), err error) {
	lock := flock.New(dir.Path("demo.lock"))
	if err := lock.Lock(); err != nil {
		return config.Config{}, nil, err
	}
	release = func() { _ = lock.Close() }
	if err := writeDemo(ctx, dir, table); err != nil {
		release()
		return config.Config{}, nil, err
	}
	// Each demo gets a unique config, so that it never resumes the run of a demo that was killed.
	return config.Config{Source: "demo " + rand.Text(), Connections: map[string]config.Connection{DemoConnection: demoLakehouse}}, release, nil
}

func writeDemo(ctx context.Context, dir home.Home, table engines.TableName) error {
	if err := os.RemoveAll(dir.Path(demoLakehouse.HomeFolder)); err != nil {
		return err
	}
	lakehouse, err := ensureLakehouse(ctx, dir, demoLakehouse)
	if err != nil {
		return err
	}
	return iceberg.WriteSample(ctx, lakehouse, table)
}

func hasDemo(dir home.Home) bool {
	_, err := os.Stat(dir.Path(demoLakehouse.HomeFolder))
	return err == nil
}

// ensureLakehouse makes the folder and the catalog of a lakehouse in the home, unless they exist.
func ensureLakehouse(ctx context.Context, dir home.Home, entry config.Connection) (lakehouse iceberg.Config, err error) {
	folder := dir.Path(entry.HomeFolder)
	err = dir.WithLock(func() error {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
		lakehouse, err = iceberg.Local(ctx, entry.Name, folder)
		return err
	})
	return lakehouse, err
}

func openLakehouse(ctx context.Context, dir home.Home, entry config.Connection, resources engines.Resources) (engines.Engine, error) {
	lakehouse, err := ensureLakehouse(ctx, dir, entry)
	if err != nil {
		return nil, err
	}
	return iceberg.Open(ctx, lakehouse, resources)
}
