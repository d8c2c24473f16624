package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/testbed"
)

// buildWheel runs "make wheel" with this test program in it, which acts as onerow under that name. Compiling the release
// would take minutes.
func buildWheel(t *testing.T, python string) string {
	self, err := os.Executable()
	require.NoError(t, err)
	folder, build := t.TempDir(), exec.CommandContext(t.Context(), "make", "-C", testbed.Root(), "wheel")
	build.Env = append(os.Environ(), "ONEROW_WHEEL_BINARY="+self, "WHEEL_DIR="+folder, "PYTHON="+python)
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	wheels, err := filepath.Glob(filepath.Join(folder, "*.whl"))
	require.NoError(t, err)
	require.Len(t, wheels, 1)
	return wheels[0]
}

// succeeds runs a shell's command line, in which $tests is the folder of the Python tests.
func (s *site) succeeds(line string) {
	s.t.Helper()
	output := s.shell(fmt.Sprintf("tests=%q; (%s) && echo succeeded", filepath.Join(testbed.Root(), "python", "tests"), line))
	require.True(s.t, strings.HasSuffix(output, "succeeded\n"), "%s\n%s", line, output)
}

func TestWheelWorksInANewEnvironmentAndUnderAirflow(t *testing.T) {
	t.Parallel()
	python, shop, s := testbed.Tool(t, "airflow", "python"), postgrestest.NewStore(t), newSite(t, nil)
	s.succeeds(fmt.Sprintf("%q -m venv --system-site-packages --without-pip env && env/bin/python -m pip install --no-index %q", python, buildWheel(t, python)))
	s.succeeds("env/bin/onerow version")
	for _, format := range []string{"iceberg", "delta"} {
		s.succeeds(fmt.Sprintf("PYTHONPATH=$(echo env/lib/python3.13/site-packages) %q -B $tests/tables.py %s", testbed.Tool(t, format, "python"), format))
	}

	s.write("onerow.yaml", "connections:\n  shop: "+shop.Connection())
	shop.Exec(t, "CREATE TABLE orders AS SELECT n % 4 AS id, n AS version FROM generate_series(1, 7) n")
	s.env = append(s.env, "AIRFLOW_HOME="+s.dir, "AIRFLOW__CORE__LOAD_EXAMPLES=false", "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED=false")
	lock, err := shop.Connect(t).Begin(t.Context())
	require.NoError(t, err)
	_, err = lock.Exec(t.Context(), "LOCK orders IN SHARE MODE")
	require.NoError(t, err)
	s.succeeds("env/bin/python -B $tests/cancel.py")
	require.NoError(t, lock.Rollback(t.Context()))
	require.Len(t, printed[[]client.RunInfo](s.run("runs", "--status", "cancelled", "--json")), 2)

	s.succeeds("mkdir dags && cp $tests/dag.py dags && env/bin/python -m airflow db migrate && env/bin/python -m airflow dags test orders")
	require.Equal(t, []string{"4", "5", "6", "7"}, shop.Query(t, "SELECT version FROM orders ORDER BY 1"))
}
