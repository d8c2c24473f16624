package lake

import (
	"context"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/faults"
)

// rowsPerRanking is how many rows of partitions that share no key are ranked at a time:
// enough to keep all cores busy, and few enough to stay in memory.
const rowsPerRanking = 4 << 20

// Scan implements engines.Engine.
func (e *Engine) Scan(ctx context.Context, job engines.Job, attempt engines.Attempt) (engines.Findings, error) {
	s, err := e.begin(ctx, job, attempt)
	if err != nil {
		return engines.Findings{}, err
	}
	attempt.Report(engines.Progress{Doing: "listing files"})
	snapshot, err := s.table.Snapshot(ctx, s.info.Current)
	if err != nil {
		return engines.Findings{}, err
	}
	if err := faults.At(ctx, faults.Scanning); err != nil {
		return engines.Findings{}, err
	}
	files, err := s.survey(snapshot)
	if err != nil {
		return engines.Findings{}, err
	}
	if err := s.chooseFiles(ctx, snapshot, files); err != nil {
		return engines.Findings{}, err
	}
	if files.Order, err = s.readWriteOrder(ctx, files.toRead()); err != nil {
		return engines.Findings{}, err
	}
	s.rule.useWriteOrder(files.Order)
	if limit := s.resources.SplitRows; limit > 0 && !job.Preview && span(files.toRead()) > limit {
		return s.split(ctx, files)
	}

	stats, worst, err := s.rankAll(ctx, snapshot, files)
	if err != nil {
		return engines.Findings{}, err
	}
	found, err := s.conclude(ctx, files, stats)
	if err != nil {
		return engines.Findings{}, err
	}
	found.Samples, err = s.samples(ctx, worst)
	return found, err
}

// conclude turns a finished survey into findings, and keeps it for whoever needs it next.
func (s *step) conclude(ctx context.Context, files *survey, ranked engines.Stats) (engines.Findings, error) {
	found := s.rule.Findings(files.total(ranked))
	found.Snapshot, found.Reversible, found.KeptFor = files.Snapshot, true, s.undoWindow()
	if found.RowsToRemove == 0 {
		s.remember(files.clean())
		return found, nil
	}
	found.Warnings = append(found.Warnings, s.guards(s.info)...)
	if s.job.Preview || engines.Refusal(s.job.Table, found.Warnings) != nil {
		return found, nil
	}
	return found, save(ctx, s.scratch, surveyName(found), files)
}

func surveyName(found engines.Findings) string { return "survey-" + found.Snapshot }

// partitionsApart reports whether no key can be in two of the files' partitions.
func (s *step) partitionsApart(files []*surveyed) bool {
	if len(files) == 0 {
		return false
	}
	first := files[0].file.Partition
	return s.rule.keepsApart(first) &&
		!slices.ContainsFunc(files, func(other *surveyed) bool { return other.file.Partition.Scheme != first.Scheme })
}

func (s *step) rankAll(ctx context.Context, snapshot Snapshot, files *survey) (engines.Stats, []sampledKey, error) {
	toRead := files.toRead()
	rankings := [][]*surveyed{toRead}
	if s.partitionsApart(toRead) {
		rankings = batches(groupByPartition(toRead), rowsPerRanking, samePartition)
	}
	progress := newMeter(s.attempt, "reading keys", span(toRead), "rows")
	var stats engines.Stats
	var worst []sampledKey
	for _, together := range rankings {
		result, err := s.rankTogether(ctx, snapshot, together, progress)
		if err != nil {
			return engines.Stats{}, nil, err
		}
		stats.Add(result.Stats)
		worst = worstOf(worst, result.Worst, together, s.job.Samples)
	}
	return stats, worst, nil
}

func (s *step) newRanker(ctx context.Context, rows int64) *rank.Ranker {
	ranker := rank.New(ctx, s.rule.layout, rows, s.resources)
	if !s.rule.layout.Ordered {
		ranker.CountUndecided(s.rule.writeOrder.uncertainFrom())
	}
	return ranker
}

// rankTogether fills in the files' tallies and, unless this is a preview, their losers.
func (s *step) rankTogether(ctx context.Context, snapshot Snapshot, files []*surveyed, progress *meter) (rank.Result, error) {
	rows := number(files)
	ranker := s.newRanker(ctx, rows)
	defer ranker.Close()
	if err := s.feed(ctx, ranker, files, snapshot.Deleted, progress); err != nil {
		return rank.Result{}, err
	}
	if s.job.Preview {
		return ranker.Rank(ctx, min(s.job.Samples, engines.MaxSamples), func([]rank.Row) {})
	}
	losers := newDenseSet(rows)
	result, err := ranker.Rank(ctx, 0, losers.add)
	assignLosers(files, rows, losers.all)
	return result, err
}
