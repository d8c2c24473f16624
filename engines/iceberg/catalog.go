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
	"github.com/onerow/onerow/engines/internal/lake/folders"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/budget"
)

// catalog is the interface to one type of Iceberg catalog: REST, or one that stores pointers.
type catalog interface {
	list(ctx context.Context) ([]table.Identifier, error)
	// load returns lake.ErrNoTable for a table that does not exist.
	load(ctx context.Context, id table.Identifier) (catalogEntry, error)
	// create creates an empty table if it does not exist. A catalog that chooses table locations itself ignores
	// location.
	create(ctx context.Context, id table.Identifier, schema *iceberg.Schema, properties iceberg.Properties, location string) error
	// commit sends the updates once, with no retry. It returns the same errors as a lake.Send.
	commit(ctx context.Context, id table.Identifier, required []table.Requirement, updates []table.Update) error
	close() error
}

type catalogEntry struct {
	metadata table.Metadata
	// path is the location of the table metadata file.
	path string
	// rawJSON is the content of the metadata file, or nil if the catalog did not read it.
	rawJSON []byte
	store   storage.Store
}

// connection implements lake.Catalog.
type connection struct {
	name    string
	catalog catalog
	stores  *storage.Opener
	// root is set if the tables are folders, with no catalog server.
	root *folders.Root
	// resources is set by Open. It limits the memory and scratch space used to read delete files.
	resources engines.Resources
}

func openCatalog(ctx context.Context, config Config, memory *budget.Memory) (_ *connection, err error) {
	settings := storage.Settings{}.With(config.Catalog)
	kind := cmp.Or(strings.ToLower(settings["type"]), "sql")
	if settings["type"] == "" && strings.HasPrefix(settings["uri"], "http") {
		kind = "rest"
	} else if settings["type"] == "" && strings.HasPrefix(settings["uri"], "thrift") {
		kind = "hive"
	}
	if settings["uri"] == "" && (kind == "sql" || kind == "rest") {
		return nil, engines.Invalid.Errorf("Connection %q has no catalog.uri. Give it one, such as "+
			"sqlite:////srv/lake/catalog.db or https://catalog.example.com.", config.Name)
	}
	settings["name"] = cmp.Or(settings["name"], config.Name)

	opened := &connection{name: config.Name, stores: storage.NewOpener(memory)}
	pointerBased := &pointerCatalog{stores: opened.stores, settings: settings}
	opened.catalog = pointerBased
	switch kind {
	case "sql":
		pointerBased.pointerStore, err = openSQLPointerStore(ctx, config.Name, settings)
	case "glue":
		pointerBased.pointerStore, err = openGluePointerStore(ctx, config.Name, settings, opened.stores)
	case "hive":
		pointerBased.pointerStore, err = openHivePointerStore(config.Name, settings)
	case "hadoop":
		if settings["warehouse"] == "" {
			return nil, engines.Invalid.Errorf("Connection %q has no catalog.warehouse, the folder or URL that holds its tables.", config.Name)
		}
		opened.root, err = folders.Open(settings["warehouse"], opened.stores, settings, config.AllowS3Writes)
		pointerBased.hadoop = &hadoopPointerStore{opened.root}
		pointerBased.pointerStore = pointerBased.hadoop
	case "rest":
		opened.catalog, err = openRESTCatalog(ctx, config.Name, settings, opened.stores)
	default:
		err = engines.Invalid.Errorf("Connection %q has catalog.type %q, which must be sql, rest, glue, hive or hadoop.", config.Name, kind)
	}
	return opened, err
}

func (c *connection) Close() error { return errors.Join(c.catalog.close(), c.stores.Close()) }

// wrapCatalogError adds the connection's name to an unclassified error.
func wrapCatalogError(connection string, err error) error {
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
	if len(name.Namespace) == 0 && c.root == nil {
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
	loaded, err := newLoadedTable(c, name, entry, defaults)
	if err == nil && c.root != nil {
		for _, guards := range []*[]engines.Warning{&loaded.info.Guards, &loaded.info.OptimizeGuards, &loaded.info.VacuumGuards} {
			*guards = append(*guards, c.root.Guards...)
		}
	}
	return loaded, err
}
