package worker

import (
	"context"
	"reflect"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/postgres"
)

// engineKind is what a config needs to know of an engine.
type engineKind struct {
	// settings is a struct whose fields are the keys that a connection takes beside "engine".
	settings reflect.Type
	// needs is how a message asks for the key that is required.
	needs string
	open  func(ctx context.Context, name string, entry connection, resources engines.Resources) (engines.Engine, error)
	// check is for an engine that reads its own settings.
	check func(name string, entry connection) error
}

var engineKinds = map[string]engineKind{
	"delta":    {settings: reflect.TypeFor[deltaSettings](), needs: `"root:", the folder or URL that holds the tables`, open: openDelta},
	"iceberg":  {settings: reflect.TypeFor[icebergSettings](), needs: `"catalog:", with the keys of a catalog in .pyiceberg.yaml`, open: openIceberg},
	"kafka":    kafkaKind,
	"postgres": {settings: reflect.TypeFor[postgresSettings](), needs: `"url:", such as postgres://user@host/database`, open: openPostgres},
}

func openDelta(ctx context.Context, name string, entry connection, resources engines.Resources) (engines.Engine, error) {
	config := delta.Config{Name: name, Root: entry.settings["root"], Storage: entry.under("storage"), AllowS3Writes: entry.isOn("allow_s3_writes")}
	return delta.Open(ctx, config, resources)
}

func openIceberg(ctx context.Context, name string, entry connection, resources engines.Resources) (engines.Engine, error) {
	return iceberg.Open(ctx, iceberg.Config{Name: name, Catalog: entry.under("catalog")}, resources)
}

func openPostgres(ctx context.Context, _ string, entry connection, resources engines.Resources) (engines.Engine, error) {
	return postgres.Open(ctx, entry.settings["url"], resources)
}
