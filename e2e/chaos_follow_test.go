package e2e

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/workflows/workflowtest"
)

// change is a row of a change log. No two changes share a version, unless one is a resend of the other.
type change struct {
	id, version int
	op          string
	note        int
}

func (c change) row() enginetest.Row {
	return enginetest.Row{strconv.Itoa(c.id), strconv.Itoa(c.version), c.op, strconv.Itoa(c.note)}
}

// feedRound is a change log that is written while onerow applies it: by a follow, or on PostgreSQL by run after run.
// Each write gives the same result before a run as after it, so the table must end as the whole log says.
type feedRound struct {
	*site

	path  string
	table table

	mutex  sync.Mutex
	random *rand.Rand
	// log has every change that was appended and not erased. Versions are given in any order, so many are late.
	log      []change
	versions []int
	// erased keys are never written again.
	erased []int
	// writes and faults are how many more may happen during steps.
	writes, faults int
	lastWrite      time.Time
}

func newFeedRound(t *testing.T, store enginetest.Store, path string, seed int) *feedRound {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	r := &feedRound{site: newSite(t, store), path: path, random: random, versions: random.Perm(500)}
	if path == fannedOut || random.IntN(3) == 0 {
		r.onCluster()
	}
	r.table = r.create(newTableName(), enginetest.Columns("id int, version int, op text, note int"), r.newChanges(25))
	return r
}

func (r *feedRound) newChanges(count int) (rows []enginetest.Row) {
	for len(rows) < count {
		next := change{id: r.random.IntN(16), version: r.versions[0], op: []string{"u", "u", "d"}[r.random.IntN(3)]}
		if r.versions = r.versions[1:]; len(r.log) > 0 && r.random.IntN(5) == 0 {
			next = r.log[r.random.IntN(len(r.log))]
		}
		if !slices.Contains(r.erased, next.id) {
			r.log, rows = append(r.log, next), append(rows, next.row())
		}
	}
	return rows
}

// write damages some of the worker's indexes, and makes one commit as the other writer.
func (r *feedRound) write() {
	enginetest.DamageIndexes(filepath.Join(r.home, "state"), r.random)
	id := r.random.IntN(16)
	key := enginetest.Cell{Column: "id", Value: strconv.Itoa(id)}
	switch kind := r.random.IntN(8); {
	case kind == 0:
		r.t.Log("compact")
		r.store.Compact(r.t, r.table.name)
	case kind == 1 && len(r.erased) < 4:
		r.t.Log("erase ", id)
		r.log, r.erased = slices.DeleteFunc(r.log, func(c change) bool { return c.id == id }), append(r.erased, id)
		r.store.DeleteWhere(r.t, r.table.name, key)
	case kind < 5:
		r.t.Log("update ", id)
		note := r.random.IntN(1000)
		for i := range r.log {
			if r.log[i].id == id {
				r.log[i].note = note
			}
		}
		r.store.UpdateWhere(r.t, r.table.name, key, enginetest.Cell{Column: "note", Value: strconv.Itoa(note)})
	default:
		rows := r.newChanges(4)
		r.t.Log("append ", rows)
		r.store.Append(r.t, r.table.name, rows)
	}
	r.lastWrite = time.Now()
}

func (r *feedRound) onFault(p *process, point faults.Point) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	// On PostgreSQL the writer would wait for the locks of the very step that is held here.
	canWrite := r.store.Traits().Lakehouse || point == faults.Scanning
	if canWrite && r.writes > 0 && (point == faults.BeforeCommit || r.random.IntN(4) == 0) {
		r.writes--
		r.t.Log(point)
		r.write()
	}
	isCommit := point == faults.BeforeCommit || point == faults.AfterCommit
	if r.faults == 0 || r.random.IntN(4) > 0 && !(isCommit && r.random.IntN(3) == 0) {
		return nil
	}
	r.faults--
	switch {
	case point == faults.AfterCommit && r.random.IntN(2) == 0:
		r.t.Logf("%s: lost reply", point)
		return errors.New("connection reset")
	case point == faults.WritingFile && r.random.IntN(2) == 0:
		r.t.Logf("%s: full disk", point)
		return syscall.ENOSPC
	}
	r.t.Logf("%s: kill", point)
	p.kill()
	return nil
}

// keepRunning starts the process again if a fault has killed it.
func (r *feedRound) keepRunning(p *process, args ...string) *process {
	if p != nil && !isClosed(p.ended) {
		return p
	} else if p != nil {
		p.exits(killed)
	}
	return r.runWith(r.onFault, append(args, pathFlags(r.path, args[0])...)...)
}

func (r *feedRound) play() {
	rule := []string{r.table.String(), "--keys=id", "--latest=version", "--delete-when=op = 'd'", "--max-removed-fraction=1", "--json"}
	var worker, command *process
	for range 3 {
		r.mutex.Lock()
		r.write()
		r.writes, r.faults = r.random.IntN(5), r.random.IntN(2)
		r.mutex.Unlock()
		for began, caughtUp := time.Now(), false; !caughtUp; time.Sleep(5 * workflowtest.PollInterval) {
			require.Less(r.t, time.Since(began), 3*workflowtest.WaitTimeout, "it did not catch up")
			if r.queue != "" {
				worker = r.keepRunning(worker, "worker")
			}
			if _, isDatabase := r.store.(*postgrestest.Store); !isDatabase {
				command = r.keepRunning(command, append([]string{"follow", "--every=100ms"}, rule...)...)
				caughtUp = r.followHasCaughtUp()
			} else if caughtUp = command != nil && isClosed(command.ended) && command.wait() == 0; caughtUp {
				command, caughtUp = nil, r.stopWrites(began)
			} else {
				command = r.keepRunning(command, append([]string{"dedup"}, rule...)...)
			}
		}
		require.ElementsMatch(r.t, r.want(), r.table.rows())
	}
	if r.store.Traits().Lakehouse {
		r.run("follows", "stop", r.table.String()).exits(0)
	}
}

// stopWrites ends the writes and faults, and reports whether the last write came before the time.
func (r *feedRound) stopWrites(before time.Time) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.writes, r.faults = 0, 0
	isQuiet := r.lastWrite.Before(before)
	r.lastWrite = time.Time{}
	return isQuiet
}

func (r *feedRound) followHasCaughtUp() bool {
	var info client.FollowInfo
	if asked := r.run("follows", r.table.String(), "--json"); asked.wait() == 0 { // It may not have begun yet.
		info = printed[client.FollowInfo](asked)
	}
	require.Empty(r.t, info.Paused)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if info.Runs == 0 || !info.CaughtUpAt.After(r.lastWrite) {
		return false
	}
	r.writes, r.faults = 0, 0
	return true
}

// want returns each key's latest change, unless that is a delete.
func (r *feedRound) want() (rows []enginetest.Row) {
	latest := map[int]change{}
	for _, c := range r.log {
		if best, has := latest[c.id]; !has || c.version > best.version {
			latest[c.id] = c
		}
	}
	for _, c := range latest {
		if c.op != "d" {
			rows = append(rows, c.row())
		}
	}
	return rows
}
