package dedup

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"io"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/parallel"
)

// A distributed run has three stages. As its last action, each part saves a part result to scratch under a fixed
// name. If a part runs twice, either result is valid.
const (
	// Each mapStage part reads one batch of files, and divides their keys into shuffle partitions by hash.
	mapStage = "map"
	// Each reduceStage part ranks one shuffle partition from every batch, and groups the losers by batch.
	reduceStage = "reduce"
	// Each writeStage part writes the edits for one batch.
	writeStage = "write"

	// Every map task's output has a section for every shuffle partition, so the product of the two must be
	// bounded.
	maxMapTasks, maxShufflePartitions = 1000, 1000
)

type (
	distributedPlan struct {
		Scan *scanPlan
		// BatchRows is the approximate number of rows in the batch of files that one map task reads.
		BatchRows         int64
		ShufflePartitions int
	}
	mapResult struct {
		ShuffleFile lake.SectionedFile
		RowCounts   []keyscan.RowCounts
	}
	reduceResult struct {
		LosersFile lake.SectionedFile
		Stats      engines.Stats
		// MemberChunks are those of a memberList.
		MemberChunks []string
	}
)

func (p distributedPlan) fileBatches() [][]*keyscan.FileScan {
	return batches(p.Scan.toRead(), p.BatchRows, never)
}

// distribute saves a distributed plan to scratch, and returns the stages that the workers must run.
func (s *step) distribute(ctx context.Context, files *scanPlan) (engines.ScanResult, error) {
	rows := keyscan.NumberRows(files.toRead())
	plan := distributedPlan{
		Scan: files, BatchRows: max(s.Resources.SplitRows, rows/maxMapTasks),
		ShufflePartitions: int(min(rows/s.Resources.SplitRows+1, maxShufflePartitions)),
	}
	fileBatches := len(plan.fileBatches())
	distribution := engines.Distribution{
		ID:           lake.NewToken(),
		ScanStages:   []engines.Stage{{Name: mapStage, Parts: fileBatches}, {Name: reduceStage, Parts: plan.ShufflePartitions}},
		DeleteStages: []engines.Stage{{Name: writeStage, Parts: fileBatches}},
	}
	return engines.ScanResult{Snapshot: files.Snapshot, Distribution: &distribution}, lake.SaveScratch(ctx, s.Scratch, distribution.ID, plan)
}

func loadDistributedPlan(ctx context.Context, base *lake.Step, job engines.Job, planID string) (*step, distributedPlan, error) {
	s, err := newStep(base, job)
	if err != nil {
		return nil, distributedPlan{}, err
	}
	plan, err := lake.LoadScratch[distributedPlan](ctx, s.Scratch, planID)
	if err == nil && plan.Scan.RankDigest != s.Rule.RankDigest {
		err = engines.Outdated.Errorf("%s: the table's columns changed during the scan.", job.Table)
	}
	if err == nil {
		s.Rule.UseWriteOrder(plan.Scan.Order)
	}
	return s, plan, err
}

// RunPart does one part of a distributed run.
func RunPart(ctx context.Context, base *lake.Step, job engines.Job, part engines.Part) error {
	s, plan, err := loadDistributedPlan(ctx, base, job, part.Plan)
	if err != nil {
		return err
	}
	if err := faults.At(ctx, faults.RunningPart); err != nil {
		return err
	}
	switch part.Stage {
	case mapStage:
		return s.runMapTask(ctx, plan, part)
	case reduceStage:
		return s.runReduceTask(ctx, plan, part)
	case writeStage:
		return s.runWriteTask(ctx, plan, part)
	}
	return engines.Failed.Errorf("A scan has no stage %q. Run the same release of onerow on all workers.", part.Stage)
}

func (s *step) runMapTask(ctx context.Context, plan distributedPlan, part engines.Part) error {
	files := plan.fileBatches()[part.Index]
	snapshot, err := s.attach(ctx, plan.Scan, files)
	if err != nil {
		return err
	}
	partitioner := rank.NewPartitioner(ctx, s.Rule.Layout, plan.ShufflePartitions, s.Resources)
	defer partitioner.Close()
	if err := s.Feed(ctx, partitioner, files, snapshot.Deleted, lake.NewProgressMeter(s.Attempt, "reading keys", keyscan.CountRows(files), "rows")); err != nil {
		return err
	}
	if part.Index == 0 {
		if err := s.feedTombstones(ctx, partitioner); err != nil {
			return err
		}
	}
	var partResult mapResult
	if partResult.ShuffleFile, err = s.Scratch.WriteSections(ctx, plan.ShufflePartitions, partitioner.WritePartition); err != nil {
		return err
	}
	for _, file := range files {
		partResult.RowCounts = append(partResult.RowCounts, file.RowCounts)
	}
	return lake.SavePartResult(ctx, s.Step, part, partResult, s.Scratch.Path(partResult.ShuffleFile.Name))
}

func (s *step) runReduceTask(ctx context.Context, plan distributedPlan, part engines.Part) error {
	fileBatches, files := plan.fileBatches(), plan.Scan.toRead()
	mapResults, err := lake.LoadPartResults[mapResult](ctx, s.Step, part.Plan, mapStage, len(fileBatches))
	if err != nil {
		return err
	}
	ranker := s.newRanker(ctx, keyscan.CountRows(files)/int64(plan.ShufflePartitions))
	defer ranker.Close()
	progress := lake.NewProgressMeter(s.Attempt, "ranking keys", int64(len(mapResults)), "parts")
	err = parallel.WithState(ctx, runtime.GOMAXPROCS(0), mapResults, func() func(context.Context, mapResult) error {
		writer := ranker.NewWriter()
		return func(ctx context.Context, batch mapResult) error {
			defer progress.Add(1)
			return s.Scratch.ReadSection(ctx, batch.ShuffleFile, part.Index, writer.AddPartition)
		}
	})
	if err != nil {
		return err
	}
	losers := &keyscan.SparseSet{Rows: keyscan.CountRows(files)}
	members := &memberWriter{scratch: s.Scratch}
	result, err := ranker.Rank(ctx, 0, func(found []rank.Member) {
		losers.Add(found)
		members.add(ctx, found, func(row int64) int64 { return row })
	})
	members.save(ctx, members.list.Tail)
	if err = cmp.Or(err, members.err); err != nil {
		return err
	}
	keyscan.AssignLosers(files, losers.Rows, losers.All)

	partResult := reduceResult{Stats: result.Stats, MemberChunks: members.list.Chunks}
	partResult.LosersFile, err = s.Scratch.WriteSections(ctx, len(fileBatches), func(batch int, out io.Writer) error {
		found := make([]keyscan.Losers, len(fileBatches[batch]))
		for i, file := range fileBatches[batch] {
			found[i] = file.Losers
		}
		return gob.NewEncoder(out).Encode(found)
	})
	if err != nil {
		return err
	}
	written := []string{s.Scratch.Path(partResult.LosersFile.Name)}
	for _, name := range partResult.MemberChunks {
		written = append(written, s.Scratch.Path(name))
	}
	return lake.SavePartResult(ctx, s.Step, part, partResult, written...)
}

// Gather adds up what the parts of a distributed scan found.
func Gather(ctx context.Context, base *lake.Step, job engines.Job, distribution engines.Distribution) (engines.ScanResult, error) {
	s, plan, err := loadDistributedPlan(ctx, base, job, distribution.ID)
	if err != nil {
		return engines.ScanResult{}, err
	}
	fileBatches := plan.fileBatches()
	mapResults, err := lake.LoadPartResults[mapResult](ctx, s.Step, distribution.ID, mapStage, len(fileBatches))
	if err != nil {
		return engines.ScanResult{}, err
	}
	for batch, files := range fileBatches {
		for i, file := range files {
			file.RowCounts = mapResults[batch].RowCounts[i]
		}
	}
	ranked, err := lake.LoadPartResults[reduceResult](ctx, s.Step, distribution.ID, reduceStage, plan.ShufflePartitions)
	if err != nil {
		return engines.ScanResult{}, err
	}
	var stats engines.Stats
	for _, reduced := range ranked {
		stats.Add(reduced.Stats)
		plan.Scan.Members.Chunks = append(plan.Scan.Members.Chunks, reduced.MemberChunks...)
	}
	found, err := s.finishScan(ctx, plan.Scan, stats)
	found.Distribution = &distribution
	return found, err
}

func (s *step) runWriteTask(ctx context.Context, plan distributedPlan, part engines.Part) error {
	files := plan.fileBatches()[part.Index]
	snapshot, err := s.attach(ctx, plan.Scan, files)
	if err != nil {
		return err
	}
	ranked, err := lake.LoadPartResults[reduceResult](ctx, s.Step, part.Plan, reduceStage, plan.ShufflePartitions)
	if err != nil {
		return err
	}
	for _, reduced := range ranked {
		if err := s.Scratch.ReadSection(ctx, reduced.LosersFile, part.Index, func(in *io.SectionReader) error { return addLosers(files, in) }); err != nil {
			return err
		}
	}
	prefix := lake.AttemptPrefix(s.job.ID())
	edits, err := s.writeEdits(ctx, snapshot, files, prefix, 0)
	if err != nil {
		return err
	}
	return lake.SavePartResult(ctx, s.Step, part, edits, lake.PathPrefixes(s.Info, prefix)...)
}

func addLosers(files []*keyscan.FileScan, in *io.SectionReader) error {
	var found []keyscan.Losers
	if err := gob.NewDecoder(bufio.NewReaderSize(in, int(min(in.Size(), 8<<20)))).Decode(&found); err != nil {
		return err
	}
	for i, more := range found {
		if more.Positions != nil {
			losers := &files[i].Losers
			if losers.Positions == nil {
				losers.Positions = roaring.New()
			}
			losers.Positions.Or(more.Positions)
			losers.NullKeys += more.NullKeys
		}
	}
	return nil
}

func (s *step) collectEdits(ctx context.Context, distribution engines.Distribution) ([]lake.Edit, error) {
	written, err := lake.LoadPartResults[[]lake.Edit](ctx, s.Step, distribution.ID, writeStage, distribution.DeleteStages[0].Parts)
	return slices.Concat(written...), err
}
