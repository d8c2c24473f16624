package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// storeKind makes stores of one engine.
type storeKind struct {
	name string
	open func(t *testing.T) enginetest.Store
}

var (
	postgresKind = storeKind{"postgres", func(t *testing.T) enginetest.Store { return postgrestest.NewStore(t) }}
	// engineKinds has a database and a lakehouse. Every other kind of store is in chaosKinds.
	engineKinds = []storeKind{postgresKind, icebergKind(2)}
)

func icebergKind(version int) storeKind {
	return storeKind{fmt.Sprint("iceberg v", version), func(t *testing.T) enginetest.Store {
		return icebergtest.NewStore(t, icebergtest.Options{FormatVersion: version})
	}}
}

func onEachEngine(t *testing.T, test func(t *testing.T, store enginetest.Store)) {
	t.Parallel()
	for _, kind := range engineKinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			test(t, kind.open(t))
		})
	}
}

// site is one user's machine: a working directory with a config, and a home.
type site struct {
	t         *testing.T
	store     enginetest.Store
	dir, home string
	env       []string
	// queue is set where commands go to a cluster.
	queue string
}

// newSite makes a site whose connection dwh is the store. With none, it has no config.
func newSite(t *testing.T, store enginetest.Store) *site {
	t.Helper()
	root := t.TempDir()
	s := &site{t: t, store: store, dir: filepath.Join(root, "work"), home: filepath.Join(root, "hôme 100%")}
	s.env = []string{"ONEROW_HOME=" + s.home, "HOME=" + root, "AWS_EC2_METADATA_DISABLED=true", "TERM=xterm"}
	require.NoError(t, os.Mkdir(s.dir, 0o700))
	if store != nil {
		s.write("onerow.yaml", configOf(store))
	}
	return s
}

func configOf(store enginetest.Store) string {
	return "connections:\n  dwh: " + store.Connection() + "\n"
}

func (s *site) write(name, text string) {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// onCluster sends the site's commands to a task queue of their own on Temporal's own server.
func (s *site) onCluster() *site {
	return s.onQueue(workflowtest.NewTaskQueue())
}

func (s *site) onQueue(queue string) *site {
	s.queue = queue
	s.env = append(s.env, "TEMPORAL_ADDRESS="+workflowtest.Shared(s.t).Address, "ONEROW_TASK_QUEUE="+queue)
	return s
}

// quickToGiveUp is the flag for a process that a test kills, and for the one that takes over.
const quickToGiveUp = "--heartbeat-timeout=1s"

func (s *site) run(args ...string) *process { return s.runWith(nil, args...) }

func (s *site) runWith(onFault hook, args ...string) *process {
	s.t.Helper()
	return newProcess(s.t, s.dir, s.env, onFault, args...).start()
}

func (s *site) worker(onFault hook, args ...string) *process {
	s.t.Helper()
	return s.runWith(onFault, append([]string{"worker"}, args...)...).says("Worker ready")
}

func (s *site) runs() []client.RunInfo {
	s.t.Helper()
	return printed[[]client.RunInfo](s.run("runs", "--json"))
}

// table is a table in a site's store.
type table struct {
	site *site
	name engines.TableName
}

func (s *site) create(name string, layout enginetest.Layout, rows []enginetest.Row) table {
	s.t.Helper()
	parsed, err := engines.ParseTableName(name)
	require.NoError(s.t, err)
	s.store.Create(s.t, parsed, layout)
	s.store.Append(s.t, parsed, rows)
	return table{site: s, name: parsed}
}

// newTableName is in a namespace of its own, so that all that appears beside it is its runs'.
func newTableName() string { return "dwh/n" + strings.ToLower(rand.Text()[:8]) + "/orders" }

var (
	ordersLayout = enginetest.Columns("id int, version int, status text")
	orders       = enginetest.Rows("1|1|placed", "1|3|shipped", "1|2|paid", "2|1|placed", "2|2|paid", "3|1|placed", "4|1|placed")
	latestOrders = enginetest.Rows("1|3|shipped", "2|2|paid", "3|1|placed", "4|1|placed")
	firstOrders  = enginetest.Rows("1|1|placed", "2|1|placed", "3|1|placed", "4|1|placed")
)

func (s *site) orders() table { return s.create(newTableName(), ordersLayout, orders) }

func (t table) String() string { return t.name.String() }

// dedup is the command line that keeps the latest of each order.
func (t table) dedup(more ...string) []string {
	return append([]string{"dedup", t.String(), "--keys", "id", "--latest", "version", "--json"}, more...)
}

func (t table) rows() []enginetest.Row { return t.site.store.Rows(t.site.t, t.name) }

func (t table) version() string { return t.site.store.Version(t.site.t, t.name) }

func (t table) requireRows(want ...[]enginetest.Row) {
	t.site.t.Helper()
	require.ElementsMatch(t.site.t, slices.Concat(want...), t.rows())
}

// copies returns the tables beside this one whose names say that they are of a kind, such as "backup".
func (t table) copies(kind string) (copies []table) {
	for _, name := range t.site.store.Tables(t.site.t, t.name.Namespace) {
		if strings.HasPrefix(name, t.name.Name+"_"+kind+"_") {
			copies = append(copies, table{site: t.site, name: t.name.Sibling(name)})
		}
	}
	return copies
}

// requireDeduplicated checks a run's report on the orders, and the table itself.
func (t table) requireDeduplicated(result workflows.Result) {
	t.site.t.Helper()
	require.Equal(t.site.t, workflows.Removed, result.Outcome)
	require.Equal(t.site.t, []int64{7, 4, 3, 2, 3},
		[]int64{result.RowsBefore, result.RowsAfter, result.RowsRemoved, result.DuplicateKeys, result.MaxCopies})
	t.requireRows(latestOrders)
}

func resultOf(p *process) workflows.Result {
	p.t.Helper()
	return printed[workflows.Result](p)
}

// processFolders lists the folders that hold scratch files.
func (s *site) processFolders() []os.DirEntry {
	s.t.Helper()
	folders, err := os.ReadDir(filepath.Join(s.home, "processes"))
	require.NoError(s.t, err)
	return folders
}
