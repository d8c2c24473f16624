package home

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Process is this process's folder in the home. It holds the scratch files, and a marker for each task queue
// that is served. A file lock shows that the process is alive, because the operating system releases it
// however the process ends.
type Process struct {
	home Home
	dir  string
	lock *flock.Flock
}

// Enter makes this process's folder, and removes those of processes that were killed.
func (h Home) Enter() (*Process, error) {
	p := &Process{home: h}
	var dead []string
	err := h.WithLock(func() (err error) {
		_, dead = h.processes()
		if p.dir, err = os.MkdirTemp(h.processesDir(), ""); err != nil {
			return err
		}
		p.lock = processLock(p.dir)
		return errors.Join(p.lock.Lock(), os.Mkdir(p.ScratchDir(), 0o700))
	})
	for _, dir := range dead {
		_ = os.RemoveAll(dir) // The next process removes anything that is left.
	}
	return p, err
}

func processLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "alive.lock")) }

// processes must be called with the home's lock held. Otherwise another process that is only testing a lock
// could be mistaken for its owner.
func (h Home) processes() (living, dead []string) {
	entries, _ := os.ReadDir(h.processesDir())
	for _, entry := range entries {
		dir := filepath.Join(h.processesDir(), entry.Name())
		lock := processLock(dir)
		if free, err := lock.TryLock(); free {
			dead = append(dead, dir)
		} else if err == nil {
			living = append(living, dir)
		}
		_ = lock.Close()
	}
	return living, dead
}

// Served reports whether any living process on this home polls the task queue.
func (h Home) Served(taskQueue string) (served bool) {
	_ = h.WithLock(func() error {
		living, _ := h.processes()
		for _, dir := range living {
			_, err := os.Stat(queueMarker(dir, taskQueue))
			served = served || err == nil
		}
		return nil
	})
	return served
}

func queueMarker(dir, taskQueue string) string {
	return filepath.Join(dir, "queue-"+url.QueryEscape(taskQueue))
}

// Announce tells other processes that this one polls the task queue.
func (p *Process) Announce(taskQueue string) error {
	return os.WriteFile(queueMarker(p.dir, taskQueue), nil, 0o600)
}

// ScratchDir is a private folder, which goes when the process does.
func (p *Process) ScratchDir() string { return filepath.Join(p.dir, "scratch") }

// Leave removes the process's folder.
func (p *Process) Leave() {
	_ = p.lock.Close()
	_ = os.RemoveAll(p.dir) // The next process removes anything that is left.
}
