package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/budget"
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
	stores  *storage.Opener
	// resources is set by Open. Reading deletes draws on it.
	resources engines.Resources
}

func openCatalog(ctx context.Context, config Config, memory *budget.Memory) (_ *connection, err error) {
	settings := storage.Settings{}.With(config.Catalog)
	kind := cmp.Or(strings.ToLower(settings["type"]), "sql")
	if settings["type"] == "" && strings.HasPrefix(settings["uri"], "http") {
		kind = "rest"
	}
	if settings["uri"] == "" && (kind == "sql" || kind == "rest") {
		return nil, engines.Invalid.Errorf("Connection %q has no catalog.uri. Give it one, such as "+
			"sqlite:////srv/lake/catalog.db or https://catalog.example.com.", config.Name)
	}
	settings["name"] = cmp.Or(settings["name"], config.Name)

	opened := &connection{name: config.Name, stores: storage.NewOpener(memory)}
	pointing := &pointerCatalog{stores: opened.stores, settings: settings}
	opened.catalog = pointing
	switch kind {
	case "sql":
		pointing.register, err = openSQLRegister(ctx, config.Name, settings)
	case "glue":
		pointing.register, err = openGlueRegister(ctx, config.Name, settings, opened.stores)
	case "rest":
		opened.catalog, err = openRESTCatalog(ctx, config.Name, settings, opened.stores)
	default:
		err = engines.Invalid.Errorf("Connection %q has catalog.type %q, which must be sql, rest or glue.", config.Name, kind)
	}
	return opened, err
}

func (c *connection) Close() error { return errors.Join(c.catalog.close(), c.stores.Close()) }

// inCatalog says where an error without a kind came from.
func inCatalog(connection string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the catalog of connection %q: %w", connection, err)
}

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
