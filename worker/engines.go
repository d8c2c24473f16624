package worker

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/postgres"
)

// engineKind is what a config needs to know of an engine.
type engineKind struct {
	// setting is the key that a connection has beside "engine".
	setting string
	// nested means that the setting holds keys of its own.
	nested  bool
	example string
	open    func(ctx context.Context, name string, entry connection, resources engines.Resources) (engines.Engine, error)
}

var engineKinds = map[string]engineKind{
	"iceberg":  {setting: "catalog", nested: true, example: `"catalog:", with the keys of a catalog in .pyiceberg.yaml`, open: openIceberg},
	"postgres": {setting: "url", example: `"url:", such as postgres://user@host/database`, open: openPostgres},
}

func openIceberg(ctx context.Context, name string, entry connection, resources engines.Resources) (engines.Engine, error) {
	return iceberg.Open(ctx, iceberg.Config{Name: name, Catalog: entry.under("catalog")}, resources)
}

func openPostgres(ctx context.Context, _ string, entry connection, resources engines.Resources) (engines.Engine, error) {
	return postgres.Open(ctx, entry.settings["url"], resources)
}
