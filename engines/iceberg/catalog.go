package iceberg

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// catalog is a kind of Iceberg catalog.
type catalog interface {
	list(ctx context.Context) ([]table.Identifier, error)
	// load returns lake.ErrNoTable for a table that does not exist.
	load(ctx context.Context, id table.Identifier) (catalogEntry, error)
	// create makes an empty table unless there is one. A catalog that places tables itself ignores location.
	create(ctx context.Context, id table.Identifier, schema *iceberg.Schema, properties iceberg.Properties, location string) error
	// commit sends the updates once, with no retry. Its errors are those of a lake.Send.
	commit(ctx context.Context, id table.Identifier, required []table.Requirement, updates []table.Update) error
	close() error
}

type catalogEntry struct {
	metadata table.Metadata
	// path is that of the metadata file.
	path string
	// text is that file, if the catalog has read it.
	text  []byte
	store storage.Store
}

// connection implements lake.Catalog.
type connection struct {
	name    string
	catalog catalog
}

func openCatalog(ctx context.Context, config Config) (_ *connection, err error) {
	properties := maps.Clone(config.Catalog)
	if properties["uri"] == "" {
		return nil, engines.Invalid.Errorf("Connection %q has no catalog.uri. Give it one, such as "+
			"sqlite:////srv/lake/catalog.db or https://catalog.example.com.", config.Name)
	}
	kind := cmp.Or(strings.ToLower(properties["type"]), "sql")
	if properties["type"] == "" && strings.HasPrefix(properties["uri"], "http") {
		kind = "rest"
	}
	properties["type"], properties["name"] = kind, cmp.Or(properties["name"], config.Name)

	opened := &connection{name: config.Name}
	switch kind {
	case "sql":
		opened.catalog, err = openSQLCatalog(ctx, config.Name, properties)
	case "rest":
		opened.catalog, err = openServiceCatalog(ctx, config.Name, properties)
	default:
		err = engines.Invalid.Errorf("Connection %q has catalog.type %q, which must be sql or rest.", config.Name, kind)
	}
	return opened, err
}

func (c *connection) Close() error { return c.catalog.close() }

func (c *connection) Tables(ctx context.Context) ([]engines.TableName, error) {
	identifiers, err := c.catalog.list(ctx)
	tables := make([]engines.TableName, len(identifiers))
	for i, id := range identifiers {
		tables[i] = engines.TableName{Connection: c.name, Namespace: slices.Clip(id[:len(id)-1]), Name: id[len(id)-1]}
	}
	return tables, err
}

func identifierOf(name engines.TableName) table.Identifier {
	return slices.Concat(name.Namespace, []string{name.Name})
}

func (c *connection) Load(ctx context.Context, name engines.TableName) (lake.Table, error) {
	return c.load(ctx, name)
}

func (c *connection) load(ctx context.Context, name engines.TableName) (*loadedTable, error) {
	if len(name.Namespace) == 0 {
		return nil, lake.ErrNoTable
	}
	entry, err := c.catalog.load(ctx, identifierOf(name))
	if err != nil {
		return nil, err
	}
	defaults, err := readExactDefaults(ctx, entry)
	if err != nil {
		return nil, err
	}
	return newLoadedTable(c, name, entry, defaults)
}
