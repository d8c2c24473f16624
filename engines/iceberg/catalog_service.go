package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/iceberg-go"
	icebergcatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

// serviceCatalog is a catalog that iceberg-go talks to over the network.
type serviceCatalog struct {
	connection string
	client     icebergcatalog.Catalog
}

func openServiceCatalog(ctx context.Context, connection string, properties map[string]string) (_ *serviceCatalog, err error) {
	opened := &serviceCatalog{connection: connection}
	// The client keeps this context to renew its token with.
	opened.client, err = icebergcatalog.Load(context.WithoutCancel(ctx), properties["name"], properties)
	return opened, opened.explain(err)
}

// explain gives a kind to what the catalog will say again however often it is asked.
func (c *serviceCatalog) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, icebergcatalog.ErrNoSuchTable), errors.Is(err, icebergcatalog.ErrNoSuchNamespace):
		return lake.ErrNoTable
	case errors.Is(err, table.ErrCommitFailed):
		return fmt.Errorf("%w: %w", lake.ErrConflict, err)
	case errors.Is(err, rest.ErrUnauthorized), errors.Is(err, rest.ErrForbidden), errors.Is(err, rest.ErrOAuthError):
		return engines.Failed.Errorf("The catalog of connection %q denied access (%v). Check its credential or token, "+
			"and the rights that go with it.", c.connection, err)
	case errors.Is(err, rest.ErrBadRequest):
		return engines.Failed.Errorf("The catalog of connection %q rejected the request: %v.", c.connection, err)
	}
	return fmt.Errorf("the catalog of connection %q: %w", c.connection, err)
}

func (c *serviceCatalog) close() error {
	if closer, closes := c.client.(io.Closer); closes {
		return closer.Close()
	}
	return nil
}

func (c *serviceCatalog) list(ctx context.Context) ([]table.Identifier, error) {
	namespaces, err := c.client.ListNamespaces(ctx, nil)
	if err != nil {
		return nil, c.explain(err)
	}
	var tables []table.Identifier
	for next := 0; next < len(namespaces); next++ {
		namespace := namespaces[next]
		for id, err := range c.client.ListTables(ctx, namespace) {
			if errors.Is(err, icebergcatalog.ErrNoSuchNamespace) || errors.Is(err, rest.ErrForbidden) {
				break
			} else if err != nil {
				return nil, c.explain(err)
			}
			tables = append(tables, id)
		}
		// A catalog with one level of namespaces may answer with an error, or with all of them again.
		children, _ := c.client.ListNamespaces(ctx, namespace)
		namespaces = append(namespaces, slices.DeleteFunc(children, func(child table.Identifier) bool {
			return len(child) <= len(namespace) || !slices.Equal(child[:len(namespace)], namespace)
		})...)
	}
	return tables, ctx.Err()
}

func (c *serviceCatalog) load(ctx context.Context, id table.Identifier) (catalogEntry, error) {
	loaded, err := c.client.LoadTable(ctx, id)
	if err != nil {
		return catalogEntry{}, c.explain(err)
	}
	// The table's own client has any credentials that the catalog gave out with it.
	store, err := storeAt(loaded.Location(), func(string) (icebergio.IO, error) { return loaded.FS(context.WithoutCancel(ctx)) })
	return catalogEntry{metadata: loaded.Metadata(), path: loaded.MetadataLocation(), store: store}, err
}

func (c *serviceCatalog) create(ctx context.Context, id table.Identifier, schema *iceberg.Schema, properties iceberg.Properties, _ string) error {
	_, err := c.client.CreateTable(ctx, id, schema, icebergcatalog.WithProperties(properties))
	if errors.Is(err, icebergcatalog.ErrTableAlreadyExists) {
		return nil
	}
	return c.explain(err)
}

func (c *serviceCatalog) commit(ctx context.Context, id table.Identifier, required []table.Requirement, updates []table.Update) error {
	_, _, err := c.client.CommitTable(ctx, id, required, updates)
	return c.explain(err)
}
