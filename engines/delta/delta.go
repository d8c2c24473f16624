// Package delta is the engine for Delta Lake tables that are folders under one root.
package delta

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// Config is a Delta Lake connection.
type Config struct {
	// Name is the connection's name.
	Name string
	// Root is a folder, or a URL that starts with s3://, abfss:// or gs://.
	Root string
	// Storage holds an object store's settings, such as s3.endpoint. Without any, the cloud's own
	// environment variables and profiles apply.
	Storage map[string]string
	// AllowS3Writes states that every other writer of these tables commits with If-None-Match.
	// One that does not can overwrite our commit, and we would never know.
	AllowS3Writes bool
}

// Open opens the root. The engine is also an engines.Splitter.
func Open(_ context.Context, config Config, resources engines.Resources) (engines.Engine, error) {
	opened, err := openRoot(config, resources.Memory)
	if err != nil {
		return nil, err
	}
	return lake.New(&catalog{root: opened, connection: config.Name}, resources), nil
}
