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

// cleanFiles is a set of files that together contain no duplicate key and no delete marker. Each file is identified by
// its ID and its deletes, so the statement stays true whatever happens to the table later. A rollback or an undo needs
// no special handling: it brings files, or deletes, that are not in the set.
type cleanFiles map[string]keyscan.RowCounts

func cleanKey(path, deletes string) string { return lake.Digest(path, deletes) }

func (s *scanPlan) clean() cleanFiles {
	clean := make(cleanFiles, len(s.Files))
	for _, file := range s.Files {
		clean[cleanKey(file.ID, file.Deletes)] = file.RowCounts
	}
	return clean
}

// cleanAfter returns the plan's files as they are after the commit of these edits.
func (s *scanPlan) cleanAfter(edits []lake.Edit, parent, committed lake.Snapshot) cleanFiles {
	editOf := make(map[string]lake.Edit, len(edits))
	for _, edit := range edits {
		editOf[edit.Source] = edit
	}
	clean, before, after := cleanFiles{}, lake.FilesByID(parent.Files()), lake.FilesByID(committed.Files())
	for _, file := range s.Files {
		edit, successor := editOf[file.ID], after[file.ID]
		if edit.Added != nil {
			successor = after[edit.Added.Path]
		}
		// Another writer may have deleted rows from a file that was not read, which makes its row counts wrong.
		if was := before[file.ID]; successor != nil && was != nil && was.Deletes == file.Deletes {
			clean[cleanKey(successor.ID(), successor.Deletes)] = keyscan.RowCounts{
				Rows: file.Rows - edit.RowsRemoved, NullKeyRows: file.NullKeyRows - edit.NullKeyRowsRemoved,
			}
		}
	}
	return clean
}

const (
	// cleanFormat starts each record's file name, so that a release reads only records in its own format.
	cleanFormat = "clean-v2-"
	// cleanLifetime is how long a record is kept after the last run that wrote it.
	cleanLifetime = 60 * engines.Day
)

func (s *step) cleanPath() string {
	return filepath.Join(s.Resources.StateDir, cleanFormat+s.Rule.MatchDigest)
}

// loadCleanFiles returns nil if the record is missing or damaged, which leads to a full scan.
func (s *step) loadCleanFiles() cleanFiles {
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

// saveCleanFiles ignores errors, because a missing record only makes the next run slower.
func (s *step) saveCleanFiles(clean cleanFiles) {
	usesNow := func(condition expr.Expr) bool {
		return slices.ContainsFunc(condition.Literals(), func(value expr.Literal) bool { return value.IsRelative })
	}
	// A filter that uses now() is different in every run, so its record could never be reused.
	if s.Resources.StateDir == "" || slices.ContainsFunc(slices.Concat(s.Rule.Filter, s.Rule.DeleteWhen), usesNow) || os.MkdirAll(s.Resources.StateDir, 0o700) != nil {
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
	clean := s.loadCleanFiles()
	var newScans, cleanScans []*keyscan.FileScan
	touched := map[*lake.Partition]bool{}
	for _, file := range files.Files {
		if len(clean) > 0 && file.File().Listing == "" {
			file.RowCounts, file.IsClean = clean[cleanKey(file.ID, file.Deletes)]
		}
		if file.IsClean {
			cleanScans = append(cleanScans, file)
		} else {
			file.NeedsRead, touched[file.File().Partition] = true, true
			newScans = append(newScans, file)
		}
	}
	if s.partitionsHaveDisjointKeys(files.Files) {
		cleanScans = slices.DeleteFunc(cleanScans, func(file *keyscan.FileScan) bool { return !touched[file.File().Partition] })
	}
	if len(newScans) == 0 || len(cleanScans) == 0 {
		return nil
	}
	overlapping, err := s.Overlapping(ctx, snapshot, cleanScans, newScans)
	for _, file := range overlapping {
		file.NeedsRead = true
	}
	return err
}
