package compact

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
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
	"github.com/onerow/onerow/internal/parallel"
)

const (
	// leastPackMemory is what a merge takes even where the allowance has nothing left.
	leastPackMemory = 4 << 20
	// memoryPerMerge is how much of the limit it takes for one more merge to go on at once.
	memoryPerMerge = 96 << 20
)

// inputFile is a file that was merged, with the deletes that it had then.
type inputFile struct{ ID, Deletes string }

// packed is files that hold exactly the live rows of others.
type packed struct {
	Inputs  []inputFile
	Outputs []*columns.Summary
	// Definition is that of the table for which they were written.
	Definition string
}

// definitionOf changes when a column is added or the sort order changes. A file written before
// that might lack the column's values, or claim the wrong order.
func definitionOf(info lake.Info) string {
	parts := []string{lake.AsJSON(info.Schema)}
	for _, field := range info.SortOrder {
		parts = append(parts, fmt.Sprint(field.Path.Leaf().ID, field.Descending, field.NullsLast, field.Name))
	}
	return lake.Digest(parts...)
}

// packer is one attempt at one part of an optimize.
type packer struct {
	*lake.Step
	layout   layout
	snapshot lake.Snapshot
	prefix   string
	// sharers is how many merges go on at once.
	sharers  int64
	written  atomic.Int64
	progress *lake.ProgressMeter
}

// RunPart writes the new files of one part of the plan, and saves their list for the commit.
func RunPart(ctx context.Context, s *lake.Step, part engines.Part) error {
	plan, err := lake.LoadScratch[packPlan](ctx, s.Scratch, part.Plan)
	if err != nil {
		return err
	}
	if err := faults.At(ctx, faults.RunningPart); err != nil {
		return err
	}
	p := &packer{Step: s, layout: plan.Layout, prefix: lake.AttemptPrefix(s.Run.ID())}
	if p.snapshot, err = s.Table.Snapshot(ctx, s.Info.Current); err != nil {
		return err
	}
	// Nothing is written yet, so a file is taken as it is now, and one that has gone is left out.
	live := lake.ByID(p.snapshot.Files())
	todo := make([][]*lake.File, len(plan.Parts[part.Index]))
	for i, group := range plan.Parts[part.Index] {
		for _, id := range group {
			if file := live[id]; file != nil {
				todo[i] = append(todo[i], file)
			}
		}
	}
	p.sharers = max(min(int64(len(todo)), int64(runtime.GOMAXPROCS(0)), p.Resources.Memory.Limit()/memoryPerMerge), 1)
	p.progress = lake.NewProgressMeter(s.Attempt, "packing files", int64(len(slices.Concat(todo...))), "files")

	done := make([][]packed, len(todo))
	pack := func(ctx context.Context, i int) (err error) {
		done[i], err = p.packGroup(ctx, todo[i])
		return err
	}
	if err := parallel.Each(ctx, int(p.sharers), parallel.Indexes(len(todo)), pack); err != nil {
		return err
	}
	return lake.SavePartResult(ctx, s, part, slices.Concat(done...), storage.Join(s.Info.DataFolder, p.prefix))
}

// alike is files that can be merged.
type alike struct {
	shape *pqcopy.Shape
	files []*lake.File
}

func (p *packer) packGroup(ctx context.Context, group []*lake.File) ([]packed, error) {
	sets, err := p.sortByShape(ctx, group)
	if err != nil {
		return nil, err
	}
	var done []packed
	for _, set := range sets {
		if set.shape.IsEmpty() || len(set.files) == 1 && !p.layout.needsRewriting(set.files[0]) {
			p.progress.Add(int64(len(set.files)))
			continue
		}
		outputs, err := p.merge(ctx, set)
		if err != nil {
			return nil, err
		}
		merged := packed{Outputs: outputs, Definition: definitionOf(p.Info)}
		for _, file := range set.files {
			merged.Inputs = append(merged.Inputs, inputFile{file.ID(), file.Deletes})
		}
		done = append(done, merged)
	}
	return done, nil
}

// sortByShape goes from the newest file back, so that a merged file has the columns' newest names.
func (p *packer) sortByShape(ctx context.Context, group []*lake.File) ([]*alike, error) {
	var sets []*alike
	for some := range slices.Chunk(reversed(group), 64) {
		shapes := make([]*pqcopy.Shape, len(some))
		err := parallel.ForIO(ctx, parallel.Indexes(len(some)), func(ctx context.Context, i int) error {
			source, err := lake.OpenFile(ctx, p.Info, some[i])
			if err != nil {
				return err
			}
			defer source.Close()
			shapes[i], err = pqcopy.ShapeOf(source)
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

func reversed(files []*lake.File) []*lake.File {
	files = slices.Clone(files)
	slices.Reverse(files)
	return files
}

// takeMemory claims a merge's share. Held rows are garbage-collected and grow by doubling, so they get half of it.
func (p *packer) takeMemory() (forRows int64, giveBack func()) {
	memory := p.Resources.Memory
	for share := memory.Limit() / p.sharers; share > 2*leastPackMemory; share /= 2 {
		if memory.TryAcquire(share * 3 / 4) {
			return share * 3 / 8, func() { memory.Release(share * 3 / 4) }
		}
	}
	return leastPackMemory, func() {}
}

func (p *packer) merge(ctx context.Context, set *alike) (outputs []*columns.Summary, err error) {
	var unwritten int64
	orders := p.layout.orders(p.Info)
	inputs, tracker := make([]pqcopy.Input, len(set.files)), &lake.OriginTracker{Inputs: make([]lake.TrackedInput, len(set.files))}
	for i, file := range set.files {
		inputs[i] = pqcopy.Input{Inherited: file.Inherited, Open: func(ctx context.Context) (pqread.Source, *roaring.Bitmap, error) {
			defer p.progress.Add(1)
			dead, err := p.snapshot.Deleted(ctx, file)
			if err != nil {
				return pqread.Source{}, nil, err
			}
			live := lake.LiveRows(file, dead)
			unwritten += int64(live.GetCardinality())
			source, err := lake.OpenFile(ctx, p.Info, file)
			if err != nil {
				return pqread.Source{}, nil, err
			}
			origins, err := lake.ReadOrigins(ctx, file, source)
			if err != nil {
				return pqread.Source{}, nil, errors.Join(err, source.Close())
			}
			origins.AnyOrder = len(orders) > 0
			tracker.Inputs[i] = lake.TrackedInput{Reader: origins, Unwritten: int64(live.GetCardinality())}
			return source, live, nil
		}}
	}
	memory, giveBack := p.takeMemory()
	defer giveBack()
	packing := pqcopy.Packing{
		FileBytes: p.layout.TargetSize, MemoryBytes: memory, Codec: p.Info.Codec, Orders: orders, ForReading: p.layout.ReadOrder,
		Tracker: tracker,
	}
	if size := totalSize(set.files); size < 2*packing.FileBytes {
		// One file a little too large is better than one of the right size and a scrap.
		packing.FileBytes = packing.FileBytes * 7 / 4
	}
	merger, err := pqcopy.NewPacker(set.shape, inputs, packing)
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
		output, err := p.writeNext(ctx, merger, set.files[len(set.files)-1])
		if err != nil {
			return nil, err
		}
		outputs, unwritten = append(outputs, output), unwritten-output.Rows
	}
	if unwritten != 0 {
		return nil, engines.Failed.Errorf("%s: the packed files are %d rows short, and were not committed.", p.Run.Table, unwritten)
	}
	return outputs, nil
}

func (p *packer) writeNext(ctx context.Context, merger *pqcopy.Packer, newest *lake.File) (*columns.Summary, error) {
	tags := lake.PackedTag + p.layout.sizeTag() + p.layout.orderTag() + "-"
	output := &lake.File{Partition: newest.Partition}
	output.Path = storage.Join(p.Info.DataFolder, lake.RewriteName(p.prefix+tags, int(p.written.Add(1)), newest))
	_, err := storage.Create(ctx, p.Info.Store, output.Path, func(out io.Writer) (err error) {
		output.Rows, err = merger.WriteFile(ctx, out)
		return err
	})
	if err != nil {
		return nil, err
	}
	return lake.Summarize(ctx, p.Info, output)
}
