package dedup

import (
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
)

// scanPlan lists the files that may match the filter, in write order, with what the scan found in each.
type scanPlan struct {
	Snapshot string
	// RankDigest identifies the rule that the files were ranked by. See keyscan.BoundRule.
	RankDigest string
	Files      []*keyscan.FileScan
	Order      keyscan.WriteOrder
}

func (s *step) planScan(snapshot lake.Snapshot) (*scanPlan, error) {
	plan := &scanPlan{Snapshot: s.Info.Current, RankDigest: s.Rule.RankDigest}
	for _, file := range lake.InWriteOrder(snapshot.Files()) {
		if file.Listing != "" || file.Rows > 0 && lake.MayMatch(s.Rule.Conditions, snapshot, file) {
			plan.Files = append(plan.Files, keyscan.NewFileScan(file))
		}
	}
	return plan, lake.CheckRowsAddressable(s.job.Table, snapshot.Files())
}

// toRead returns the files that are ranked.
func (s *scanPlan) toRead() []*keyscan.FileScan {
	return slices.DeleteFunc(slices.Clone(s.Files), func(file *keyscan.FileScan) bool { return !file.NeedsRead })
}

// totalStats adds the row counts from reading the files to the statistics from ranking.
func (s *scanPlan) totalStats(ranked engines.Stats) engines.Stats {
	for _, file := range s.Files {
		ranked.Rows += file.Rows
		ranked.NullKeyRows += file.NullKeyRows
	}
	ranked.MaxCopies = max(ranked.MaxCopies, min(ranked.Rows, 1))
	return ranked
}

// attach looks the scanned files up in a snapshot. Every file must still be there with the same deletes, even one
// without losers, because another writer may have deleted a survivor from it.
func attach(name engines.TableName, files []*keyscan.FileScan, snapshot lake.Snapshot) error {
	live := lake.FilesByID(snapshot.Files())
	for _, file := range files {
		if !file.Attach(live[file.ID]) {
			return engines.Outdated.Errorf("%s: another writer removed or rewrote rows of %s after the scan.", name, file.ID)
		}
	}
	return nil
}
