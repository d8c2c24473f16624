// Package folder is the engine for a folder whose tables are named without a config, and may be of either format.
package folder

import (
	"context"
	"errors"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/lakeengine"
)

// Open returns an engine for the Delta Lake tables under config.Root, and for the Iceberg tables there that have no catalog.
func Open(ctx context.Context, config delta.Config, resources engines.Resources) (engines.Engine, error) {
	deltaTables, err := delta.OpenCatalog(config, resources)
	if err != nil {
		return nil, err
	}
	icebergTables, err := iceberg.OpenCatalog(ctx, iceberg.Config{
		Name: config.Name, AllowS3Writes: config.AllowS3Writes, Catalog: map[string]string{"type": "hadoop", "warehouse": config.Root},
	}, resources)
	if err != nil {
		return nil, errors.Join(err, deltaTables.Close())
	}
	return lakeengine.New(catalog{deltaTables, icebergTables}, resources, config.Options), nil
}

// catalog takes a folder that has both formats' metadata for a Delta table, from which tools derive the other.
type catalog struct{ delta, iceberg lake.Catalog }

func (c catalog) Tables(ctx context.Context) ([]engines.TableName, error) {
	tables, err := c.delta.Tables(ctx)
	if err != nil {
		return nil, err
	}
	isDelta := map[string]bool{}
	for _, name := range tables {
		isDelta[name.Path()] = true
	}
	others, err := c.iceberg.Tables(ctx)
	return append(tables, slices.DeleteFunc(others, func(name engines.TableName) bool { return isDelta[name.Path()] })...), err
}

func (c catalog) Load(ctx context.Context, name engines.TableName) (lake.Table, error) {
	if table, err := c.delta.Load(ctx, name); !errors.Is(err, lake.ErrNoTable) {
		return table, err
	}
	return c.iceberg.Load(ctx, name)
}

func (c catalog) Close() error { return errors.Join(c.delta.Close(), c.iceberg.Close()) }
