package worker

import (
	"cmp"
	"context"
	"strconv"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/postgres"
)

// engineKind is what a config needs to know of an engine.
type engineKind struct {
	// setting is the key that a connection must have beside "engine".
	setting  string
	optional []string
	// nested means that the setting holds keys of its own.
	nested  bool
	example string
	open    func(ctx context.Context, name string, entry connection, resources engines.Resources) (engines.Engine, error)
	// check takes the place of the fields above, for an engine that reads its own settings.
	check func(name string, entry connection) error
}

var engineKinds = map[string]engineKind{
	"delta":    {setting: "root", optional: []string{"storage", "allow_s3_writes", "read_order"}, example: `"root:", the folder or URL that holds the tables`, open: openDelta},
	"iceberg":  {setting: "catalog", optional: []string{"read_order"}, nested: true, example: `"catalog:", with the keys of a catalog in .pyiceberg.yaml`, open: openIceberg},
	"kafka":    kafkaKind,
	"postgres": {setting: "url", example: `"url:", such as postgres://user@host/database`, open: openPostgres},
}

func openDelta(ctx context.Context, name string, entry connection, resources engines.Resources) (engines.Engine, error) {
	allowed, err := strconv.ParseBool(cmp.Or(entry.settings["allow_s3_writes"], "false"))
	if err != nil {
		return nil, engines.Invalid.Errorf("Connection %s: allow_s3_writes must be true or false.", name)
	}
	return delta.Open(ctx, delta.Config{Name: name, Root: entry.settings["root"], Storage: entry.under("storage"), AllowS3Writes: allowed}, resources)
}

func openIceberg(ctx context.Context, name string, entry connection, resources engines.Resources) (engines.Engine, error) {
	return iceberg.Open(ctx, iceberg.Config{Name: name, Catalog: entry.under("catalog")}, resources)
}

func openPostgres(ctx context.Context, _ string, entry connection, resources engines.Resources) (engines.Engine, error) {
	return postgres.Open(ctx, entry.settings["url"], resources)
}
