// Package postgrestest runs private PostgreSQL servers on loopback for tests and benchmarks.
package postgrestest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/testbed"
)

// Superuser is the role that a Server's URL logs in as.
const Superuser = "onerow"

// Server is a PostgreSQL cluster in a temporary folder. It ends with the program that started
// it, however that ends.
type Server struct {
	Port int
	// Password is the superuser's.
	Password string

	bin, dir string
	settings []string
	cleaner  *process
	postgres *process
}

var shared struct {
	sync.Mutex
	server *Server
}

// Shared returns the server that all tests of this binary use. They must not crash it.
func Shared(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = launchForTests(t, "")
	}
	return shared.server
}

// NewServer starts a server for this test alone. Settings are written name=value.
func NewServer(t testing.TB, settings ...string) *Server {
	t.Helper()
	return NewServerOfVersion(t, "", settings...)
}

// Versions are the oldest PostgreSQL that onerow supports, the system's own, and the newest.
var Versions = []string{"14", "", "18"}

// NewServerOfVersion is NewServer for one of Versions.
func NewServerOfVersion(t testing.TB, version string, settings ...string) *Server {
	t.Helper()
	server := launchForTests(t, version, settings...)
	t.Cleanup(server.Close)
	return server
}

func launchForTests(t testing.TB, version string, settings ...string) *Server {
	t.Helper()
	// Turning fsync off is safe for crash tests: only the server dies, and the kernel keeps what it wrote.
	quick := []string{"fsync=off", "autovacuum=off", "shared_buffers=32MB"}
	server, err := launch(version, testbed.FreePort(t), append(quick, settings...)...)
	testbed.Require(t, err)
	return server
}

// findBin returns the folder of the version that "make tools" installed. With no version, it
// prefers the one that ONEROW_POSTGRES_BIN names, and then Debian's newest.
func findBin(version string) (string, error) {
	environment := "postgres-" + version
	if version == "" {
		if bin := os.Getenv("ONEROW_POSTGRES_BIN"); bin != "" {
			return bin, nil
		}
		if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
			return filepath.Dir(found[len(found)-1]), nil
		}
		environment = "postgres"
	}
	initdb, err := testbed.FindTool(environment, "initdb")
	if err == nil && version != "" && !strings.Contains(initdb, environment) {
		err = fmt.Errorf("PostgreSQL %s %w", version, testbed.ErrNotInstalled)
	}
	if err != nil {
		return "", err
	}
	initdb, err = filepath.EvalSymlinks(initdb)
	return filepath.Dir(initdb), err
}

// Launch makes a cluster and starts it. The caller closes it.
func Launch(port int, settings ...string) (*Server, error) { return launch("", port, settings...) }

func launch(version string, port int, settings ...string) (*Server, error) {
	bin, err := findBin(version)
	if err != nil {
		return nil, err
	}
	dir, cleaner, err := temporaryFolder()
	if err != nil {
		return nil, err
	}
	server := &Server{Port: port, Password: rand.Text(), bin: bin, dir: dir, settings: settings, cleaner: cleaner}
	if err = server.initialize(); err == nil {
		err = server.start()
	}
	if err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

func (s *Server) initialize() error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.Password), 0o644); err != nil {
		return err
	}
	initdb, err := unprivileged(s.dir, filepath.Join(s.bin, "initdb"), "--pgdata=data", "--no-sync", "--encoding=UTF8",
		"--locale="+utf8Locale(), "--auth=password", "--username="+Superuser, "--pwfile="+passwordFile)
	if err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

func (s *Server) start() (err error) {
	command := []string{filepath.Join(s.bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port), "-k", ""}
	for _, setting := range s.settings {
		command = append(command, "-c", setting)
	}
	if s.postgres, err = supervise(s.dir, "QUIT", command...); err != nil {
		return err
	}
	return s.postgres.awaitLogin(s.URL("postgres"))
}

// awaitLogin waits until the server accepts a connection.
func (p *process) awaitLogin(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, url)
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-ctx.Done():
		case <-p.ended:
		}
		log, readErr := os.ReadFile(p.log)
		return errors.Join(fmt.Errorf("the server did not start: %w\n%s", err, log), readErr)
	}
}

// URL logs in to a database as the superuser.
func (s *Server) URL(database string) string {
	return loginURL(Superuser, s.Password, s.Port, database)
}

func loginURL(role, password string, port int, database string) string {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, password, address, database)
}

// DataFile returns the absolute path of a file in the data directory, such as one from pg_relation_filepath.
func (s *Server) DataFile(path string) string { return filepath.Join(s.dir, "data", path) }

// Crash ends the server at once, with no checkpoint: what it had not written is lost.
func (s *Server) Crash() {
	if s.postgres != nil {
		s.postgres.stop()
	}
}

// Restart crashes the server if it still runs, and returns when it has recovered, on the same port.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Crash()
	require.NoError(t, s.start())
}

// RestartAsStandby brings the server back as a read-only standby that follows no primary.
func (s *Server) RestartAsStandby(t testing.TB) {
	t.Helper()
	(&Store{URL: s.URL("postgres")}).Exec(t, "CHECKPOINT")
	require.NoError(t, os.WriteFile(s.DataFile("standby.signal"), nil, 0o644))
	s.Restart(t)
}

// Close ends the server and removes its files.
func (s *Server) Close() {
	s.Crash()
	s.cleaner.stop()
}
