package lake

import (
	"context"
	"encoding/gob"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// cleanFiles is a set of files, each with the deletes that it had, that hold no key twice between
// them. That stays true whatever else happens to the table, so a rollback or an undo needs no
// handling of its own: it brings files, or deletes, that are not in the set.
type cleanFiles map[string]Tally

func cleanKey(path, deletes string) string { return digest(path, deletes) }

func (s *survey) clean() cleanFiles {
	clean := make(cleanFiles, len(s.Files))
	for _, file := range s.Files {
		clean[cleanKey(file.ID, file.Deletes)] = file.Tally
	}
	return clean
}

// cleanAfter is the survey's files as a commit of these edits left them.
func (s *survey) cleanAfter(edits []Edit, parent, committed Snapshot) cleanFiles {
	editOf := make(map[string]Edit, len(edits))
	for _, edit := range edits {
		editOf[edit.Source] = edit
	}
	clean, before, after := cleanFiles{}, byID(parent.Files()), byID(committed.Files())
	for _, file := range s.Files {
		edit, heir := editOf[file.ID], after[file.ID]
		if edit.Added != nil {
			heir = after[edit.Added.Path]
		}
		// Another writer may have deleted from a file that was not read, which makes its tally wrong.
		if was := before[file.ID]; heir != nil && was != nil && was.Deletes == file.Deletes {
			clean[cleanKey(heir.ID(), heir.Deletes)] = Tally{file.Rows - edit.Lost, file.NullKeyRows - edit.LostNullKeys}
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
	return filepath.Join(s.resources.StateDir, cleanFormat+s.rule.scope)
}

// recall returns nothing for a record that is missing or damaged, which costs a full scan.
func (s *step) recall() cleanFiles {
	if s.resources.StateDir == "" {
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
	moves := func(condition engines.Condition) bool {
		return slices.ContainsFunc(condition.Values, func(value engines.Literal) bool { return value.Moves })
	}
	// No later run has the same filter as one with now() in it.
	if s.resources.StateDir == "" || slices.ContainsFunc(s.rule.Filter, moves) || os.MkdirAll(s.resources.StateDir, 0o700) != nil {
		return
	}
	_ = storage.WriteLocal(s.cleanPath(), func(out io.Writer) error { return gob.NewEncoder(out).Encode(clean) },
		func(temporary, final string) error {
			if err := os.Chmod(temporary, 0o600); err != nil {
				return err
			}
			return os.Rename(temporary, final)
		})
	records, _ := filepath.Glob(filepath.Join(s.resources.StateDir, cleanFormat+"*"))
	for _, record := range records {
		if info, err := os.Stat(record); err == nil && time.Since(info.ModTime()) > cleanLifetime {
			_ = os.Remove(record)
		}
	}
}

// chooseFiles marks the files to read: those that are new, and the clean ones that may share a key with them.
func (s *step) chooseFiles(ctx context.Context, snapshot Snapshot, files *survey) error {
	clean := s.recall()
	var fresh, known []*surveyed
	touched := map[*Partition]bool{}
	for _, file := range files.Files {
		isClean := false
		if len(clean) > 0 && file.file.Listing == "" {
			file.Tally, isClean = clean[cleanKey(file.ID, file.Deletes)]
		}
		if isClean {
			known = append(known, file)
		} else {
			file.Read, touched[file.file.Partition] = true, true
			fresh = append(fresh, file)
		}
	}
	if s.partitionsApart(files.Files) {
		known = slices.DeleteFunc(known, func(file *surveyed) bool { return !touched[file.file.Partition] })
	}
	if len(fresh) == 0 || len(known) == 0 {
		return nil
	}
	overlapping, err := s.overlapping(ctx, snapshot, known, fresh)
	for _, file := range overlapping {
		file.Read = true
	}
	return err
}
