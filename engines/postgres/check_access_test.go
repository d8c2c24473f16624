package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/testbed"
)

const crmSchema = `CREATE SCHEMA crm; CREATE TABLE crm.people (id int, email text); INSERT INTO crm.people VALUES (1, 'a'), (2, 'a');`

func (db database) checkAccess(ctx context.Context, table string) (passed []string, failed map[string]string) {
	db.t.Helper()
	return enginetest.CheckAccess(ctx, db.t, db.Engine(db.t), &engines.TableName{Connection: "db", Namespace: []string{"crm"}, Name: table})
}

func TestCheckAccessNamesEachMissingRightUntilARunWorks(t *testing.T) {
	db := newDatabase(t, crmSchema)
	user, role := db.as("")
	for _, step := range []struct{ check, advice, grant string }{
		{"read", "USAGE ON SCHEMA", "USAGE ON SCHEMA crm"},
		{"read", "SELECT ON crm.people", "SELECT ON crm.people"},
		{"delete", "DELETE ON crm.people", "DELETE ON crm.people"},
		{"delete", "UPDATE ON crm.people", "UPDATE (id) ON crm.people"},
		{"create", "CREATE ON SCHEMA", "CREATE ON SCHEMA crm"},
	} {
		_, failed := user.checkAccess(t.Context(), "people")
		require.Contains(t, failed[step.check], step.advice)
		db.exec("GRANT " + step.grant + " TO " + role)
	}
	passed, failed := user.checkAccess(t.Context(), "people")
	require.Equal(t, []string{"connect", "read", "delete", "create"}, passed)
	require.Empty(t, failed)
	_, err := enginetest.Deduplicate(t.Context(), user.Engine(t), engines.Action{Table: "db/crm/people", Keys: []string{"email"}, Backup: true})
	require.NoError(t, err)
}

func TestCheckAccessOnAReadOnlyConnectionAsksOnlyForReading(t *testing.T) {
	user, _ := newDatabase(t, crmSchema).as(`GRANT USAGE ON SCHEMA crm TO ROLE; GRANT SELECT ON crm.people TO ROLE;
		ALTER USER ROLE SET default_transaction_read_only = on`)
	passed, failed := user.checkAccess(engines.WithReadOnly(t.Context()), "people")
	require.Equal(t, []string{"connect", "read"}, passed)
	require.Empty(t, failed)
	_, failed = enginetest.CheckAccess(t.Context(), t, user.Engine(t), nil)
	require.Contains(t, failed["write"], "read_only")
}

func TestCheckAccessFindsWhatGuardsWouldRefuse(t *testing.T) {
	db := newDatabase(t, crmSchema+`CREATE PUBLICATION feed FOR TABLE crm.people; ALTER TABLE crm.people ENABLE ROW LEVEL SECURITY`)
	user, _ := db.as("GRANT ALL ON SCHEMA crm TO ROLE; GRANT ALL ON crm.people TO ROLE")
	_, failed := user.checkAccess(t.Context(), "people")
	require.Contains(t, failed["read"], "BYPASSRLS")
	require.Contains(t, failed["delete"], "REPLICA IDENTITY FULL")
	_, failed = user.checkAccess(t.Context(), "peple")
	require.Contains(t, failed["table"], "db/crm/people")
}

func TestCheckAccessExplainsAConnectionThatFails(t *testing.T) {
	db := newDatabase(t, "")
	url := db.URL
	db.URL = strings.Replace(url, db.Database, "nowhere", 1)
	_, failed := db.checkAccess(t.Context(), "people")
	require.Contains(t, failed["connect"], `"nowhere" does not exist`)

	db.URL = strings.Replace(url, fmt.Sprint(":", db.Server.Port), fmt.Sprint(":", testbed.FreePort(t)), 1)
	_, failed = db.checkAccess(t.Context(), "people")
	require.Contains(t, failed["connect"], "Check that the server is up")
}
