// Package home manages the folder in which onerow keeps its history and its state, and knows which
// processes are using it.
package home

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/onerow/onerow/engines"
)

// homeFormat is the version of the layout of a home, and of the files that name none themselves.
const homeFormat = 1

// Home is the folder in which onerow keeps its persistent state. Only its owner can read it.
type Home struct {
	dir string
	// Secret keys the fingerprints of configs, so that history holds no plain hash of a password.
	Secret string
}

type homeFile struct {
	Format int    `json:"format"`
	Secret string `json:"secret"`
}

// Open opens ONEROW_HOME, or "onerow" in the user's data folder, and makes it if need be.
func Open() (Home, error) {
	dir, err := homeDir()
	home := Home{dir: dir}
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = home.WithLock(home.load)
	}
	if engines.CodeOf(engines.Classify(err)) == engines.CodeDiskFull {
		return home, engines.Classify(err)
	} else if err != nil && engines.KindOf(err) == "" {
		err = engines.Invalid.Errorf("onerow cannot use its home folder: %w. Set ONEROW_HOME to a folder that you can write to.", err)
	}
	return home, err
}

func homeDir() (string, error) {
	if dir := os.Getenv("ONEROW_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	user, err := os.UserHomeDir()
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(user, ".local", "share"))
	switch runtime.GOOS {
	case "darwin":
		data = filepath.Join(user, "Library", "Application Support")
	case "windows":
		data = os.Getenv("LocalAppData")
	}
	if filepath.IsAbs(data) {
		err = nil
	}
	return filepath.Join(data, "onerow"), err
}

func (h *Home) load() error {
	path := filepath.Join(h.dir, "home.json")
	file := homeFile{Format: homeFormat, Secret: rand.Text()}
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0:
		data, _ = json.Marshal(file)
		err = os.WriteFile(path, data, 0o600)
	case err == nil:
		err = json.Unmarshal(data, &file)
	}
	if file.Format > homeFormat {
		return engines.Invalid.Errorf("%s was written by a newer onerow (format %d, and this one reads %d). "+
			"Upgrade, or set ONEROW_HOME to another folder.", h.dir, file.Format, homeFormat)
	}
	h.Secret = file.Secret
	for _, dir := range []string{h.StateDir(), h.processesDir(), h.TemporalDir()} {
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	return err
}

// Path returns the path of a file or folder in the home.
func (h Home) Path(name string) string { return filepath.Join(h.dir, name) }

// TemporalDir is where the embedded Temporal keeps its history.
func (h Home) TemporalDir() string { return filepath.Join(h.dir, "temporal") }

// ActionsDir is where the console keeps saved actions.
func (h Home) ActionsDir() string { return filepath.Join(h.dir, "actions") }

// StateDir is where incremental runs remember which files hold no duplicates.
func (h Home) StateDir() string { return filepath.Join(h.dir, "state") }

func (h Home) processesDir() string { return filepath.Join(h.dir, "processes") }

// WithLock runs a short piece of work while it holds the home's lock, which excludes other processes.
func (h Home) WithLock(work func() error) error {
	lock := flock.New(filepath.Join(h.dir, "home.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return work()
}
