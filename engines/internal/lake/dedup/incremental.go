package dedup

import (
	"context"
	"encoding/gob"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/expr"
)

// cleanFiles is a set of files, each with the deletes that it had, that hold no key twice between
// them. That stays true whatever else happens to the table, so a rollback or an undo needs no
// handling of its own: it brings files, or deletes, that are not in the set.
type cleanFiles map[string]keyscan.Tally

func cleanKey(path, deletes string) string { return lake.Digest(path, deletes) }

func (s *scanPlan) clean() cleanFiles {
	clean := make(cleanFiles, len(s.Files))
	for _, file := range s.Files {
		clean[cleanKey(file.ID, file.Deletes)] = file.Tally
	}
	return clean
}

// cleanAfter is the survey's files as a commit of these edits left them.
func (s *scanPlan) cleanAfter(edits []lake.Edit, parent, committed lake.Snapshot) cleanFiles {
	editOf := make(map[string]lake.Edit, len(edits))
	for _, edit := range edits {
		editOf[edit.Source] = edit
	}
	clean, before, after := cleanFiles{}, lake.ByID(parent.Files()), lake.ByID(committed.Files())
	for _, file := range s.Files {
		edit, heir := editOf[file.ID], after[file.ID]
		if edit.Added != nil {
			heir = after[edit.Added.Path]
		}
		// Another writer may have deleted from a file that was not read, which makes its tally wrong.
		if was := before[file.ID]; heir != nil && was != nil && was.Deletes == file.Deletes {
			clean[cleanKey(heir.ID(), heir.Deletes)] = keyscan.Tally{file.Rows - edit.Lost, file.NullKeyRows - edit.LostNullKeys}
		}
	}
	return clean
}

const (
	// cleanFormat is in each record's name, so a release reads only records that it understands.
	cleanFormat = "clean-v2-"
	// cleanLifetime is how long a record that no run renews is kept.
	cleanLifetime = 60 * engines.Day
)

func (s *step) cleanPath() string {
	return filepath.Join(s.Resources.StateDir, cleanFormat+s.Rule.Scope)
}

// recall returns nothing for a record that is missing or damaged, which costs a full scan.
func (s *step) recall() cleanFiles {
	if s.Resources.StateDir == "" {
		return nil
	}
	file, err := os.Open(s.cleanPath())
	if err != nil {
		return nil
	}
	defer file.Close()
	var clean cleanFiles
	if gob.NewDecoder(file).Decode(&clean) != nil {
		return nil
	}
	return clean
}

// remember ignores failure, since a run without a record is only slower.
func (s *step) remember(clean cleanFiles) {
	moves := func(condition expr.Expr) bool {
		return slices.ContainsFunc(condition.Literals(), func(value expr.Literal) bool { return value.IsRelative })
	}
	// No later run has the same filter as one with now() in it.
	if s.Resources.StateDir == "" || slices.ContainsFunc(s.Rule.Filter, moves) || os.MkdirAll(s.Resources.StateDir, 0o700) != nil {
		return
	}
	_ = storage.WriteLocal(s.cleanPath(), func(out io.Writer) error { return gob.NewEncoder(out).Encode(clean) },
		func(temporary, final string) error {
			if err := os.Chmod(temporary, 0o600); err != nil {
				return err
			}
			return os.Rename(temporary, final)
		})
	records, _ := filepath.Glob(filepath.Join(s.Resources.StateDir, cleanFormat+"*"))
	for _, record := range records {
		if info, err := os.Stat(record); err == nil && time.Since(info.ModTime()) > cleanLifetime {
			_ = os.Remove(record)
		}
	}
}

// chooseFiles marks the files to read: those that are new, and the clean ones that may share a key with them.
func (s *step) chooseFiles(ctx context.Context, snapshot lake.Snapshot, files *scanPlan) error {
	clean := s.recall()
	var fresh, known []*keyscan.FileScan
	touched := map[*lake.Partition]bool{}
	for _, file := range files.Files {
		isClean := false
		if len(clean) > 0 && file.File().Listing == "" {
			file.Tally, isClean = clean[cleanKey(file.ID, file.Deletes)]
		}
		if isClean {
			known = append(known, file)
		} else {
			file.Read, touched[file.File().Partition] = true, true
			fresh = append(fresh, file)
		}
	}
	if s.partitionsApart(files.Files) {
		known = slices.DeleteFunc(known, func(file *keyscan.FileScan) bool { return !touched[file.File().Partition] })
	}
	if len(fresh) == 0 || len(known) == 0 {
		return nil
	}
	overlapping, err := s.Overlapping(ctx, snapshot, known, fresh)
	for _, file := range overlapping {
		file.Read = true
	}
	return err
}
