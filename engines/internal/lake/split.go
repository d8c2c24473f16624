package lake

import (
	"bufio"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/faults"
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
	plan struct {
		Survey *survey
		// LotRows is the size of the lots that the files to read are cut into.
		LotRows int64
		Shares  int
	}
	mapReceipt struct {
		Shares  sections
		Tallies []Tally
	}
	reduceReceipt struct {
		Lots  sections
		Stats engines.Stats
	}
)

func (p plan) lots() [][]*surveyed { return batches(p.Survey.toRead(), p.LotRows, never) }

func receiptName(split, stage string, index int) string {
	return fmt.Sprintf("%s-%s-%d", split, stage, index)
}

func (s *step) split(ctx context.Context, files *survey) (engines.Findings, error) {
	rows := number(files.toRead())
	made := plan{
		Survey: files, LotRows: max(s.resources.SplitRows, rows/mostLots),
		Shares: int(min(rows/s.resources.SplitRows+1, mostShares)),
	}
	lots := len(made.lots())
	split := engines.Split{
		ID:           newToken(),
		ScanStages:   []engines.Stage{{Name: mapStage, Parts: lots}, {Name: reduceStage, Parts: made.Shares}},
		DeleteStages: []engines.Stage{{Name: writeStage, Parts: lots}},
	}
	return engines.Findings{Snapshot: files.Snapshot, Split: &split}, save(ctx, s.scratch, split.ID, made)
}

func (e *Engine) beginPlan(ctx context.Context, job engines.Job, split string, attempt engines.Attempt) (*step, plan, error) {
	s, err := e.begin(ctx, job, attempt)
	if err != nil {
		return nil, plan{}, err
	}
	planned, err := restore[plan](ctx, s.scratch, split)
	if err == nil && planned.Survey.Choice != s.rule.choice {
		err = engines.Outdated.Errorf("%s: the table's columns changed during the scan.", job.Table)
	}
	if err == nil {
		s.rule.useWriteOrder(planned.Survey.Order)
	}
	return s, planned, err
}

// RunPart implements engines.Splitter.
func (e *Engine) RunPart(ctx context.Context, job engines.Job, part engines.Part, attempt engines.Attempt) error {
	if part.Stage == packStage {
		return e.runPackPart(ctx, job, part, attempt)
	}
	s, planned, err := e.beginPlan(ctx, job, part.Split, attempt)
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

// saveReceipt first makes sure that the attempt is still wanted, so that one that wakes up after
// its run has ended leaves nothing behind.
func saveReceipt[T any](ctx context.Context, s *step, part engines.Part, receipt T, leftovers ...string) error {
	if err := s.attempt.Save(ctx, s.attempt.Checkpoint()); err != nil {
		_ = removeAll(context.WithoutCancel(ctx), s.info.Store, leftovers...) // The error to report is the first.
		return err
	}
	return save(ctx, s.scratch, receiptName(part.Split, part.Stage, part.Index), receipt)
}

func receipts[T any](ctx context.Context, s *step, split, stage string, parts int) ([]T, error) {
	all := make([]T, parts)
	return all, eachWaiting(ctx, indexes(parts), func(ctx context.Context, index int) (err error) {
		all[index], err = restore[T](ctx, s.scratch, receiptName(split, stage, index))
		return err
	})
}

func (s *step) mapLot(ctx context.Context, planned plan, part engines.Part) error {
	files := planned.lots()[part.Index]
	snapshot, err := s.stillHolds(ctx, s.table, planned.Survey.Choice, files)
	if err != nil {
		return err
	}
	dealer := rank.NewDealer(ctx, s.rule.layout, planned.Shares, s.resources)
	defer dealer.Close()
	if err := s.feed(ctx, dealer, files, snapshot.Deleted, newMeter(s.attempt, "reading keys", span(files), "rows")); err != nil {
		return err
	}
	var receipt mapReceipt
	if receipt.Shares, err = s.scratch.writeSections(ctx, planned.Shares, dealer.WriteShare); err != nil {
		return err
	}
	for _, file := range files {
		receipt.Tallies = append(receipt.Tallies, file.Tally)
	}
	return saveReceipt(ctx, s, part, receipt, s.scratch.path(receipt.Shares.Name))
}

func (s *step) reduceShare(ctx context.Context, planned plan, part engines.Part) error {
	lots, files := planned.lots(), planned.Survey.toRead()
	dealt, err := receipts[mapReceipt](ctx, s, part.Split, mapStage, len(lots))
	if err != nil {
		return err
	}
	ranker := s.newRanker(ctx, span(files)/int64(planned.Shares))
	defer ranker.Close()
	progress := newMeter(s.attempt, "ranking keys", int64(len(dealt)), "parts")
	err = inParallel(ctx, dealt, func() func(context.Context, mapReceipt) error {
		writer := ranker.NewWriter()
		return func(ctx context.Context, lot mapReceipt) error {
			defer progress.add(1)
			return s.scratch.readSection(ctx, lot.Shares, part.Index, writer.AddShare)
		}
	})
	if err != nil {
		return err
	}
	losers := &sparseSet{rows: span(files)}
	result, err := ranker.Rank(ctx, 0, losers.add)
	if err != nil {
		return err
	}
	assignLosers(files, losers.rows, losers.all)

	receipt := reduceReceipt{Stats: result.Stats}
	receipt.Lots, err = s.scratch.writeSections(ctx, len(lots), func(lot int, out io.Writer) error {
		found := make([]Losers, len(lots[lot]))
		for i, file := range lots[lot] {
			found[i] = file.Losers
		}
		return gob.NewEncoder(out).Encode(found)
	})
	if err != nil {
		return err
	}
	return saveReceipt(ctx, s, part, receipt, s.scratch.path(receipt.Lots.Name))
}

// Gather implements engines.Splitter.
func (e *Engine) Gather(ctx context.Context, job engines.Job, split engines.Split, attempt engines.Attempt) (engines.Findings, error) {
	s, planned, err := e.beginPlan(ctx, job, split.ID, attempt)
	if err != nil {
		return engines.Findings{}, err
	}
	lots := planned.lots()
	dealt, err := receipts[mapReceipt](ctx, s, split.ID, mapStage, len(lots))
	if err != nil {
		return engines.Findings{}, err
	}
	for lot, files := range lots {
		for i, file := range files {
			file.Tally = dealt[lot].Tallies[i]
		}
	}
	ranked, err := receipts[reduceReceipt](ctx, s, split.ID, reduceStage, planned.Shares)
	if err != nil {
		return engines.Findings{}, err
	}
	var stats engines.Stats
	for _, share := range ranked {
		stats.Add(share.Stats)
	}
	found, err := s.conclude(ctx, planned.Survey, stats)
	found.Split = &split
	return found, err
}

func (s *step) writeLot(ctx context.Context, planned plan, part engines.Part) error {
	files := planned.lots()[part.Index]
	snapshot, err := s.stillHolds(ctx, s.table, planned.Survey.Choice, files)
	if err != nil {
		return err
	}
	ranked, err := receipts[reduceReceipt](ctx, s, part.Split, reduceStage, planned.Shares)
	if err != nil {
		return err
	}
	for _, share := range ranked {
		if err := s.scratch.readSection(ctx, share.Lots, part.Index, func(in *io.SectionReader) error { return addLosers(files, in) }); err != nil {
			return err
		}
	}
	prefix := attemptPrefix(s.job.ID())
	edits, err := s.writeEdits(ctx, snapshot, files, prefix)
	if err != nil {
		return err
	}
	return saveReceipt(ctx, s, part, edits, pathPrefixes(s.info, prefix)...)
}

func addLosers(files []*surveyed, in *io.SectionReader) error {
	var found []Losers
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

func (s *step) collectEdits(ctx context.Context, split engines.Split) ([]Edit, error) {
	written, err := receipts[[]Edit](ctx, s, split.ID, writeStage, split.DeleteStages[0].Parts)
	return slices.Concat(written...), err
}
