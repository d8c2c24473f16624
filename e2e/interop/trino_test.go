package interop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/testbed"
)

// trinoServer reaches Iceberg tables through the REST catalog.
var trinoServer = &jvm{
	name: "trino",
	arguments: func(t *testing.T, folder, port string) []string {
		distribution := testbed.Installed(t, "trino/opt/trino-server")
		for _, name := range []string{"plugin", "etc/catalog"} {
			require.NoError(t, os.MkdirAll(filepath.Join(folder, name), 0o755))
		}
		// Trino loads every plugin that it finds.
		for _, name := range []string{"plugin/iceberg", "plugin/delta-lake"} {
			require.NoError(t, os.Symlink(filepath.Join(distribution, name), filepath.Join(folder, name)))
		}
		for name, settings := range map[string][]string{
			"config": {
				"node.environment=test", "node.bind-ip=127.0.0.1", "node.internal-address=127.0.0.1",
				"http-server.http.port=" + port, "discovery.uri=http://127.0.0.1:" + port, "http-server.log.enabled=false",
				"task.concurrency=1", "task.max-writer-count=1", "query.max-hash-partition-count=1", "query.min-hash-partition-count=1",
				"enable-dynamic-filtering=false", "query.max-history=1", "query.max-stage-count=500",
			},
			"catalog/" + catalogName: {
				"connector.name=iceberg", "iceberg.catalog.type=rest", "iceberg.rest-catalog.uri=" + oldIceberg.url(t),
				"iceberg.expire_snapshots.min-retention=0s", "iceberg.remove_orphan_files.min-retention=0s",
				"iceberg.extended-statistics.collect-on-write=false",
			},
			"catalog/delta": {
				"connector.name=delta_lake", "hive.metastore=file", "hive.metastore.catalog.dir=file://" + folder + "/metastore",
				"delta.register-table-procedure.enabled=true",
			},
		} {
			require.NoError(t, os.WriteFile(filepath.Join(folder, "etc", name+".properties"), []byte(strings.Join(settings, "\n")), 0o644))
		}
		return []string{
			"-Djdk.attach.allowAttachSelf=true", "-Djol.skipHotspotSAAttach=true", "-Dconfig=etc/config.properties",
			"-cp", filepath.Join(distribution, "lib", "*"), "io.trino.server.TrinoServer",
		}
	},
	prepare: func(ctx context.Context, url string) error {
		if info, err := call[struct{ Starting bool }](ctx, http.MethodGet, url+"/v1/info", "", http.Header{}); err != nil || info.Starting {
			return errors.Join(errors.New("still starting"), err)
		}
		// The server takes queries a moment before it has found itself as a worker for each catalog.
		for _, schema := range []string{"delta." + namespace, catalogName + ".ready"} {
			for _, statement := range []string{"CREATE SCHEMA IF NOT EXISTS %s", "CREATE TABLE IF NOT EXISTS %s.ready AS SELECT 1 AS n", "SELECT n FROM %s.ready"} {
				if _, err := askTrino(ctx, url, fmt.Sprintf(statement, schema)); err != nil {
					return err
				}
			}
		}
		return nil
	},
}

// trinoPage is one reply of Trino's client protocol.
type trinoPage struct {
	NextURI string
	Data    [][]json.RawMessage
	Error   *struct{ FailureInfo json.RawMessage }
}

// askTrino returns each value as its JSON.
func askTrino(ctx context.Context, url, statement string) ([]row, error) {
	header := http.Header{"X-Trino-User": {"test"}, "X-Trino-Time-Zone": {"UTC"}, "X-Trino-Client-Capabilities": {"PARAMETRIC_DATETIME"}}
	var rows []row
	page, err := call[trinoPage](ctx, http.MethodPost, url+"/v1/statement", statement, header)
	for ; err == nil; page, err = call[trinoPage](ctx, http.MethodGet, page.NextURI, "", header) {
		if page.Error != nil {
			return nil, errors.New(string(page.Error.FailureInfo[:min(len(page.Error.FailureInfo), 4000)]))
		}
		for _, values := range page.Data {
			texts := make(row, len(values))
			for i, value := range values {
				texts[i] = string(value)
			}
			rows = append(rows, texts)
		}
		if page.NextURI == "" {
			break
		}
	}
	return rows, err
}

var trino = &sqlEngine{run: func(t *testing.T, statement string) ([]row, error) {
	return askTrino(t.Context(), trinoServer.url(t), statement)
}}
