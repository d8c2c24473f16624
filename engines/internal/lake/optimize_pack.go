package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

const (
	// leastPackMemory is what a merge takes even where the allowance has nothing left.
	leastPackMemory = 4 << 20
	// memoryPerMerge is how much of the limit it takes for one more merge to go on at once.
	memoryPerMerge = 96 << 20
)

// packed is files that hold exactly the live rows of others.
type packed struct {
	Inputs  []*surveyed
	Outputs []*columns.Summary
	// Definition is that of the table for which they were written.
	Definition string
}

// definitionOf changes when a column is added or the sort order changes. A file written before
// that might lack the column's values, or claim the wrong order.
func definitionOf(info Info) string {
	parts := []string{asJSON(info.Schema)}
	for _, field := range info.SortOrder {
		parts = append(parts, fmt.Sprint(field.Path.Leaf().ID, field.Descending, field.NullsLast, field.Name))
	}
	return digest(parts...)
}

// packer is one attempt at one part of an optimize.
type packer struct {
	*step
	layout   layout
	snapshot Snapshot
	prefix   string
	// sharers is how many merges go on at once.
	sharers  int64
	written  atomic.Int64
	progress *meter
}

func (e *Engine) runPackPart(ctx context.Context, job engines.Job, part engines.Part, attempt engines.Attempt) error {
	table, err := e.loadOwn(ctx, job.Table, job.TableID)
	if err != nil {
		return err
	}
	s := e.stepOn(table, job, attempt)
	plan, err := restore[packPlan](ctx, s.scratch, part.Split)
	if err != nil {
		return err
	}
	if err := faults.At(ctx, faults.RunningPart); err != nil {
		return err
	}
	p := &packer{step: s, layout: plan.Layout, prefix: attemptPrefix(job.ID())}
	if p.snapshot, err = table.Snapshot(ctx, s.info.Current); err != nil {
		return err
	}
	// Nothing is written yet, so a file is taken as it is now, and one that has gone is left out.
	live, todo := byID(p.snapshot.Files()), plan.Parts[part.Index]
	for i, group := range todo {
		todo[i] = slices.DeleteFunc(group, func(file *surveyed) bool { return live[file.ID] == nil })
		for _, file := range todo[i] {
			file.file, file.Deletes = live[file.ID], live[file.ID].Deletes
		}
	}
	p.sharers = max(min(int64(len(todo)), int64(runtime.GOMAXPROCS(0)), p.resources.Memory.Limit()/memoryPerMerge), 1)
	p.progress = newMeter(attempt, "packing files", int64(len(slices.Concat(todo...))), "files")

	done := make([][]packed, len(todo))
	pack := func(ctx context.Context, i int) (err error) {
		done[i], err = p.packGroup(ctx, todo[i])
		return err
	}
	if err := inParallelOn(ctx, int(p.sharers), indexes(len(todo)), func() func(context.Context, int) error { return pack }); err != nil {
		return err
	}
	return saveReceipt(ctx, s, part, slices.Concat(done...), storage.Join(s.info.DataFolder, p.prefix))
}

// alike is files that can be merged.
type alike struct {
	shape *columns.Shape
	files []*surveyed
}

func (p *packer) packGroup(ctx context.Context, group []*surveyed) ([]packed, error) {
	sets, err := p.sortByShape(ctx, group)
	if err != nil {
		return nil, err
	}
	var done []packed
	for _, set := range sets {
		if set.shape.IsEmpty() || len(set.files) == 1 && !p.layout.needsRewriting(set.files[0].file) {
			p.progress.add(int64(len(set.files)))
			continue
		}
		outputs, err := p.merge(ctx, set)
		if err != nil {
			return nil, err
		}
		done = append(done, packed{Inputs: set.files, Outputs: outputs, Definition: definitionOf(p.info)})
	}
	return done, nil
}

// sortByShape goes from the newest file back, so that a merged file has the columns' newest names.
func (p *packer) sortByShape(ctx context.Context, group []*surveyed) ([]*alike, error) {
	var sets []*alike
	for some := range slices.Chunk(reversed(group), 64) {
		shapes := make([]*columns.Shape, len(some))
		err := eachWaiting(ctx, indexes(len(some)), func(ctx context.Context, i int) error {
			source, err := open(ctx, p.info, some[i].file)
			if err != nil {
				return err
			}
			defer source.Close()
			shapes[i], err = source.Shape()
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, shape := range shapes {
			at := slices.IndexFunc(sets, func(set *alike) bool { return set.shape.Join(shape) })
			if at < 0 {
				at, sets = len(sets), append(sets, &alike{shape: shape})
			}
			sets[at].files = append(sets[at].files, some[i])
		}
	}
	for _, set := range sets {
		slices.Reverse(set.files)
	}
	return sets, nil
}

func reversed(files []*surveyed) []*surveyed {
	files = slices.Clone(files)
	slices.Reverse(files)
	return files
}

// takeMemory claims a merge's share. Held rows are garbage-collected and grow by doubling, so they get half of it.
func (p *packer) takeMemory() (forRows int64, giveBack func()) {
	memory := p.resources.Memory
	for share := memory.Limit() / p.sharers; share > 2*leastPackMemory; share /= 2 {
		if memory.Take(share * 3 / 4) {
			return share * 3 / 8, func() { memory.Return(share * 3 / 4) }
		}
	}
	return leastPackMemory, func() {}
}

func (p *packer) merge(ctx context.Context, set *alike) (outputs []*columns.Summary, err error) {
	var unwritten int64
	orders := p.layout.orders(p.info)
	inputs, tracker := make([]columns.Input, len(set.files)), &originTracker{inputs: make([]trackedInput, len(set.files))}
	for i, file := range set.files {
		inputs[i] = columns.Input{Inherited: file.file.Inherited, Open: func(ctx context.Context) (columns.Source, *roaring.Bitmap, error) {
			defer p.progress.add(1)
			dead, err := p.snapshot.Deleted(ctx, file.file)
			if err != nil {
				return columns.Source{}, nil, err
			}
			live := liveRows(file.file, dead)
			unwritten += int64(live.GetCardinality())
			source, err := open(ctx, p.info, file.file)
			if err != nil {
				return columns.Source{}, nil, err
			}
			origins, err := readOrigins(ctx, file.file, source)
			if err != nil {
				return columns.Source{}, nil, errors.Join(err, source.Close())
			}
			origins.anyOrder = len(orders) > 0
			tracker.inputs[i] = trackedInput{reader: origins, unwritten: int64(live.GetCardinality())}
			return source, live, nil
		}}
	}
	memory, giveBack := p.takeMemory()
	defer giveBack()
	packing := columns.Packing{
		FileBytes: p.layout.TargetSize, MemoryBytes: memory, Codec: p.info.Codec, Orders: orders, ForReading: p.layout.ReadOrder,
		Tracker: tracker,
	}
	if size := totalSize(set.files); size < 2*packing.FileBytes {
		// One file a little too large is better than one of the right size and a scrap.
		packing.FileBytes = packing.FileBytes * 7 / 4
	}
	merger, err := columns.NewPacker(set.shape, inputs, packing)
	if err != nil {
		return nil, err
	}
	defer merger.Close()
	for {
		if more, err := merger.More(ctx); err != nil {
			return nil, err
		} else if !more {
			break
		}
		output, err := p.writeNext(ctx, merger, set.files[len(set.files)-1].file)
		if err != nil {
			return nil, err
		}
		outputs, unwritten = append(outputs, output), unwritten-output.Rows
	}
	if unwritten != 0 {
		return nil, engines.Failed.Errorf("%s: the packed files are %d rows short, and were not committed.", p.job.Table, unwritten)
	}
	return outputs, nil
}

func (p *packer) writeNext(ctx context.Context, merger *columns.Packer, newest *File) (*columns.Summary, error) {
	tags := packedTag + p.layout.sizeTag() + p.layout.orderTag() + "-"
	output := &File{Partition: newest.Partition}
	output.Path = storage.Join(p.info.DataFolder, rewriteName(p.prefix+tags, int(p.written.Add(1)), newest))
	_, err := storage.Create(ctx, p.info.Store, output.Path, func(out io.Writer) (err error) {
		output.Rows, err = merger.WriteFile(ctx, out)
		return err
	})
	if err != nil {
		return nil, err
	}
	return summarize(ctx, p.info, output)
}
