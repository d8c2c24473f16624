// Package delta is the engine for Delta Lake tables that are folders under one root.
package delta

import (
	"context"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/internal/deltalog"
	"github.com/onerow/onerow/engines/internal/lake/lakeengine"
)

// Capabilities describes what every Delta Lake connection supports.
var Capabilities = engines.Capabilities{DataFiles: true, StateName: "version", RetentionDays: int(deltalog.DefaultFileRetention / engines.Day)}

// Config is a Delta Lake connection. Its tagged fields are the connection's keys in a config file.
type Config struct {
	// Name is the connection's name.
	Name string `json:"-"`
	Root string `json:"root" jsonschema:"The folder, or the s3://, abfss:// or gs:// URL, that holds the tables."`
	// Storage is optional. Without it, the cloud's own environment variables and profiles apply.
	Storage map[string]string `json:"storage,omitempty" jsonschema:"The object store's keys, such as s3.endpoint."`
	// AllowS3Writes is the user's promise that every other writer commits with If-None-Match. One that
	// does not can overwrite our commit, and we would never know.
	AllowS3Writes bool `json:"allow_s3_writes,omitempty" jsonschema:"Every other writer on S3 commits with a conditional write."`
	lakeengine.Options
}

// Open returns an engine for the tables under config.Root.
func Open(_ context.Context, config Config, resources engines.Resources) (engines.Engine, error) {
	opened, err := OpenCatalog(config, resources)
	if err != nil {
		return nil, err
	}
	return lakeengine.New(opened, resources, config.Options), nil
}
