package dedup

import (
	"bufio"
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

// A split run has three stages. Each part leaves a receipt in scratch, under a fixed name, as
// the last thing that it does; a part that runs twice leaves one that is just as good.
const (
	// mapStage reads one lot of files, and deals their keys into shares.
	mapStage = "map"
	// reduceStage ranks one share of every lot, and sorts the losers back into lots.
	reduceStage = "reduce"
	// writeStage writes the edits for one lot.
	writeStage = "write"

	// Every share has a section in every lot's file, so their product must stay in bounds.
	mostLots, mostShares = 1000, 1000
)

type (
	distributedPlan struct {
		Survey *scanPlan
		// LotRows is the size of the lots that the files to read are cut into.
		LotRows int64
		Shares  int
	}
	mapReceipt struct {
		Shares  lake.Sections
		Tallies []keyscan.Tally
	}
	reduceReceipt struct {
		Lots  lake.Sections
		Stats engines.Stats
	}
)

func (p distributedPlan) lots() [][]*keyscan.FileScan {
	return batches(p.Survey.toRead(), p.LotRows, never)
}

func (s *step) split(ctx context.Context, files *scanPlan) (engines.ScanResult, error) {
	rows := keyscan.NumberRows(files.toRead())
	made := distributedPlan{
		Survey: files, LotRows: max(s.Resources.SplitRows, rows/mostLots),
		Shares: int(min(rows/s.Resources.SplitRows+1, mostShares)),
	}
	lots := len(made.lots())
	split := engines.Distribution{
		ID:           lake.NewToken(),
		ScanStages:   []engines.Stage{{Name: mapStage, Parts: lots}, {Name: reduceStage, Parts: made.Shares}},
		DeleteStages: []engines.Stage{{Name: writeStage, Parts: lots}},
	}
	return engines.ScanResult{Snapshot: files.Snapshot, Distribution: &split}, lake.SaveScratch(ctx, s.Scratch, split.ID, made)
}

func beginPlan(ctx context.Context, base *lake.Step, job engines.Job, split string) (*step, distributedPlan, error) {
	s, err := newStep(base, job)
	if err != nil {
		return nil, distributedPlan{}, err
	}
	planned, err := lake.LoadScratch[distributedPlan](ctx, s.Scratch, split)
	if err == nil && planned.Survey.Choice != s.Rule.Choice {
		err = engines.Outdated.Errorf("%s: the table's columns changed during the scan.", job.Table)
	}
	if err == nil {
		s.Rule.UseWriteOrder(planned.Survey.Order)
	}
	return s, planned, err
}

// RunPart does one part of a distributed run.
func RunPart(ctx context.Context, base *lake.Step, job engines.Job, part engines.Part) error {
	s, planned, err := beginPlan(ctx, base, job, part.Plan)
	if err != nil {
		return err
	}
	if err := faults.At(ctx, faults.RunningPart); err != nil {
		return err
	}
	switch part.Stage {
	case mapStage:
		return s.mapLot(ctx, planned, part)
	case reduceStage:
		return s.reduceShare(ctx, planned, part)
	case writeStage:
		return s.writeLot(ctx, planned, part)
	}
	return engines.Failed.Errorf("A scan has no stage %q. Run the same release of onerow on all workers.", part.Stage)
}

func (s *step) mapLot(ctx context.Context, planned distributedPlan, part engines.Part) error {
	files := planned.lots()[part.Index]
	snapshot, err := s.stillHolds(ctx, s.Table, planned.Survey.Choice, files)
	if err != nil {
		return err
	}
	dealer := rank.NewDealer(ctx, s.Rule.Layout, planned.Shares, s.Resources)
	defer dealer.Close()
	if err := s.Feed(ctx, dealer, files, snapshot.Deleted, lake.NewProgressMeter(s.Attempt, "reading keys", keyscan.CountRows(files), "rows")); err != nil {
		return err
	}
	var receipt mapReceipt
	if receipt.Shares, err = s.Scratch.WriteSections(ctx, planned.Shares, dealer.WriteShare); err != nil {
		return err
	}
	for _, file := range files {
		receipt.Tallies = append(receipt.Tallies, file.Tally)
	}
	return lake.SavePartResult(ctx, s.Step, part, receipt, s.Scratch.Path(receipt.Shares.Name))
}

func (s *step) reduceShare(ctx context.Context, planned distributedPlan, part engines.Part) error {
	lots, files := planned.lots(), planned.Survey.toRead()
	dealt, err := lake.LoadPartResults[mapReceipt](ctx, s.Step, part.Plan, mapStage, len(lots))
	if err != nil {
		return err
	}
	ranker := s.newRanker(ctx, keyscan.CountRows(files)/int64(planned.Shares))
	defer ranker.Close()
	progress := lake.NewProgressMeter(s.Attempt, "ranking keys", int64(len(dealt)), "parts")
	err = parallel.WithState(ctx, runtime.GOMAXPROCS(0), dealt, func() func(context.Context, mapReceipt) error {
		writer := ranker.NewWriter()
		return func(ctx context.Context, lot mapReceipt) error {
			defer progress.Add(1)
			return s.Scratch.ReadSection(ctx, lot.Shares, part.Index, writer.AddShare)
		}
	})
	if err != nil {
		return err
	}
	losers := &keyscan.SparseSet{Rows: keyscan.CountRows(files)}
	result, err := ranker.Rank(ctx, 0, losers.Add)
	if err != nil {
		return err
	}
	keyscan.AssignLosers(files, losers.Rows, losers.All)

	receipt := reduceReceipt{Stats: result.Stats}
	receipt.Lots, err = s.Scratch.WriteSections(ctx, len(lots), func(lot int, out io.Writer) error {
		found := make([]keyscan.Losers, len(lots[lot]))
		for i, file := range lots[lot] {
			found[i] = file.Losers
		}
		return gob.NewEncoder(out).Encode(found)
	})
	if err != nil {
		return err
	}
	return lake.SavePartResult(ctx, s.Step, part, receipt, s.Scratch.Path(receipt.Lots.Name))
}

// Gather adds up what the parts of a distributed scan found.
func Gather(ctx context.Context, base *lake.Step, job engines.Job, split engines.Distribution) (engines.ScanResult, error) {
	s, planned, err := beginPlan(ctx, base, job, split.ID)
	if err != nil {
		return engines.ScanResult{}, err
	}
	lots := planned.lots()
	dealt, err := lake.LoadPartResults[mapReceipt](ctx, s.Step, split.ID, mapStage, len(lots))
	if err != nil {
		return engines.ScanResult{}, err
	}
	for lot, files := range lots {
		for i, file := range files {
			file.Tally = dealt[lot].Tallies[i]
		}
	}
	ranked, err := lake.LoadPartResults[reduceReceipt](ctx, s.Step, split.ID, reduceStage, planned.Shares)
	if err != nil {
		return engines.ScanResult{}, err
	}
	var stats engines.Stats
	for _, share := range ranked {
		stats.Add(share.Stats)
	}
	found, err := s.conclude(ctx, planned.Survey, stats)
	found.Distribution = &split
	return found, err
}

func (s *step) writeLot(ctx context.Context, planned distributedPlan, part engines.Part) error {
	files := planned.lots()[part.Index]
	snapshot, err := s.stillHolds(ctx, s.Table, planned.Survey.Choice, files)
	if err != nil {
		return err
	}
	ranked, err := lake.LoadPartResults[reduceReceipt](ctx, s.Step, part.Plan, reduceStage, planned.Shares)
	if err != nil {
		return err
	}
	for _, share := range ranked {
		if err := s.Scratch.ReadSection(ctx, share.Lots, part.Index, func(in *io.SectionReader) error { return addLosers(files, in) }); err != nil {
			return err
		}
	}
	prefix := lake.AttemptPrefix(s.job.ID())
	edits, err := s.writeEdits(ctx, snapshot, files, prefix)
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

func (s *step) collectEdits(ctx context.Context, split engines.Distribution) ([]lake.Edit, error) {
	written, err := lake.LoadPartResults[[]lake.Edit](ctx, s.Step, split.ID, writeStage, split.DeleteStages[0].Parts)
	return slices.Concat(written...), err
}
