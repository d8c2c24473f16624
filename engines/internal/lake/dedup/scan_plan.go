package dedup

import (
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
)

// scanPlan is what a scan knows of each file that its filter may admit, in the order of writing.
type scanPlan struct {
	Snapshot string
	// Choice is that of the rule that the files were ranked by.
	Choice string
	Files  []*keyscan.FileScan
	Order  keyscan.WriteOrder
}

func (s *step) survey(snapshot lake.Snapshot) (*scanPlan, error) {
	made := &scanPlan{Snapshot: s.Info.Current, Choice: s.Rule.Choice}
	for _, file := range lake.InWriteOrder(snapshot.Files()) {
		if file.Listing != "" || file.Rows > 0 && lake.MayMatch(s.Rule.Conditions, snapshot, file) {
			made.Files = append(made.Files, keyscan.NewFileScan(file))
		}
	}
	return made, lake.CheckFiles(s.job.Table, snapshot.Files())
}

// toRead returns the files that are ranked.
func (s *scanPlan) toRead() []*keyscan.FileScan {
	return slices.DeleteFunc(slices.Clone(s.Files), func(file *keyscan.FileScan) bool { return !file.Read })
}

// total completes what ranking counted with what reading did.
func (s *scanPlan) total(ranked engines.Stats) engines.Stats {
	for _, file := range s.Files {
		ranked.Rows += file.Rows
		ranked.NullKeyRows += file.NullKeyRows
	}
	ranked.MaxCopies = max(ranked.MaxCopies, min(ranked.Rows, 1))
	return ranked
}

// attach finds the files in a snapshot. All of them must be there, with the deletes that they had,
// also those that lose nothing: a survivor that another writer deleted may be among them.
func attach(name engines.TableName, files []*keyscan.FileScan, snapshot lake.Snapshot) error {
	live := lake.ByID(snapshot.Files())
	for _, file := range files {
		if !file.Attach(live[file.ID]) {
			return engines.Outdated.Errorf("%s: another writer removed or rewrote rows of %s after the scan.", name, file.ID)
		}
	}
	return nil
}
