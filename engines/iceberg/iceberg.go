// Package iceberg is the engine for Apache Iceberg tables, format versions 1 to 3.
//
// iceberg-go reads catalogs and metadata for it. Snapshots are put together here, and committed
// with explicit requirements, because the library's transactions retry over other writers' deletes.
package iceberg

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// Config is an Iceberg connection.
type Config struct {
	// Name is the connection's name, and the catalog's unless Catalog gives one.
	Name string
	// Catalog holds the keys that a catalog has in .pyiceberg.yaml, nested ones joined by dots.
	Catalog map[string]string
}

// Open connects to the catalog. The engine is also an engines.Splitter.
func Open(ctx context.Context, config Config, resources engines.Resources) (engines.Engine, error) {
	opened, err := openCatalog(ctx, config, resources.Memory)
	if err != nil {
		return nil, err
	}
	opened.resources = resources
	return lake.New(opened, resources), nil
}
