package connections

import (
	"context"
	"reflect"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/folder"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/internal/config"
)

// kind is an engine, as a config can name it.
type kind struct {
	config.Kind
	capabilities engines.Capabilities

	// At most one of openTables and openTopics is set.
	openTables func(context.Context, config.Connection, engines.Resources) (engines.Engine, error)
	openTopics func(config.Connection) (*kafka.Cluster, error)
	// openUpsert is set if a stream can write to the connection's tables.
	openUpsert func(context.Context, config.Connection, engines.Resources) (*postgres.Engine, error)
}

// kinds has every engine, under the name that "engine:" takes.
var kinds = map[string]kind{
	"delta": {
		Kind:         config.Kind{Settings: reflect.TypeFor[deltaSettings](), Needs: `"root:", the folder or URL that holds the tables`},
		capabilities: delta.Capabilities,
		openTables:   openDelta,
	},
	"iceberg": {
		Kind:         config.Kind{Settings: reflect.TypeFor[icebergSettings](), Needs: `"catalog:", with the keys of a catalog in .pyiceberg.yaml`},
		capabilities: iceberg.Capabilities,
		openTables:   openIceberg,
	},
	"postgres": {
		Kind:         config.Kind{Settings: reflect.TypeFor[postgresSettings](), Needs: `"url:", such as postgres://user@host/database`},
		capabilities: postgres.Capabilities,
		openTables: func(ctx context.Context, entry config.Connection, resources engines.Resources) (engines.Engine, error) {
			return openPostgres(ctx, entry, resources)
		},
		openUpsert: openPostgres,
	},
	"webhook": {
		Kind:         config.Kind{Settings: reflect.TypeFor[webhookSettings](), Needs: `"url:", such as ${SLACK_WEBHOOK_URL}`, Check: checkWebhook},
		capabilities: engines.Capabilities{Webhook: true},
	},
	"kafka": {
		Kind:         config.Kind{Settings: reflect.TypeFor[kafka.Config](), Needs: `"brokers:", such as ["localhost:9092"]`, Check: checkKafka},
		capabilities: kafka.Capabilities,
		openTopics:   openKafka,
	},
}

// Kinds returns the keys that each engine's connections take.
func Kinds() map[string]config.Kind {
	all := map[string]config.Kind{}
	for name, each := range kinds {
		all[name] = each.Kind
	}
	return all
}

// A config is checked against these types, and its JSON Schema is generated from them.
type (
	tableSettings struct {
		ReadOnly bool `json:"read_only,omitempty" jsonschema:"Tables can be listed and scanned, and every run that would change one is refused."`
	}
	deltaSettings struct {
		delta.Config
		tableSettings
	}
	icebergSettings struct {
		iceberg.Config
		tableSettings
	}
	postgresSettings struct {
		URL string `json:"url" jsonschema:"A postgres:// URL. The usual PG* variables fill in what it leaves out."`
		tableSettings
	}
)

func openDelta(ctx context.Context, entry config.Connection, resources engines.Resources) (engines.Engine, error) {
	settings, err := config.Decode[deltaSettings](entry)
	if err != nil {
		return nil, err
	}
	settings.Name = entry.Name
	if entry.AnyFormat {
		return folder.Open(ctx, settings.Config, resources)
	}
	return delta.Open(ctx, settings.Config, resources)
}

func openIceberg(ctx context.Context, entry config.Connection, resources engines.Resources) (engines.Engine, error) {
	settings, err := config.Decode[icebergSettings](entry)
	if err != nil {
		return nil, err
	}
	settings.Name = entry.Name
	return iceberg.Open(ctx, settings.Config, resources)
}

func openPostgres(ctx context.Context, entry config.Connection, resources engines.Resources) (*postgres.Engine, error) {
	settings, err := config.Decode[postgresSettings](entry)
	if err != nil {
		return nil, err
	}
	return postgres.Open(ctx, settings.URL, resources)
}

func openKafka(entry config.Connection) (*kafka.Cluster, error) {
	settings, err := config.Decode[kafka.Config](entry)
	if err != nil {
		return nil, err
	}
	settings.Name = entry.Name
	return kafka.NewCluster(settings)
}

func checkKafka(entry config.Connection) error {
	_, err := openKafka(entry)
	return err
}
