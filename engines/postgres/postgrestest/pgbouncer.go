package postgrestest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/testbed"
)

// Each transaction may get a different server connection, with its session state reset.
const pgBouncerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
server_round_robin = 1
server_reset_query_always = 1
`

// ThroughPgBouncer returns the store as it is reached through a PgBouncer in transaction mode.
func (s *Store) ThroughPgBouncer(t testing.TB) *Store {
	t.Helper()
	dir, cleaner, err := temporaryFolder()
	require.NoError(t, err)
	t.Cleanup(cleaner.stop)
	port := testbed.FreePort(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", Superuser, s.Server.Password), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil, pgBouncerConfig, s.Server.Port, port), 0o644))

	// Debian installs it outside an ordinary user's PATH.
	program := "/usr/sbin/pgbouncer"
	if _, err := os.Stat(program); err != nil {
		program = testbed.Tool(t, "postgres", "pgbouncer")
	}
	pooler, err := supervise(dir, "TERM", program, "config")
	require.NoError(t, err)
	t.Cleanup(pooler.stop)
	pooled := *s
	pooled.URL = loginURL(Superuser, s.Server.Password, port, s.Database)
	require.NoError(t, pooler.awaitLogin(pooled.URL))
	return &pooled
}
