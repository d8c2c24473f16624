package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// connection implements lake.Catalog.
type connection struct {
	name    string
	catalog catalog.Catalog
	closer  io.Closer
	// isSQL catalogs list all levels of namespaces at once, and need a place named for a new table.
	isSQL bool
	// inProcess catalogs cannot commit after they have returned.
	inProcess bool
	warehouse string
}

func openCatalog(ctx context.Context, config Config) (*connection, error) {
	useOwnLocalFiles()
	properties := maps.Clone(config.Catalog)
	uri := properties["uri"]
	if uri == "" {
		return nil, engines.Invalid.Errorf("Connection %q has no catalog.uri. Give it one, such as "+
			"sqlite:////srv/lake/catalog.db or https://catalog.example.com.", config.Name)
	}
	kind := strings.ToLower(properties["type"])
	if kind == "" {
		if kind = "sql"; strings.HasPrefix(uri, "http") {
			kind = "rest"
		}
	}
	opened := &connection{name: config.Name, warehouse: properties["warehouse"]}
	catalogName := cmp.Or(properties["name"], config.Name)
	var err error
	switch properties["type"] = kind; kind {
	case "sql":
		err = opened.openSQL(ctx, catalogName, properties)
	case "rest":
		// The catalog keeps this context to renew its token with.
		if opened.catalog, err = catalog.Load(context.WithoutCancel(ctx), catalogName, properties); err == nil {
			opened.closer, _ = opened.catalog.(io.Closer)
		}
	default:
		err = engines.Invalid.Errorf("Connection %q has catalog.type %q, which must be sql or rest.", config.Name, kind)
	}
	if err != nil {
		return nil, opened.explain(err)
	}
	return opened, nil
}

// explain gives a kind to what a catalog will say again however often it is asked.
func (c *connection) explain(err error) error {
	switch {
	case err == nil || engines.KindOf(err) != "":
		return err
	case errors.Is(err, rest.ErrUnauthorized), errors.Is(err, rest.ErrForbidden), errors.Is(err, rest.ErrOAuthError):
		return engines.Failed.Errorf("The catalog of connection %q denied access (%v). Check its credential or token, "+
			"and the rights that go with it.", c.name, err)
	case errors.Is(err, rest.ErrBadRequest):
		return engines.Failed.Errorf("The catalog of connection %q rejected the request: %v.", c.name, err)
	}
	return fmt.Errorf("the catalog of connection %q: %w", c.name, err)
}

func (c *connection) Close() error {
	if c.closer == nil {
		return nil
	}
	return c.closer.Close()
}

func (c *connection) Tables(ctx context.Context) ([]engines.TableName, error) {
	namespaces, err := c.catalog.ListNamespaces(ctx, nil)
	var tables []engines.TableName
	for next := 0; err == nil && next < len(namespaces); next++ {
		namespace := namespaces[next]
		var inside []engines.TableName
		inside, err = c.tablesIn(ctx, namespace)
		tables = append(tables, inside...)
		if err == nil && !c.isSQL {
			// A catalog with one level of namespaces may answer with an error, or with all of them again.
			children, _ := c.catalog.ListNamespaces(ctx, namespace)
			namespaces = append(namespaces, slices.DeleteFunc(children, func(child table.Identifier) bool {
				return len(child) <= len(namespace) || !slices.Equal(child[:len(namespace)], namespace)
			})...)
		}
	}
	return tables, c.explain(err)
}

func (c *connection) tablesIn(ctx context.Context, namespace table.Identifier) ([]engines.TableName, error) {
	var tables []engines.TableName
	for identifier, err := range c.catalog.ListTables(ctx, namespace) {
		if errors.Is(err, catalog.ErrNoSuchNamespace) || errors.Is(err, rest.ErrForbidden) {
			break
		} else if err != nil {
			return nil, err
		}
		tables = append(tables, engines.TableName{Connection: c.name, Namespace: namespace, Name: identifier[len(identifier)-1]})
	}
	return tables, nil
}

func identifierOf(name engines.TableName) table.Identifier {
	return slices.Concat(name.Namespace, []string{name.Name})
}

func (c *connection) Load(ctx context.Context, name engines.TableName) (lake.Table, error) {
	return c.load(ctx, name, nil)
}

// load keeps what an earlier load of the same table has read, if there is one.
func (c *connection) load(ctx context.Context, name engines.TableName, earlier *loadedTable) (*loadedTable, error) {
	if len(name.Namespace) == 0 {
		return nil, lake.ErrNoTable
	}
	loaded, err := c.catalog.LoadTable(ctx, identifierOf(name))
	if errors.Is(err, catalog.ErrNoSuchTable) || errors.Is(err, catalog.ErrNoSuchNamespace) {
		return nil, lake.ErrNoTable
	} else if err != nil {
		return nil, c.explain(err)
	}
	return newLoadedTable(ctx, c, name, loaded, earlier)
}

// commit sends updates once, with no retry, and sorts the error as lake.Send asks.
func (c *connection) commit(ctx context.Context, name engines.TableName, required []table.Requirement, updates []table.Update) error {
	_, _, err := c.catalog.CommitTable(ctx, identifierOf(name), required, updates)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, table.ErrCommitFailed), c.inProcess && c.failsNow(ctx, name, required):
		return fmt.Errorf("%w: %w", lake.ErrConflict, err)
	case c.inProcess:
		return fmt.Errorf("%w: %w", lake.ErrNotSent, c.explain(err))
	}
	return c.explain(err)
}

// failsNow finds a conflict in the SQL catalog, whose error for one is like any other.
func (c *connection) failsNow(ctx context.Context, name engines.TableName, required []table.Requirement) bool {
	now, err := c.catalog.LoadTable(ctx, identifierOf(name))
	return err == nil && slices.ContainsFunc(required, func(each table.Requirement) bool { return each.Validate(now.Metadata()) != nil })
}
