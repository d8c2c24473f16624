package icebergtest

import (
	"bytes"
	"database/sql"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/iceberg-go"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
)

// Load opens a table of a SQLite catalog with iceberg-go, which can write deletes of all three
// kinds, and read them.
func (s *Store) Load(t testing.TB, name engines.TableName) *table.Table {
	t.Helper()
	database, err := sql.Open("sqlite", strings.TrimPrefix(s.options.Catalog["uri"], "sqlite:///")+"?_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, database.Close()) })
	catalog, err := sqlcatalog.NewCatalog(s.options.Catalog["name"], database, sqlcatalog.SQLite, iceberg.Properties{"init_catalog_tables": "false"})
	require.NoError(t, err)
	loaded, err := catalog.LoadTable(t.Context(), identifier(name))
	require.NoError(t, err)
	return loaded
}

// Transact runs change in a transaction and commits it. It retries after a conflict with another writer.
func (s *Store) Transact(t testing.TB, name engines.TableName, change func(*table.Table, *table.Transaction)) {
	t.Helper()
	for {
		loaded := s.Load(t, name)
		transaction := loaded.NewTransaction()
		change(loaded, transaction)
		_, err := transaction.Commit(t.Context())
		if err == nil || s.Load(t, name).MetadataLocation() == loaded.MetadataLocation() {
			require.NoError(t, err)
			return
		}
	}
}

// UpgradeToVersion3 raises a table's format version.
func (s *Store) UpgradeToVersion3(t testing.TB, name engines.TableName) {
	t.Helper()
	s.Transact(t, name, func(loaded *table.Table, transaction *table.Transaction) {
		require.NoError(t, transaction.UpgradeFormatVersion(3))
		if loaded.Properties()[table.WriteDeleteModeKey] == "" {
			require.NoError(t, transaction.SetProperties(iceberg.Properties{table.WriteDeleteModeKey: table.WriteModeMergeOnRead}))
		}
	})
}

// Replace deletes the rows that match, if there is a match, and appends others, in one commit.
// The empty Cell matches all rows.
func (s *Store) Replace(t testing.TB, name engines.TableName, match *enginetest.Cell, rows []enginetest.Row) {
	t.Helper()
	s.replace(t, name, match, func() []enginetest.Row { return rows })
}

func (s *Store) replaceWith(t testing.TB, name engines.TableName, match *enginetest.Cell, rows request) {
	t.Helper()
	rows.Table = identifier(name)
	s.replace(t, name, match, func() []enginetest.Row { return ask[[]enginetest.Row](t, s, rows) })
}

func (s *Store) replace(t testing.TB, name engines.TableName, match *enginetest.Cell, rows func() []enginetest.Row) {
	t.Helper()
	s.Transact(t, name, func(loaded *table.Table, transaction *table.Transaction) {
		added := rows()
		if match != nil && loaded.CurrentSnapshot() != nil {
			require.NoError(t, transaction.Delete(t.Context(), matching(t, loaded, *match), nil))
		}
		if len(added) > 0 {
			stream := ask[[]byte](t, s, request{Do: "as stream", Table: identifier(name), Rows: added})
			batches, err := ipc.NewReader(bytes.NewReader(stream))
			require.NoError(t, err)
			require.NoError(t, transaction.Append(t.Context(), batches, nil))
		}
	})
}

func matching(t testing.TB, loaded *table.Table, match enginetest.Cell) iceberg.BooleanExpression {
	if match.Column == "" {
		return iceberg.AlwaysTrue{}
	}
	if field, _ := loaded.Schema().FindFieldByName(match.Column); field.Type.Equals(iceberg.StringType{}) {
		return iceberg.EqualTo(iceberg.Reference(match.Column), match.Value)
	}
	number, err := strconv.ParseInt(match.Value, 10, 64)
	require.NoError(t, err)
	return iceberg.EqualTo(iceberg.Reference(match.Column), number)
}
