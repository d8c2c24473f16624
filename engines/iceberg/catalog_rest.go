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

// namesPerPage is the most that Glue's REST endpoint takes.
const namesPerPage = 100

// restCatalog is a catalog that speaks Iceberg's REST protocol, and writes the metadata itself.
type restCatalog struct {
	connection string
	client     *rest.Catalog
	transport  restTransport
	stores     *storage.Opener
	// settings are the connection's, between the server's defaults and its overrides.
	settings storage.Settings
}

func openRESTCatalog(ctx context.Context, connection string, settings storage.Settings, stores *storage.Opener) (_ *restCatalog, err error) {
	opened := &restCatalog{connection: connection, stores: stores}
	if opened.transport, err = newRESTTransport(connection, settings); err != nil {
		return nil, err
	}
	// A snapshot that the catalog left out would look expired, and a vacuum would take its files.
	const loadingMode = "snapshot-loading-mode"
	settings = settings.With(storage.Settings{loadingMode: string(rest.SnapshotModeAll)})
	options, err := restOptions(ctx, connection, settings, stores)
	if err != nil {
		return nil, err
	}
	var reply gjson.Result
	opened.client, err = rest.NewCatalog(keepingReply(ctx, &reply), settings["name"], settings["uri"],
		append(options, rest.WithCustomTransport(opened.transport))...)
	if err != nil {
		return nil, opened.explain(err)
	}
	opened.settings = settingsIn(reply.Get("defaults")).With(settings).With(settingsIn(reply.Get("overrides")))
	if opened.settings[loadingMode] != string(rest.SnapshotModeAll) {
		return nil, errors.Join(opened.close(), engines.Refused.Errorf("The catalog of connection %q leaves snapshots out of its "+
			"replies, and onerow needs all of them. Have it stop overriding %s.", connection, loadingMode))
	}
	if region := opened.settings["rest.signing-region"]; region != "" {
		opened.settings = storage.Settings{"client.region": region}.With(opened.settings)
	}
	return opened, nil
}

func settingsIn(object gjson.Result) storage.Settings {
	settings := storage.Settings{}
	for key, value := range object.ForEach {
		settings[key.String()] = value.String()
	}
	return settings
}

// explain gives a kind to what the catalog will say again however often it is asked.
func (c *restCatalog) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, icebergcatalog.ErrNoSuchTable), errors.Is(err, icebergcatalog.ErrNoSuchNamespace):
		return lake.ErrNoTable
	case errors.Is(err, table.ErrCommitFailed):
		return fmt.Errorf("%w: %w", lake.ErrConflict, err)
	case errors.Is(err, rest.ErrOAuthError) && strings.Contains(err.Error(), errNoReply.Error()):
		// The library keeps only the text of a failure to reach the source of tokens.
	case errors.Is(err, rest.ErrUnauthorized), errors.Is(err, rest.ErrForbidden), errors.Is(err, rest.ErrOAuthError), errors.Is(err, rest.ErrAuthorizationExpired):
		return engines.Failed.Errorf("The catalog of connection %q denied access (%v). Check its credential or token, "+
			"and the rights that go with it.", c.connection, network.WithoutURL(err))
	case errors.Is(err, rest.ErrBadRequest):
		return engines.Failed.Errorf("The catalog of connection %q rejected the request: %w.", c.connection, err)
	}
	return inCatalog(c.connection, err)
}

func (c *restCatalog) close() error {
	c.transport.CloseIdleConnections()
	return c.client.Close()
}

func (c *restCatalog) list(ctx context.Context) ([]table.Identifier, error) {
	ctx = c.client.SetPageSize(ctx, namesPerPage)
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
		children, err := c.client.ListNamespaces(ctx, namespace)
		if _, unanswered := errors.AsType[*url.Error](err); unanswered || errors.Is(err, rest.ErrServiceUnavailable) {
			return nil, c.explain(err)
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
	// Every catalog vends credentials with the table, and only some have an endpoint for them alone.
	store, err := c.stores.At(loaded.Location(), settings, func(ctx context.Context) (storage.Settings, error) {
		_, settings, err := c.loadWithSettings(ctx, id)
		return settings, err
	})
	return catalogEntry{metadata: loaded.Metadata(), path: loaded.MetadataLocation(), store: store}, err
}

// inPath makes up for iceberg-go, which takes a table's name to be escaped already: it would ask for "aA" in place of "a%41".
func inPath(id table.Identifier) table.Identifier {
	last := len(id) - 1
	return append(id[:last:last], strings.ReplaceAll(id[last], "%", "%25"))
}

// loadWithSettings adds what the catalog sends with the table. Of its credentials, those with
// the longest prefix apply.
func (c *restCatalog) loadWithSettings(ctx context.Context, id table.Identifier) (*table.Table, storage.Settings, error) {
	var reply gjson.Result
	loaded, err := c.client.LoadTable(keepingReply(ctx, &reply), inPath(id))
	if err != nil {
		return nil, nil, c.explain(err)
	}
	var best gjson.Result
	for _, offered := range reply.Get("storage-credentials").Array() {
		prefix := offered.Get("prefix").String()
		applies := strings.HasPrefix(loaded.Location()+"/", prefix) || strings.HasPrefix(loaded.MetadataLocation(), prefix)
		if applies && len(prefix) >= len(best.Get("prefix").String()) {
			best = offered
		}
	}
	return loaded, c.settings.With(settingsIn(reply.Get("config"))).With(settingsIn(best.Get("config"))), nil
}

func (c *restCatalog) create(ctx context.Context, id table.Identifier, schema *iceberg.Schema, properties iceberg.Properties, _ string) error {
	_, err := c.client.CreateTable(ctx, id, schema, icebergcatalog.WithProperties(properties))
	if errors.Is(err, icebergcatalog.ErrTableAlreadyExists) {
		return nil
	}
	return c.explain(err)
}

func (c *restCatalog) commit(ctx context.Context, id table.Identifier, required []table.Requirement, updates []table.Update) error {
	_, _, err := c.client.CommitTable(ctx, inPath(id), required, updates)
	if network.NeverSent(err) {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, c.explain(err))
	}
	return c.explain(err)
}
