// Package iceberg is the engine for Apache Iceberg tables, format versions 1 to 3.
//
// It uses iceberg-go to read catalogs and metadata. It builds snapshots itself and commits them with explicit
// table requirements, because iceberg-go's transactions retry even after another writer has deleted rows.
package iceberg

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/lakeengine"
)

// Capabilities describes what every Iceberg connection supports.
var Capabilities = engines.Capabilities{DataFiles: true, StateName: "snapshot", RetentionDays: int(defaultRetention / engines.Day)}

// Config is an Iceberg connection. Its tagged fields are the connection's keys in a config file.
type Config struct {
	// Name is the connection's name. It is also the catalog's name, unless Catalog sets one.
	Name string `json:"-"`
	// Catalog holds the Iceberg catalog properties, with nested keys joined by dots. It is a map because the set
	// of keys is open: a REST catalog adds its own, and some keys contain an account name.
	Catalog map[string]string `json:"catalog" jsonschema:"The keys of a catalog as in .pyiceberg.yaml, or the name of a catalog in that file."`
	// AllowS3Writes is as in delta.Config, for a Hadoop catalog.
	AllowS3Writes bool `json:"allow_s3_writes,omitempty" jsonschema:"With a hadoop catalog: every other writer on S3 commits with a conditional write."`
	lakeengine.Options
}

// Open connects to the catalog.
func Open(ctx context.Context, config Config, resources engines.Resources) (engines.Engine, error) {
	opened, err := OpenCatalog(ctx, config, resources)
	if err != nil {
		return nil, err
	}
	return lakeengine.New(opened, resources, config.Options), nil
}

// OpenCatalog returns the catalog's tables.
func OpenCatalog(ctx context.Context, config Config, resources engines.Resources) (lake.Catalog, error) {
	opened, err := openCatalog(ctx, config, resources.Memory)
	if err != nil {
		return nil, err
	}
	opened.resources = resources
	return opened, nil
}
