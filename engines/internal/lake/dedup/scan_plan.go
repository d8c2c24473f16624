package dedup

import (
	"context"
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
	Members    memberList
}

func (s *step) planScan(snapshot lake.Snapshot) (*scanPlan, error) {
	plan := &scanPlan{Snapshot: s.Info.Current, RankDigest: s.Rule.RankDigest}
	for _, file := range lake.InWriteOrder(snapshot.Files()) {
		if file.Listing != "" || file.Rows > 0 && lake.MayMatch(s.Rule.Conditions, snapshot, file) {
			plan.Files = append(plan.Files, keyscan.NewFileScan(file))
		}
	}
	if keyscan.CountRows(plan.Files) > maxRows/2 {
		return nil, engines.Refused.Errorf("%s: one run takes at most %d rows. Take a part of the table at a time, with --where.", s.job.Table, maxRows/2)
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

// attach looks files up in the snapshot that the plan was made from, and returns that snapshot.
func (s *step) attach(ctx context.Context, plan *scanPlan, files []*keyscan.FileScan) (lake.Snapshot, error) {
	if err := s.checkDefinition(s.Info, plan.RankDigest); err != nil {
		return nil, err
	}
	snapshot, err := s.Table.Snapshot(ctx, plan.Snapshot)
	if err != nil {
		return nil, err
	}
	live := lake.FilesByID(snapshot.Files())
	for _, file := range files {
		if live[file.ID] == nil {
			return nil, engines.Outdated.Errorf("%s: snapshot %s no longer has %s.", s.job.Table, plan.Snapshot, file.ID)
		}
		file.Attach(live[file.ID])
	}
	return snapshot, nil
}
