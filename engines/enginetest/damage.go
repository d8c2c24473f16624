package enginetest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

var damageRounds = flag.Int("damage.rounds", 1, "how many seeds the tests of damaged tables try")

// Format is what the test of damaged tables must know of a table format.
type Format struct {
	// Root is the local folder that holds the table, its backups and its catalog.
	Root string
	// KindOf names the kind of one of the table's files.
	KindOf func(path string) string
	// Undetectable reports whether the format cannot tell this damage from a healthy table. A command must then
	// still end without a retry, and a vacuum must keep the files of the current version.
	Undetectable func(file DamagedFile) bool
	// LosesFiles, if set, reports whether undetectable damage may even hide live files from a vacuum.
	LosesFiles func(file DamagedFile) bool
}

// DamagedFile is one test case: a file, and the damage done to it.
type DamagedFile struct {
	Path, Kind string
	// Newest means that no file of its kind was written later.
	Newest bool
	Damage Damage
}

// command runs on a table, and returns the figures that it reports.
type command struct {
	name string
	run  func(ctx context.Context, engine engines.Engine) (string, error)
}

// outcome is what a command reported, the rows it left and the files it deleted.
type outcome struct {
	summary string
	rows    []Row
	deleted []string
}

// RunDamage damages each kind of file of a table in each way, and runs every command on the result.
// A command must either do what it does on the healthy table, or fail at once and name the file.
func RunDamage(t *testing.T, store LakeStore, format Format, seed uint64) {
	name := engines.TableName{Connection: "test", Namespace: []string{"sales"}, Name: "orders"}
	commands := commandsOn(name, makeHistory(t, store, name))
	trial := &damageTrial{store: store, name: name, format: format, saved: saveFolder(t, format.Root)}
	healthy := map[string]outcome{}
	for _, command := range commands {
		t.Run("healthy/"+command.name, func(t *testing.T) {
			defer trial.saved.restore(t, format.Root)
			summary, err := command.run(t.Context(), store.Engine(t))
			require.NoError(t, err)
			healthy[command.name] = outcome{summary, store.Rows(t, name), trial.saved.deleted()}
		})
	}
	require.NotEmpty(t, healthy["vacuum"].deleted)
	trial.findHistory(t)

	byKind := map[string][]string{}
	for _, path := range trial.saved.oldestFirst(store.Folder(t, name)) {
		byKind[format.KindOf(path)] = append(byKind[format.KindOf(path)], path)
	}
	for round := range uint64(*damageRounds) {
		random := rand.New(rand.NewPCG(seed, round))
		for _, kind := range slices.Sorted(maps.Keys(byKind)) {
			paths := byKind[kind]
			for _, damage := range damages {
				// Damage the newest file, which is always in use, and a random older one, which only old versions may need.
				for _, at := range slices.Compact([]int{random.IntN(max(len(paths)-1, 1)), len(paths) - 1}) {
					file := DamagedFile{Path: paths[at], Kind: kind, Newest: at == len(paths)-1, Damage: damage}
					contents, applies := file.apply(t, trial.saved[file.Path].data, format.Root, random)
					if !applies {
						continue
					}
					for _, command := range commands {
						t.Run(fmt.Sprintf("round %d/%s %d/%s/%s", round, kind, at, damage, command.name), func(t *testing.T) {
							trial.run(t, file, contents, command, healthy[command.name])
						})
					}
				}
			}
		}
	}
}

// makeHistory creates a table that has duplicates, files written by both the store and onerow, and a run to
// undo.
func makeHistory(t *testing.T, store LakeStore, name engines.TableName) *Driver {
	store.Create(t, name, Columns("id int, key text"))
	store.Append(t, name, Rows("1|a", "2|b"))
	store.Append(t, name, Rows("3|c", "4|d"))
	_, err := Optimize(t.Context(), store.Engine(t), engines.Optimize{Table: name.String()})
	require.NoError(t, err)
	store.Append(t, name, Rows("5|a", "6|e", "7|e"))
	run, err := Deduplicate(t.Context(), store.Engine(t), latestOn(name))
	require.NoError(t, err)
	store.Append(t, name, Rows("8|b", "9|f", "10|g"))
	return run
}

func latestOn(name engines.TableName) engines.Action {
	action := Latest(By("key"), "id")
	action.Table = name.String()
	return action
}

func commandsOn(name engines.TableName, earlier *Driver) []command {
	deduplicate := func(backup bool) func(context.Context, engines.Engine) (string, error) {
		return func(ctx context.Context, engine engines.Engine) (string, error) {
			action := latestOn(name)
			action.Backup = backup
			run, err := Deduplicate(ctx, engine, action)
			if err != nil {
				return "", err
			} else if run.Backup != nil {
				return fmt.Sprint(run.Found.Stats, run.Backup.Rows), nil
			}
			return fmt.Sprint(run.Found.Stats), nil
		}
	}
	return []command{
		{"scan", func(ctx context.Context, engine engines.Engine) (string, error) {
			found, err := Preview(ctx, engine, latestOn(name), 1)
			return fmt.Sprint(found.Stats), err
		}},
		{"dedup", deduplicate(false)},
		{"backup", deduplicate(true)},
		{"undo", func(ctx context.Context, engine engines.Engine) (string, error) {
			restored, err := (&Driver{Engine: engine, Job: earlier.Job}).Undo(ctx, false)
			return fmt.Sprint(restored.RowsRestored, restored.AlreadyUndone), err
		}},
		{"optimize", func(ctx context.Context, engine engines.Engine) (string, error) {
			done, err := Optimize(ctx, engine, engines.Optimize{Table: name.String()})
			return fmt.Sprint(done.FilesBefore, done.FilesAfter), err
		}},
		{"vacuum", func(ctx context.Context, engine engines.Engine) (string, error) {
			// Files that no commit names are deleted only after some days.
			_, err := Vacuum(ctx, engine, engines.Vacuum{Table: name.String(), Retain: "0s", Force: true}, 5*engines.Day)
			return "", err
		}},
		{"doctor", func(ctx context.Context, engine engines.Engine) (string, error) {
			checks, err := engine.(engines.FileChecker).CheckFiles(ctx, name, new(Journal).Attempt())
			for _, check := range checks {
				if !check.OK {
					err = errors.Join(err, engines.Failed.Errorf("%s", check.Message))
				}
			}
			return "", engines.ExplainFailure(ctx, engine, name, err)
		}},
		{"tables", func(ctx context.Context, engine engines.Engine) (string, error) {
			health, err := engine.(engines.Optimizer).Health(ctx, name)
			return fmt.Sprint(health.Files, health.Rows), engines.ExplainFailure(ctx, engine, name, err)
		}},
	}
}

type damageTrial struct {
	store  LakeStore
	name   engines.TableName
	format Format
	saved  savedFolder
	// history lists the files that only older versions of the table need.
	history []string
}

func (d *damageTrial) findHistory(t *testing.T) {
	defer d.saved.restore(t, d.format.Root)
	_, err := Vacuum(t.Context(), d.store.Engine(t), engines.Vacuum{Table: d.name.String(), ReleaseUndo: true}, 365*engines.Day)
	require.NoError(t, err)
	d.history = d.saved.deleted()
	for path := range d.saved {
		if strings.HasSuffix(path, ".metadata.json") { // Iceberg's commit of the vacuum leaves them all behind.
			d.history = append(d.history, path)
		}
	}
}

func (d *damageTrial) run(t *testing.T, file DamagedFile, contents []byte, command command, healthy outcome) {
	defer d.saved.restore(t, d.format.Root)
	if file.Damage == Removed {
		require.NoError(t, os.Remove(file.Path))
	} else {
		savedFile{contents, d.saved[file.Path].modified}.write(t, file.Path)
	}
	// The timeout only catches a hang. That a command fails fast is checked below: its error must not be
	// retryable.
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	summary, err := command.run(ctx, d.store.Engine(t))
	require.True(t, err == nil || !engines.IsRetryable(err), "it would be retried: %v", err)
	deleted := slices.DeleteFunc(d.saved.deleted(), func(path string) bool { return path == file.Path && file.Damage == Removed })

	switch undetectable := d.format.Undetectable(file); {
	case err != nil:
		require.Empty(t, deleted, err)
		require.NotContains(t, err.Error(), "Please report")
		if !undetectable {
			require.ErrorContains(t, err, filepath.Base(file.Path))
		}
	case undetectable && d.format.LosesFiles != nil && d.format.LosesFiles(file):
	case undetectable:
		require.Subset(t, d.history, deleted)
	default:
		require.Subset(t, healthy.deleted, deleted)
		require.Equal(t, healthy.summary, summary)
		d.saved[file.Path].write(t, file.Path) // Once the file is restored, the rows must be correct.
		require.ElementsMatch(t, healthy.rows, d.store.Rows(t, d.name))
	}
}

// RunCleanUpMeanwhile has another writer compact a table and delete its old files in the middle of
// a run. Those files are missing and the table is healthy, so the run must go on.
func RunCleanUpMeanwhile(t *testing.T, store LakeStore) {
	for _, point := range []faults.Point{faults.Scanning, faults.BackingUp, faults.Ranked} {
		t.Run(string(point), func(t *testing.T) {
			name := engines.TableName{Connection: "test", Namespace: []string{"n" + NewRunID()}, Name: "orders"}
			store.Create(t, name, Columns("id int, key text"))
			store.Append(t, name, Rows("1|a", "2|b"))
			store.Append(t, name, Rows("3|a"))
			ctx := Meanwhile(t.Context(), t, point, func() {
				old := saveFolder(t, store.Folder(t, name))
				store.Compact(t, name)
				for path := range old {
					if filepath.Ext(path) == ".parquet" {
						require.NoError(t, os.Remove(path))
					}
				}
			})
			action := latestOn(name)
			action.Backup = true
			_, err := Deduplicate(ctx, store.Engine(t), action)
			require.NoError(t, err)
			require.ElementsMatch(t, Rows("2|b", "3|a"), store.Rows(t, name))
		})
	}
}
