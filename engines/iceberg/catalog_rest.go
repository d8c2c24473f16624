package iceberg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	icebergcatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/network"
	"github.com/onerow/onerow/engines/internal/storage"
)

// listPageSize is the largest page size that Glue's REST endpoint accepts.
const listPageSize = 100

// restCatalog is a catalog that speaks Iceberg's REST protocol, and writes the metadata itself.
type restCatalog struct {
	connection string
	client     *rest.Catalog
	transport  restTransport
	stores     *storage.Opener
	// settings are the server's defaults, then the connection's settings, then the server's overrides. Later ones
	// win.
	settings storage.Settings
}

func openRESTCatalog(ctx context.Context, connection string, settings storage.Settings, stores *storage.Opener) (_ *restCatalog, err error) {
	opened := &restCatalog{connection: connection, stores: stores}
	if opened.transport, err = newRESTTransport(connection, settings); err != nil {
		return nil, err
	}
	// A snapshot that the catalog omitted would look expired, and vacuum would delete its files.
	const loadingMode = "snapshot-loading-mode"
	settings = settings.With(storage.Settings{loadingMode: string(rest.SnapshotModeAll)})
	options, err := restOptions(ctx, connection, settings, stores)
	if err != nil {
		return nil, err
	}
	var reply gjson.Result
	opened.client, err = rest.NewCatalog(captureResponse(ctx, &reply), settings["name"], settings["uri"],
		append(options, rest.WithCustomTransport(opened.transport))...)
	if err != nil {
		return nil, opened.classifyError(err)
	}
	opened.settings = parseSettings(reply.Get("defaults")).With(settings).With(parseSettings(reply.Get("overrides")))
	if opened.settings[loadingMode] != string(rest.SnapshotModeAll) {
		return nil, errors.Join(opened.close(), engines.Refused.Errorf("The catalog of connection %q leaves snapshots out of its "+
			"replies, and onerow needs all of them. Have it stop overriding %s.", connection, loadingMode))
	}
	if region := opened.settings["rest.signing-region"]; region != "" {
		opened.settings = storage.Settings{"client.region": region}.With(opened.settings)
	}
	return opened, nil
}

func parseSettings(object gjson.Result) storage.Settings {
	settings := storage.Settings{}
	for key, value := range object.ForEach {
		settings[key.String()] = value.String()
	}
	return settings
}

// classifyError assigns an error kind to the failures that a retry cannot fix.
func (c *restCatalog) classifyError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, icebergcatalog.ErrNoSuchTable), errors.Is(err, icebergcatalog.ErrNoSuchNamespace):
		return lake.ErrNoTable
	case errors.Is(err, table.ErrCommitFailed):
		return fmt.Errorf("%w: %w", lake.ErrConflict, err)
	case errors.Is(err, rest.ErrOAuthError) && strings.Contains(err.Error(), errNoReply.Error()):
		// The token endpoint was unreachable. iceberg-go keeps only the text of that error.
	case errors.Is(err, rest.ErrUnauthorized), errors.Is(err, rest.ErrForbidden), errors.Is(err, rest.ErrOAuthError), errors.Is(err, rest.ErrAuthorizationExpired):
		return engines.Failed.Errorf("The catalog of connection %q denied access (%v). Check its credential or token, "+
			"and the rights that go with it.", c.connection, network.WithoutURL(err))
	case errors.Is(err, rest.ErrBadRequest):
		return engines.Failed.Errorf("The catalog of connection %q rejected the request: %w.", c.connection, err)
	}
	return wrapCatalogError(c.connection, err)
}

func (c *restCatalog) close() error {
	c.transport.CloseIdleConnections()
	return c.client.Close()
}

func (c *restCatalog) list(ctx context.Context) ([]table.Identifier, error) {
	ctx = c.client.SetPageSize(ctx, listPageSize)
	namespaces, err := c.client.ListNamespaces(ctx, nil)
	if err != nil {
		return nil, c.classifyError(err)
	}
	var tables []table.Identifier
	for next := 0; next < len(namespaces); next++ {
		namespace := namespaces[next]
		for id, err := range c.client.ListTables(ctx, namespace) {
			if errors.Is(err, icebergcatalog.ErrNoSuchNamespace) || errors.Is(err, rest.ErrForbidden) {
				break
			} else if err != nil {
				return nil, c.classifyError(err)
			}
			tables = append(tables, id)
		}
		// A catalog without nested namespaces may return an error, or the top-level namespaces again.
		children, err := c.client.ListNamespaces(ctx, namespace)
		if _, unanswered := errors.AsType[*url.Error](err); unanswered || errors.Is(err, rest.ErrServiceUnavailable) {
			return nil, c.classifyError(err)
		}
		namespaces = append(namespaces, slices.DeleteFunc(children, func(child table.Identifier) bool {
			return len(child) <= len(namespace) || !slices.Equal(child[:len(namespace)], namespace)
		})...)
	}
	return tables, ctx.Err()
}

func (c *restCatalog) load(ctx context.Context, id table.Identifier) (catalogEntry, error) {
	loaded, settings, err := c.loadWithSettings(ctx, id)
	if err != nil {
		return catalogEntry{}, err
	}
	// Refresh vended credentials by loading the table again, because only some catalogs have a credentials
	// endpoint.
	store, err := c.stores.At(loaded.Location(), settings, func(ctx context.Context) (storage.Settings, error) {
		_, settings, err := c.loadWithSettings(ctx, id)
		return settings, err
	})
	return catalogEntry{metadata: loaded.Metadata(), path: loaded.MetadataLocation(), store: store}, err
}

// escapeTableName works around iceberg-go, which assumes that a table name is already URL-escaped: it would
// request "aA" instead of "a%41".
func escapeTableName(id table.Identifier) table.Identifier {
	last := len(id) - 1
	return append(id[:last:last], strings.ReplaceAll(id[last], "%", "%25"))
}

// loadWithSettings loads a table and the storage settings that the catalog returns with it. If several storage
// credentials match the table, the one with the longest prefix applies.
func (c *restCatalog) loadWithSettings(ctx context.Context, id table.Identifier) (*table.Table, storage.Settings, error) {
	var reply gjson.Result
	loaded, err := c.client.LoadTable(captureResponse(ctx, &reply), escapeTableName(id))
	if err != nil {
		return nil, nil, c.classifyError(err)
	}
	var best gjson.Result
	for _, offered := range reply.Get("storage-credentials").Array() {
		prefix := offered.Get("prefix").String()
		applies := strings.HasPrefix(loaded.Location()+"/", prefix) || strings.HasPrefix(loaded.MetadataLocation(), prefix)
		if applies && len(prefix) >= len(best.Get("prefix").String()) {
			best = offered
		}
	}
	return loaded, c.settings.With(parseSettings(reply.Get("config"))).With(parseSettings(best.Get("config"))), nil
}

func (c *restCatalog) create(ctx context.Context, id table.Identifier, schema *iceberg.Schema, properties iceberg.Properties, _ string) error {
	_, err := c.client.CreateTable(ctx, id, schema, icebergcatalog.WithProperties(properties))
	if errors.Is(err, icebergcatalog.ErrTableAlreadyExists) {
		return nil
	}
	return c.classifyError(err)
}

func (c *restCatalog) commit(ctx context.Context, id table.Identifier, required []table.Requirement, updates []table.Update) error {
	_, _, err := c.client.CommitTable(ctx, escapeTableName(id), required, updates)
	if network.NeverSent(err) {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, c.classifyError(err))
	}
	return c.classifyError(err)
}
