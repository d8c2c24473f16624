package iceberg

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/iceberg/internal/metastore"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// hivePointerStore is a Hive Metastore. Each of its databases is a single-level namespace.
type hivePointerStore struct {
	connection string
	client     *metastore.Client
}

func openHivePointerStore(connection string, settings storage.Settings) (*hivePointerStore, error) {
	if strings.EqualFold(settings["hive.kerberos-authentication"], "true") {
		return nil, engines.Invalid.Errorf("Connection %q asks for Kerberos, which onerow does not speak. Use the metastore's Iceberg REST endpoint.", connection)
	}
	user, _, _ := strings.Cut(settings["ugi"], ":")
	client, err := metastore.New(settings["uri"], user)
	if err != nil {
		return nil, engines.Invalid.Errorf("Connection %q: catalog.uri %w.", connection, err)
	}
	return &hivePointerStore{connection: connection, client: client}, nil
}

func (h *hivePointerStore) close() error { return nil }

func (h *hivePointerStore) list(ctx context.Context) (tables []table.Identifier, _ error) {
	err := h.client.EachTable(ctx, func(stored metastore.Table) {
		if isIceberg(stored.Parameters()) {
			tables = append(tables, table.Identifier{stored.Database(), stored.Name()})
		}
	})
	return tables, wrapCatalogError(h.connection, err)
}

func (h *hivePointerStore) find(ctx context.Context, id table.Identifier) (metadataPointer, error) {
	if len(id) != 2 {
		return metadataPointer{}, lake.ErrNoTable
	}
	stored, err := h.client.GetTable(ctx, id[0], id[1])
	switch {
	case errors.Is(err, metastore.ErrNoTable):
		return metadataPointer{}, lake.ErrNoTable
	case err != nil:
		return metadataPointer{}, wrapCatalogError(h.connection, err)
	case !isIceberg(stored.Parameters()):
		return metadataPointer{}, engines.Invalid.Errorf("%s/%s/%s is in the metastore, but is not an Iceberg table. Name a Delta Lake table "+
			"through a connection whose root holds its folder.", h.connection, id[0], id[1])
	}
	return metadataPointer{path: stored.Parameters()[metadataParameter], swap: func(ctx context.Context, from, to catalogEntry) error {
		return h.swap(ctx, stored, from, to)
	}}, nil
}

func (h *hivePointerStore) insert(ctx context.Context, id table.Identifier, first catalogEntry) error {
	if len(id) != 2 {
		return engines.Invalid.Errorf("A Hive Metastore has one level of namespaces, so a table is %s/DATABASE/TABLE.", h.connection)
	}
	created := h.client.NewExternalTable(id[0], id[1], first.metadata.Location())
	created.SetColumns(hiveColumns(first.metadata))
	created.SetParameters(map[string]string{tableTypeParameter: "ICEBERG", metadataParameter: first.path, "uuid": first.metadata.TableUUID().String()})
	return wrapCatalogError(h.connection, h.client.CreateIfAbsent(ctx, created))
}

func (h *hivePointerStore) swap(ctx context.Context, stored metastore.Table, from, to catalogEntry) error {
	err := h.client.Swap(ctx, metastore.Swap{
		Database: stored.Database(), Table: stored.Name(), Key: metadataParameter, Expected: from.path,
		SkipLock: strings.EqualFold(from.metadata.Properties()["engine.hive.lock-enabled"], "false"),
		Change: func(current metastore.Table) {
			current.SetParameters(hiveParameters(from, to))
			if from.metadata.CurrentSchema().ID != to.metadata.CurrentSchema().ID {
				current.SetColumns(hiveColumns(to.metadata))
			}
		},
	})
	switch {
	case errors.Is(err, metastore.ErrChanged):
		_ = to.store.Remove(ctx, to.path) // Nothing references the file, so it is harmless if this fails.
		return lake.ErrConflict
	case errors.Is(err, metastore.ErrNotSent):
		return fmt.Errorf("%w: %w", lake.ErrNotSent, wrapCatalogError(h.connection, err))
	}
	return wrapCatalogError(h.connection, err)
}

// hiveParameters returns the pointer, and what Java Iceberg repeats beside it for Hive's planner and for people. An empty
// value removes its key.
func hiveParameters(from, to catalogEntry) map[string]string {
	parameters := map[string]string{
		metadataParameter: to.path, previousMetadataParameter: from.path,
		"snapshot-count": strconv.Itoa(len(to.metadata.Snapshots())), "current-snapshot-summary": "",
	}
	if current := to.metadata.CurrentSnapshot(); current != nil {
		totals := orZero(current.Summary).Properties
		parameters["current-snapshot-id"], parameters["current-snapshot-timestamp-ms"] = formatID(current.SnapshotID), formatID(current.TimestampMs)
		parameters["numFiles"], parameters["numRows"], parameters["totalSize"] = totals["total-data-files"], totals["total-records"], totals["total-files-size"]
	}
	return parameters
}

func hiveColumns(metadata table.Metadata) (columns []metastore.Column) {
	for _, field := range metadata.CurrentSchema().Fields() {
		columns = append(columns, metastore.Column{Name: field.Name, Type: hiveType(field.Type)})
	}
	return columns
}
