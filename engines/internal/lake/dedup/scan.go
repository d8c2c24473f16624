// Package dedup removes duplicate rows from a lakehouse table: it scans the keys, on one worker or many,
// writes deletes or new files for the rows to remove, and commits them once.
package dedup

import (
	"cmp"
	"context"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/faults"
)

// rowsPerRanking is how many rows are ranked at a time when partitions share no key: enough to keep all cores
// busy, and few enough to fit in memory.
const rowsPerRanking = 4 << 20

// step is one attempt at one step of a deduplication.
type step struct {
	keyscan.Scanner
	job engines.Job
	// indexes is set only by Scan, and may be nil.
	indexes *keyscan.IndexFolder
}

func newStep(base *lake.Step, job engines.Job) (*step, error) {
	bound, err := keyscan.NewRule(job, base.Info)
	return &step{Scanner: keyscan.Scanner{Step: base, Rule: bound}, job: job}, err
}

// Scan counts the duplicates, and saves the rows to remove for Delete. If the table is too large for one worker,
// it only returns a plan for a distributed scan.
func Scan(ctx context.Context, base *lake.Step, job engines.Job) (engines.ScanResult, error) {
	s, err := newStep(base, job)
	if err != nil {
		return engines.ScanResult{}, err
	}
	s.Attempt.Report(engines.Progress{Doing: "listing files"})
	snapshot, err := s.Table.Snapshot(ctx, s.Info.Current)
	if err != nil {
		return engines.ScanResult{}, err
	}
	if err := faults.At(ctx, faults.Scanning); err != nil {
		return engines.ScanResult{}, err
	}
	if err := s.maintainTombstones(ctx); err != nil {
		return engines.ScanResult{}, err
	}
	files, err := s.planScan(snapshot)
	if err != nil {
		return engines.ScanResult{}, err
	}
	if err := s.chooseFiles(ctx, snapshot, files); err != nil {
		return engines.ScanResult{}, err
	}
	if files.Order, err = s.ReadWriteOrder(ctx, files.toRead()); err != nil {
		return engines.ScanResult{}, err
	}
	s.Rule.UseWriteOrder(files.Order)
	s.indexes = s.OpenIndexFolder(ctx, files.Files)
	if !job.Preview && s.needsManyWorkers(files.toRead()) {
		return s.distribute(ctx, files)
	}

	stats, topKeys, err := s.rankAll(ctx, snapshot, files)
	if err != nil {
		return engines.ScanResult{}, err
	}
	found, err := s.finishScan(ctx, files, stats)
	if err != nil {
		return engines.ScanResult{}, err
	}
	found.Samples, err = s.samples(ctx, topKeys)
	return found, err
}

// needsManyWorkers leaves out the files whose keys can be looked up. A distributed scan makes no indexes, so one worker
// makes them if that is all that there is to do.
func (s *step) needsManyWorkers(files []*keyscan.FileScan) bool {
	if s.Resources.SplitRows == 0 || keyscan.CountRows(files) <= s.Resources.SplitRows {
		return false
	}
	toLookUp, toRead := s.SplitByIndex(s.indexes, files)
	unindexed := slices.DeleteFunc(toLookUp, s.indexes.Has)
	if !s.indexes.HasRoomFor(unindexed) {
		toRead = append(toRead, unindexed...)
	}
	return keyscan.CountRows(toRead) > s.Resources.SplitRows
}

// finishScan builds the result of a completed scan. It saves the plan to scratch if Delete will need it, and
// records the files as clean if they have no duplicates.
func (s *step) finishScan(ctx context.Context, files *scanPlan, ranked engines.Stats) (engines.ScanResult, error) {
	found := s.Rule.NewScanResult(files.totalStats(ranked))
	found.Snapshot, found.Reversible, found.KeptFor = files.Snapshot, true, s.undoWindow()
	if found.RowsToRemove == 0 {
		s.saveCleanFiles(files.clean())
		return found, nil
	}
	found.Warnings = append(found.Warnings, s.guards(s.Info)...)
	if s.job.Preview || engines.Refusal(s.job.Table, found.Warnings) != nil {
		return found, nil
	}
	return found, lake.SaveScratch(ctx, s.Scratch, scanPlanName(found), files)
}

func scanPlanName(found engines.ScanResult) string { return "survey-" + found.Snapshot }

// partitionsHaveDisjointKeys reports whether no key can be in two of the files' partitions.
func (s *step) partitionsHaveDisjointKeys(files []*keyscan.FileScan) bool {
	if len(files) == 0 {
		return false
	}
	first := files[0].File().Partition
	return s.Rule.PartitionsHaveDisjointKeys(first) &&
		!slices.ContainsFunc(files, func(other *keyscan.FileScan) bool { return other.File().Partition.Scheme != first.Scheme })
}

func (s *step) rankAll(ctx context.Context, snapshot lake.Snapshot, files *scanPlan) (engines.Stats, []sampledKey, error) {
	toRead := files.toRead()
	rankings := [][]*keyscan.FileScan{toRead}
	if s.partitionsHaveDisjointKeys(toRead) {
		rankings = batches(slices.Concat(byPartitionOf(toRead)...), rowsPerRanking, samePartition)
	}
	progress := lake.NewProgressMeter(s.Attempt, "reading keys", keyscan.CountRows(toRead), "rows")
	var stats engines.Stats
	var topKeys []sampledKey
	members, firstRow := &memberWriter{scratch: s.Scratch}, int64(0)
	for _, together := range rankings {
		result, err := s.rankBatch(ctx, snapshot, together, progress, func(found []rank.Member) {
			members.add(ctx, found, func(row int64) int64 { return firstRow + row })
		})
		if err = cmp.Or(err, members.err); err != nil {
			return engines.Stats{}, nil, err
		}
		stats.Add(result.Stats)
		topKeys = mergeTopKeys(topKeys, result.TopKeys, together, s.job.Samples)
		firstRow += keyscan.CountRows(together)
	}
	keyscan.NumberRows(slices.Concat(rankings...))
	files.Members = members.list
	return stats, topKeys, nil
}

// rowsToRank estimates how many of the files' rows the ranker will be given.
func (s *step) rowsToRank(files []*keyscan.FileScan) int64 {
	toLookUp, toRead := s.SplitByIndex(s.indexes, files)
	return min(keyscan.CountRows(files), 2*keyscan.CountRows(toRead)+keyscan.CountRows(slices.DeleteFunc(toLookUp, s.indexes.Has)))
}

func (s *step) newRanker(ctx context.Context, rows int64) *rank.Ranker {
	ranker := rank.New(ctx, s.Rule.Layout, rows, s.Resources)
	if !s.Rule.Layout.Ordered {
		ranker.CountUndecided(s.Rule.WriteOrder.UncertainFrom())
	}
	return ranker
}

// rankBatch ranks the files together. It sets their row counts. Unless this is a preview, it also sets their
// losers and passes the members on.
func (s *step) rankBatch(
	ctx context.Context, snapshot lake.Snapshot, files []*keyscan.FileScan, progress *lake.ProgressMeter, onMembers func([]rank.Member),
) (rank.Result, error) {
	rows := keyscan.NumberRows(files)
	if rows == 0 {
		return rank.Result{}, nil
	}
	ranker := s.newRanker(ctx, s.rowsToRank(files))
	defer ranker.Close()
	if err := s.FeedIncrementally(ctx, ranker, s.indexes, files, snapshot.Deleted, progress); err != nil {
		return rank.Result{}, err
	}
	if err := s.feedTombstones(ctx, ranker); err != nil {
		return rank.Result{}, err
	}
	if s.job.Preview {
		return ranker.Rank(ctx, min(s.job.Samples, engines.MaxSamples), func([]rank.Member) {})
	}
	losers := keyscan.NewDenseSet(rows)
	result, err := ranker.Rank(ctx, 0, func(found []rank.Member) {
		losers.Add(found)
		onMembers(found)
	})
	keyscan.AssignLosers(files, rows, losers.All)
	return result, err
}
