// Package iceberg is the engine for Apache Iceberg tables, format versions 1 to 3.
//
// iceberg-go reads catalogs and metadata for it. Snapshots are put together here, and committed
// with explicit requirements, because the library's transactions retry over other writers' deletes.
package iceberg

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake/lakeengine"
)

// Capabilities are those of every Iceberg connection.
var Capabilities = engines.Capabilities{DataFiles: true, StateName: "snapshot", RetentionDays: int(defaultRetention / engines.Day)}

// Config is an Iceberg connection. Its tagged fields are the connection's keys in a config file.
type Config struct {
	// Name is the connection's name, and the catalog's unless Catalog gives one.
	Name string `json:"-"`
	// Catalog holds Iceberg's catalog properties, nested ones joined by dots. They stay a map because the
	// set is open: a REST catalog adds its own, and some have an account's name in the key.
	Catalog map[string]string `json:"catalog" jsonschema:"The keys of a catalog as in .pyiceberg.yaml, or the name of a catalog in that file."`
	lakeengine.Options
}

// Open connects to the catalog.
func Open(ctx context.Context, config Config, resources engines.Resources) (engines.Engine, error) {
	opened, err := openCatalog(ctx, config, resources.Memory)
	if err != nil {
		return nil, err
	}
	opened.resources = resources
	return lakeengine.New(opened, resources, config.Options), nil
}
