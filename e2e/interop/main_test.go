// Package interop tests onerow beside the Java engines that read and maintain users' tables: Spark
// with Iceberg and Delta Lake, Trino, and Java Iceberg 1.8 with its REST catalog.
//
// Each engine is one JVM, started by the first test that needs it. All share one folder of tables
// and one catalog in PostgreSQL.
package interop

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/app"
	"github.com/onerow/onerow/internal/budget"
	"github.com/onerow/onerow/internal/cli"
)

const (
	// catalogName is the Iceberg catalog's name in its database and in every engine.
	catalogName = "lake"
	// namespace holds all Iceberg tables.
	namespace = "db"
)

// home holds the tables and the engines' logs.
var home string

// actAsOnerow makes the test binary the onerow command, for the tests that kill it.
const actAsOnerow = "ONEROW_TEST_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(actAsOnerow) != "" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], app.Backend{}))
	}
	var err error
	if home, err = os.MkdirTemp("", "onerow-interop-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	defer stopJVMs()
	m.Run()
}

func warehouse() string { return filepath.Join(home, "iceberg") }

func deltaRoot() string { return filepath.Join(home, "delta") }

// database returns the server that holds the Iceberg catalog.
var database = postgrestest.Shared

func jdbcURI(t *testing.T) string {
	server := database(t)
	return fmt.Sprintf("jdbc:postgresql://127.0.0.1:%d/postgres?user=%s&password=%s", server.Port, postgrestest.Superuser, server.Password)
}

func newTableName() string { return "t_" + strings.ToLower(rand.Text()[:8]) }

func resources(t *testing.T) engines.Resources {
	return engines.Resources{Memory: budget.NewMemory(256 << 20), ScratchDir: t.TempDir(), StateDir: t.TempDir()}
}

func closeAfter(t *testing.T, engine engines.Engine, err error) engines.Engine {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func openSQLCatalog(t *testing.T) engines.Engine {
	t.Helper()
	config := iceberg.Config{Name: catalogName, Catalog: map[string]string{"uri": database(t).URL("postgres")}}
	engine, err := iceberg.Open(t.Context(), config, resources(t))
	return closeAfter(t, engine, err)
}

func openRESTCatalog(t *testing.T) engines.Engine {
	t.Helper()
	config := iceberg.Config{Name: catalogName, Catalog: map[string]string{"uri": oldIceberg.url(t)}}
	engine, err := iceberg.Open(t.Context(), config, resources(t))
	return closeAfter(t, engine, err)
}

func openDelta(t *testing.T) engines.Engine {
	t.Helper()
	engine, err := delta.Open(t.Context(), delta.Config{Name: "delta", Root: deltaRoot()}, resources(t))
	return closeAfter(t, engine, err)
}
