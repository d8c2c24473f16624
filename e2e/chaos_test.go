package e2e

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/workflows"
)

var (
	chaosRounds = flag.Int("chaos.rounds", 29, "how many rounds of chaos to run")
	chaosSeed   = flag.Int("chaos.seed", 1, "the seed of the first round; each later one has the next")
)

// chaosKinds take the seeds in turn. PostgreSQL has a server of its own here, since it is crashed.
var chaosKinds = []storeKind{
	{"postgres", func(t *testing.T) enginetest.Store { return postgrestest.NewServer(t).NewStore(t) }},
	icebergKind(1), icebergKind(2), icebergKind(3),
	deltaKind("delta", nil),
	deltaKind("delta with vectors", map[string]string{deltatest.DeletionVectors: "true", deltatest.ChangeDataFeed: "true"}),
}

func deltaKind(name string, properties map[string]string) storeKind {
	return storeKind{name, func(t *testing.T) enginetest.Store {
		return deltatest.NewStore(t, deltatest.Options{Properties: properties})
	}}
}

// The paths through an engine. Each store goes through them in turn.
const (
	plain       = "plain"
	spilling    = "spilling"
	incremental = "incremental"
	fannedOut   = "fanned-out"
)

var paths = []string{plain, spilling, incremental, fannedOut}

// One round in this many applies a change log. The number has no factor in common with that of the paths.
const roundsPerFeed = 5

func TestChaosLosesNothingAndReportsTheTruth(t *testing.T) {
	t.Parallel()
	for lane, kind := range chaosKinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			store := kind.open(t)
			for seed := *chaosSeed; seed < *chaosSeed+*chaosRounds; seed++ {
				switch turn, path := seed/len(chaosKinds), paths[seed/len(chaosKinds)%len(paths)]; {
				case seed%len(chaosKinds) != lane:
				case turn%roundsPerFeed == roundsPerFeed-1:
					t.Run(fmt.Sprint("seed ", seed, " ", path, " change log"), func(t *testing.T) { newFeedRound(t, store, path, seed).play() })
				default:
					t.Run(fmt.Sprint("seed ", seed, " ", path), func(t *testing.T) { newRound(t, store, path, seed).play() })
				}
			}
		})
	}
}

// round is one run of "keep the latest version of each id", and the faults injected into it.
type round struct {
	*site

	path   string
	table  table
	backup bool
	// versions are those that no record has had yet.
	versions []int

	// mutex guards what follows, since steps reach their points on several goroutines.
	mutex   sync.Mutex
	random  *rand.Rand
	events  []event
	history timeline
	// command is the process to interrupt.
	command   *process
	cancelled bool
	committed bool
	// races is how many more of the run's tries to commit the other writer will get ahead of.
	races int
	// writing is closed when the other writer's latest commit is done.
	writing chan struct{}
}

// event is something that happens the next time that a point is reached.
type event struct {
	point  faults.Point
	name   string
	happen func(*process) error
}

func newRound(t *testing.T, store enginetest.Store, path string, seed int) *round {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	r := &round{site: newSite(t, store), path: path, random: random, versions: random.Perm(500), writing: make(chan struct{})}
	close(r.writing)
	r.backup = random.IntN(3) == 0
	if path == fannedOut || random.IntN(3) == 0 {
		r.onCluster()
	}
	layout := recordLayout
	if random.IntN(3) == 0 {
		layout.PartitionBy = "shard"
	}

	start := state{}
	r.table = r.create(newTableName(), layout, r.addRecords(start, 25))
	if path == incremental {
		resultOf(r.start(nil))
		start = start.without(start.where(start.beats))
	}
	store.Append(t, r.table.name, r.addRecords(start, 15))
	// A file of survivors alone, which a run has no reason to touch and must still watch.
	copy(r.versions, []int{1000, 1001, 1002})
	store.Append(t, r.table.name, r.addRecords(start, 3))
	r.history.states = []state{start}
	r.plan()
	return r
}

// addRecords adds new records to a state, and returns their rows.
func (r *round) addRecords(into state, count int) (rows []enginetest.Row) {
	for range count {
		invented := record{uid: len(r.versions), id: r.random.IntN(20), version: r.newVersion()}
		into[invented.uid], rows = invented, append(rows, invented.row())
	}
	return rows
}

func (r *round) newVersion() (version int) {
	version, r.versions = r.versions[0], r.versions[1:]
	return version
}

func (r *round) plan() {
	points := []faults.Point{faults.Scanning, faults.Ranked, faults.Ranked, faults.BeforeCommit, faults.BeforeCommit, faults.AfterCommit, faults.Summarizing}
	writes := []faults.Point{faults.Ranked}
	if r.backup {
		points, writes = append(points, faults.BackingUp, faults.BackedUp, faults.VerifyingBackup), append(writes, faults.BackingUp)
	}
	if r.store.Traits().Lakehouse {
		points, writes = append(points, faults.OpeningFile, faults.WritingFile), []faults.Point{faults.WritingFile}
		if r.path == fannedOut {
			points = append(points, faults.RunningPart, faults.RunningPart)
		}
	}
	add := func(times int, name string, among []faults.Point, happen func(*process) error) {
		for range times {
			r.events = append(r.events, event{among[r.random.IntN(len(among))], name, happen})
		}
	}
	oneIn := func(n int) int { return 1 / (1 + r.random.IntN(n)) }

	add(r.random.IntN(4), "write", points, r.write)
	r.races = oneIn(4) * (1 + r.random.IntN(16))
	add(oneIn(2), "kill", points, r.kill)
	add(oneIn(6), "kill", points, r.kill)
	add(oneIn(4), "lost reply", []faults.Point{faults.AfterCommit}, func(*process) error { return errors.New("connection reset") })
	add(oneIn(4), "full disk", writes, func(*process) error { return syscall.ENOSPC })
	add(oneIn(10), "Ctrl-C", points, r.interrupt)
	if _, crashes := r.store.(*postgrestest.Store); crashes {
		add(oneIn(2), "restart", points, r.restart)
	}
	r.random.Shuffle(len(r.events), func(i, j int) { r.events[i], r.events[j] = r.events[j], r.events[i] })
}

// onFault lets the events of a point happen, until one of them ends the step.
func (r *round) onFault(p *process, point faults.Point) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.committed = r.committed || point == faults.AfterCommit
	for {
		next := slices.IndexFunc(r.events, func(e event) bool { return e.point == point })
		if next < 0 {
			break
		}
		now := r.events[next]
		r.events = slices.Delete(r.events, next, next+1)
		r.t.Logf("%s: %s", point, now.name)
		if err := now.happen(p); err != nil || now.name == "kill" {
			return err
		}
	}
	if point == faults.BeforeCommit && !r.committed {
		if r.races--; r.races >= 0 {
			r.t.Logf("%s: a fast writer", point)
			_ = r.write(p) // It has no error of its own.
		}
		r.history.sentAfter = len(r.history.states) - 1
		if !isClosed(r.writing) {
			r.history.sentAfter--
		}
	}
	return nil
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// kill kills the process at the point, or a moment later, wherever it is by then.
func (r *round) kill(p *process) error {
	if r.random.IntN(2) == 0 {
		p.kill()
	} else {
		time.AfterFunc(time.Duration(r.random.IntN(30))*time.Millisecond, p.kill)
	}
	return nil
}

func (r *round) interrupt(*process) error {
	r.cancelled = true
	r.command.signal(os.Interrupt)
	return nil
}

func (r *round) restart(*process) error {
	if isClosed(r.writing) { // The other writer does not try again.
		r.store.(*postgrestest.Store).Server.Restart(r.t)
	}
	return nil
}

// write makes one commit as the other writer, unless its last one is still waiting for a lock.
func (r *round) write(*process) error {
	if !isClosed(r.writing) {
		return nil
	}
	next, name := maps.Clone(r.history.last()), r.table.name
	target := next.pick(r.random)
	match := enginetest.Cell{Column: "uid", Value: strconv.Itoa(target.uid)}
	update := func(column string, value int) func() {
		next[target.uid] = target
		return func() {
			r.store.UpdateWhere(r.t, name, match, enginetest.Cell{Column: column, Value: strconv.Itoa(value)})
		}
	}
	var commit func()
	switch r.random.IntN(6) {
	case 0:
		rows := r.addRecords(next, 3)
		commit = func() { r.store.Append(r.t, name, rows) }
	case 1:
		commit = func() { r.store.Compact(r.t, name) }
	case 2:
		target.id = r.random.IntN(25)
		commit = update("id", target.id)
	case 3:
		target.version = r.newVersion()
		commit = update("version", target.version)
	default:
		delete(next, target.uid)
		commit = func() { r.store.DeleteWhere(r.t, name, match) }
	}
	written := make(chan struct{})
	r.history.states, r.writing = append(r.history.states, next), written
	go func() {
		defer close(written)
		commit()
	}()

	// A database makes the writer wait for the very step that is held here. The model allows
	// either order, so this limit decides only which one is tried.
	var locked <-chan time.Time
	if !r.store.Traits().Lakehouse {
		locked = time.After(200 * time.Millisecond)
	}
	select {
	case <-written:
	case <-locked:
	}
	return nil
}

func pathFlags(path, command string) []string {
	switch {
	case path == spilling:
		return []string{quickToGiveUp, "--memory-limit=1KB"}
	case path == fannedOut && command == "worker":
		return []string{quickToGiveUp, "--split-rows=12"}
	}
	return []string{quickToGiveUp}
}

// start begins the dedup command and, on a cluster, keeps a worker going for as long as that runs.
func (r *round) start(onFault hook, args ...string) *process {
	if len(args) == 0 {
		args = r.table.dedup("--backup=" + strconv.FormatBool(r.backup && onFault != nil))
	}
	var worker *process
	if r.queue != "" {
		worker = r.startWorker(onFault).says("Worker ready")
	}
	r.mutex.Lock()
	command := r.runWith(onFault, append(args, pathFlags(r.path, args[0])...)...)
	r.command = command
	r.mutex.Unlock()
	for worker != nil {
		select {
		case <-worker.ended:
			worker.exits(killed)
			worker = r.startWorker(onFault)
		case <-command.ended:
			worker.kill()
			worker = nil
		}
	}
	return command
}

func (r *round) startWorker(onFault hook) *process {
	return r.runWith(onFault, append([]string{"worker"}, pathFlags(r.path, "worker")...)...)
}

func (r *round) play() {
	command := r.start(r.onFault)
	for command.wait() == killed {
		// The kill may have come after the run's end, when the same command would start another.
		command = r.start(r.onFault, "runs", "resume", r.runs()[0].RunID, "--json")
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.events, r.races = nil, 0
	<-r.writing

	var result *workflows.Result
	if r.cancelled && command.wait() != 0 {
		command.exits(1, "The run was cancelled. Nothing was changed.")
	} else {
		result = new(resultOf(command))
	}
	left, err := stateOf(r.table.rows())
	require.NoError(r.t, err)
	require.NoError(r.t, r.history.check(left, result))
	if r.backup && result != nil && result.RowsRemoved > 0 {
		r.checkBackup(left, *result)
	}
}

// checkBackup checks that there is one backup, and that every removed row can be got back.
func (r *round) checkBackup(left state, result workflows.Result) {
	backups := r.table.copies("backup")
	require.Len(r.t, backups, 1)
	require.Equal(r.t, backups[0].String(), result.BackupTable)
	saved := map[string]bool{}
	for _, kept := range append(backups, r.table.copies("removed")...) {
		for _, row := range kept.rows() {
			saved[row[0]] = true
		}
	}
	require.Empty(r.t, r.history.last().where(func(row record) bool { return !left.has(row) && !saved[strconv.Itoa(row.uid)] }),
		"removed rows are in no copy")
}
