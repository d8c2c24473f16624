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
	// minMergeMemory is what a merge uses even if the memory budget is exhausted.
	minMergeMemory = 4 << 20
	// memoryPerMerge is how much of the memory limit each concurrent merge requires.
	memoryPerMerge = 96 << 20
)

// schemaDigest changes when a column is added or the sort order changes. A file written before such a change might
// lack the column's values, or claim the wrong sort order.
func schemaDigest(info lake.Info) string {
	parts := []string{lake.AsJSON(info.Schema)}
	for _, field := range info.SortOrder {
		parts = append(parts, fmt.Sprint(field.Path.Leaf().ID, field.Descending, field.NullsLast, field.Name))
	}
	return lake.Digest(parts...)
}

// compactor is one attempt at one part of an optimize run.
type compactor struct {
	*lake.Step
	layout   layout
	snapshot lake.Snapshot
	prefix   string
	// concurrency is how many merges run at once.
	concurrency int64
	written     atomic.Int64
	progress    *lake.ProgressMeter
}

// RunPart writes the new files of one part of the plan, and saves their list for the commit.
func RunPart(ctx context.Context, s *lake.Step, part engines.Part) error {
	plan, err := lake.LoadScratch[compactionPlan](ctx, s.Scratch, part.Plan)
	if err != nil {
		return err
	}
	if err := faults.At(ctx, faults.RunningPart); err != nil {
		return err
	}
	c := &compactor{Step: s, layout: plan.Layout, prefix: lake.AttemptPrefix(s.Run.ID())}
	if c.snapshot, err = s.Table.Snapshot(ctx, s.Info.Current); err != nil {
		return err
	}
	// Nothing has been written yet, so use each file with its current deletes, and skip files that have left the
	// table.
	live := lake.FilesByID(c.snapshot.Files())
	todo := make([][]*lake.File, len(plan.Parts[part.Index]))
	for i, group := range plan.Parts[part.Index] {
		for _, id := range group {
			if file := live[id]; file != nil {
				todo[i] = append(todo[i], file)
			}
		}
	}
	merged, err := c.compactAll(ctx, todo)
	if err != nil {
		return err
	}
	return lake.SavePartResult(ctx, s, part, merged, storage.Join(s.Info.DataFolder, c.prefix))
}

func (c *compactor) compactAll(ctx context.Context, groups [][]*lake.File) ([]*mergeResult, error) {
	c.concurrency = max(min(int64(len(groups)), int64(runtime.GOMAXPROCS(0)), c.Resources.Memory.Limit()/memoryPerMerge), 1)
	c.progress = lake.NewProgressMeter(c.Attempt, "compacting files", int64(len(slices.Concat(groups...))), "files")
	done := make([][]*mergeResult, len(groups))
	err := parallel.Each(ctx, int(c.concurrency), parallel.Indexes(len(groups)), func(ctx context.Context, i int) (err error) {
		done[i], err = c.compactGroup(ctx, groups[i])
		return err
	})
	return slices.Concat(done...), err
}

// compatibleFiles is a set of files whose Parquet schemas allow them to be merged.
type compatibleFiles struct {
	shape *pqcopy.Shape
	files []*lake.File
}

func (c *compactor) compactGroup(ctx context.Context, group []*lake.File) ([]*mergeResult, error) {
	sets, err := c.groupByShape(ctx, group)
	if err != nil {
		return nil, err
	}
	var done []*mergeResult
	for _, set := range sets {
		if set.shape.IsEmpty() || len(set.files) == 1 && !c.layout.needsRewriting(set.files[0]) {
			c.progress.Add(int64(len(set.files)))
			continue
		}
		merged, err := c.merge(ctx, set)
		if err != nil {
			return nil, err
		}
		done = append(done, merged)
	}
	return done, nil
}

// groupByShape divides files into sets that can be merged. It starts with the newest file, so that a merged file
// gets the newest column names.
func (c *compactor) groupByShape(ctx context.Context, group []*lake.File) ([]*compatibleFiles, error) {
	var sets []*compatibleFiles
	for chunk := range slices.Chunk(reversed(group), 64) {
		shapes := make([]*pqcopy.Shape, len(chunk))
		err := parallel.ForIO(ctx, parallel.Indexes(len(chunk)), func(ctx context.Context, i int) error {
			source, err := lake.OpenFile(ctx, c.Info, chunk[i])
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
			at := slices.IndexFunc(sets, func(set *compatibleFiles) bool { return set.shape.Join(shape) })
			if at < 0 {
				at, sets = len(sets), append(sets, &compatibleFiles{shape: shape})
			}
			sets[at].files = append(sets[at].files, chunk[i])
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

// reserveMemory reserves one merge's part of the memory budget. Only half of it is for buffered rows, because
// their buffers grow by doubling and are freed only by the garbage collector.
func (c *compactor) reserveMemory() (forRows int64, release func()) {
	memory := c.Resources.Memory
	for share := memory.Limit() / c.concurrency; share > 2*minMergeMemory; share /= 2 {
		if memory.TryAcquire(share * 3 / 4) {
			return share * 3 / 8, func() { memory.Release(share * 3 / 4) }
		}
	}
	return minMergeMemory, func() {}
}

func (c *compactor) merge(ctx context.Context, set *compatibleFiles) (*mergeResult, error) {
	merged := &mergeResult{SchemaDigest: schemaDigest(c.Info), Inputs: make([]*inputFile, len(set.files))}
	inputs, tracker := make([]pqcopy.Input, len(set.files)), new(lake.OriginTracker)
	for i, file := range set.files {
		inputs[i] = pqcopy.Input{Rows: file.Rows, Inherited: file.Inherited, Open: func(ctx context.Context) (pqread.Source, *roaring.Bitmap, error) {
			if merged.Inputs[i] == nil {
				defer c.progress.Add(1)
			}
			deleted, err := c.snapshot.Deleted(ctx, file)
			if err != nil {
				return pqread.Source{}, nil, err
			}
			merged.Inputs[i] = &inputFile{Path: file.Path, Listing: file.Listing, Deletes: file.Deletes, Rows: file.Rows, Deleted: deleted}
			source, err := lake.OpenFile(ctx, c.Info, file)
			if err != nil {
				return pqread.Source{}, nil, err
			}
			origins, err := lake.ReadOrigins(ctx, file, source)
			if err != nil {
				return pqread.Source{}, nil, errors.Join(err, source.Close())
			}
			tracker.Open(origins)
			return source, lake.LiveRows(file, deleted), nil
		}}
	}
	memory, release := c.reserveMemory()
	defer release()
	packing := pqcopy.PackOptions{
		FileBytes: c.layout.TargetSize, MemoryBytes: memory, Codec: c.Info.Codec, Orders: c.layout.orders(c.Info), OptimizeForReads: c.layout.ReadOrder,
		ScratchDir: c.Resources.ScratchDir,
		ZstdLevel:  c.Info.ZstdLevel, Cores: runtime.GOMAXPROCS(0) / int(c.concurrency), Tracker: tracker,
	}
	if size := totalSize(set.files); size < 2*packing.FileBytes {
		// One slightly oversized file is better than a full file and a tiny one.
		packing.FileBytes = packing.FileBytes * 7 / 4
	}
	merger, err := pqcopy.NewPacker(set.shape, inputs, packing)
	if err != nil {
		return nil, err
	}
	defer merger.Close()
	var unwritten int64
	for {
		if more, err := merger.More(ctx); err != nil {
			return nil, err
		} else if !more {
			break
		}
		output, err := c.writeNext(ctx, merger, set.files[len(set.files)-1])
		if err != nil {
			return nil, err
		}
		merged.Outputs, unwritten = append(merged.Outputs, &outputFile{Summary: output}), unwritten-output.Rows
	}
	for _, input := range merged.Inputs {
		unwritten += input.Rows - int64(input.Deleted.GetCardinality())
	}
	if unwritten != 0 {
		return nil, engines.Failed.Errorf("%s: the compacted files are %d rows short, and were not committed.", c.Run.Table, unwritten)
	}
	return merged, nil
}

func (c *compactor) writeNext(ctx context.Context, merger *pqcopy.Packer, newest *lake.File) (*columns.Summary, error) {
	tags := lake.CompactedTag + c.layout.sizeTag() + c.layout.orderTag() + "-"
	output := &lake.File{Partition: newest.Partition}
	output.Path = storage.Join(c.Info.DataFolder, lake.RewriteName(c.prefix+tags, int(c.written.Add(1)), newest))
	_, err := storage.Create(ctx, c.Info.Store, output.Path, func(out io.Writer) (err error) {
		output.Rows, err = merger.WriteFile(ctx, out)
		return err
	})
	if err != nil {
		return nil, err
	}
	return lake.Summarize(ctx, c.Info, output)
}
