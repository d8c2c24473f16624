package lake

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
)

const (
	defaultTargetSize = 512 << 20
	// packStage merges some groups of files.
	packStage = "pack"
	// bytesPerPackPart is about how much one part reads, and so how much work a crash can cost.
	bytesPerPackPart = 2 << 30
	filesPerPackPart = 5000
	// filesSortedTogether is how many files of the target size a sort spans, if memory allows.
	filesSortedTogether = 8
)

// layout is how an optimize wants files to be.
type layout struct {
	TargetSize int64
	ReadOrder  bool
	// ZOrder holds field ids, which a rename during the run does not change.
	ZOrder     []int
	RewriteAll bool
}

// packPlan is the groups of files to merge. A group lies in one partition, in the order of writing.
type packPlan struct {
	Layout layout
	Parts  [][][]*surveyed
}

func tableLayout(info Info) layout {
	return layout{TargetSize: cmp.Or(info.TargetSize, defaultTargetSize)}
}

func (l layout) reorders() bool { return l.ReadOrder || len(l.ZOrder) > 0 }

// A packed file's name says what it was packed for, so that a second run knows to leave it: a sort
// that ran out of memory, or the end of a group, makes a small file that is as good as it gets.
func (l layout) sizeTag() string  { return "-s" + digest(asJSON(l.TargetSize))[:6] }
func (l layout) orderTag() string { return "-o" + digest(asJSON(l.ReadOrder), asJSON(l.ZOrder))[:6] }

func (l layout) isSmall(file *File) bool { return file.Size < l.TargetSize*3/4 }

func (l layout) isInOrder(file *File) bool {
	return !l.reorders() || strings.Contains(storage.Base(file.Path), l.orderTag())
}

// needsRewriting is true of a file that is worth writing anew even by itself.
func (l layout) needsRewriting(file *File) bool {
	return l.RewriteAll || file.Deletes != "" || file.Listing != "" || !l.isInOrder(file)
}

// toPack returns those of one partition's files that should be merged.
func (l layout) toPack(partition []*surveyed) []*surveyed {
	chosen := slices.DeleteFunc(slices.Clone(partition), func(file *surveyed) bool {
		return !l.isSmall(file.file) && !l.needsRewriting(file.file)
	})
	if !slices.ContainsFunc(chosen, func(file *surveyed) bool {
		return l.needsRewriting(file.file) || len(chosen) > 1 && !strings.Contains(storage.Base(file.ID), l.sizeTag())
	}) {
		return nil
	}
	return chosen
}

// byPartition returns each partition's files, in the order of writing.
func byPartition(files []*File) [][]*surveyed {
	var listed []*surveyed
	for _, file := range inWriteOrder(files) {
		listed = append(listed, &surveyed{ID: file.ID(), Deletes: file.Deletes, Span: file.Rows, file: file})
	}
	return batches(groupByPartition(listed), 0, samePartition)
}

// groups cuts files into runs of about the given size. A short end stays with the run before it.
func groups(files []*surveyed, size int64) [][]*surveyed {
	var cut [][]*surveyed
	start, held, left := 0, int64(0), totalSize(files)
	for i, file := range files {
		held, left = held+file.file.Size, left-file.file.Size
		if i == len(files)-1 || held >= size && left >= size/2 {
			cut, start, held = append(cut, files[start:i+1]), i+1, 0
		}
	}
	return cut
}

func totalSize(files []*surveyed) (bytes int64) {
	for _, file := range files {
		bytes += file.file.Size
	}
	return bytes
}

// PlanOptimize implements engines.Maintainer.
func (e *Engine) PlanOptimize(ctx context.Context, job engines.Job, attempt engines.Attempt) (engines.Split, error) {
	table, err := e.loadOwn(ctx, job.Table, job.TableID)
	if err != nil {
		return engines.Split{}, err
	}
	info := table.Info()
	wanted, filter, err := e.layoutFor(job, info)
	if err != nil {
		return engines.Split{}, err
	}
	attempt.Report(engines.Progress{Doing: "listing files"})
	snapshot, err := table.Snapshot(ctx, info.Current)
	if err != nil {
		return engines.Split{}, err
	}
	if err := checkFiles(job.Table, snapshot.Files()); err != nil {
		return engines.Split{}, err
	}

	plan, groupSize := packPlan{Layout: wanted}, wanted.TargetSize
	if wanted.reorders() || len(info.SortOrder) > 0 {
		groupSize *= filesSortedTogether
	}
	var partBytes, partFiles int64
	admitted := slices.DeleteFunc(slices.Clone(snapshot.Files()), func(file *File) bool { return file.Listing == "" && !filter.mayAdmit(snapshot, file) })
	for _, partition := range byPartition(admitted) {
		for _, group := range groups(wanted.toPack(partition), groupSize) {
			if len(plan.Parts) == 0 || partBytes >= bytesPerPackPart || partFiles >= e.filesPerPackPart() {
				plan.Parts, partBytes, partFiles = append(plan.Parts, nil), 0, 0
			}
			part := &plan.Parts[len(plan.Parts)-1]
			*part, partBytes, partFiles = append(*part, group), partBytes+totalSize(group), partFiles+int64(len(group))
		}
	}
	if len(plan.Parts) == 0 {
		return engines.Split{}, nil
	}
	split := engines.Split{ID: newToken(), DeleteStages: []engines.Stage{{Name: packStage, Parts: len(plan.Parts)}}}
	return split, save(ctx, scratchFor(info, job.ID()), split.ID, plan)
}

// filesPerPackPart follows a worker that was told to take only a few rows at a time.
func (e *Engine) filesPerPackPart() int64 {
	return min(filesPerPackPart, cmp.Or(e.resources.SplitRows, filesPerPackPart))
}

func (e *Engine) layoutFor(job engines.Job, info Info) (wanted layout, filter rule, err error) {
	conditions, zorder, err := job.BindOptimize(describe(job.Table, info))
	if err != nil {
		return wanted, filter, err
	}
	if len(zorder) > 0 && len(info.SortOrder) > 0 {
		return wanted, filter, engines.Refused.Errorf("%s declares a sort order, which a Z-order would break. "+
			"Leave out --zorder, or drop the table's sort order.", job.Table)
	}
	wanted = tableLayout(info)
	wanted.TargetSize = cmp.Or(int64(job.Optimize.TargetSize), wanted.TargetSize)
	wanted.ReadOrder = *cmp.Or(job.Optimize.ReadOrder, &e.resources.ReadOrder)
	wanted.RewriteAll = job.Optimize.RewriteAll
	for _, term := range zorder {
		wanted.ZOrder = append(wanted.ZOrder, info.Schema.Column(term).Path.Leaf().ID)
	}
	for _, condition := range conditions {
		filter.filter = append(filter.filter, info.Schema.Condition(condition))
	}
	return wanted, filter, engines.Refusal(job.Table, info.OptimizeGuards)
}

// orders returns the sorts that give files this layout. The last one decides, and earlier ones break its ties.
func (l layout) orders(info Info) []columns.Order {
	var orders []columns.Order
	if l.ReadOrder {
		orders = append(orders, columns.ReadOrder(info.Schema))
	}
	var clustered []columns.Column
	for _, id := range l.ZOrder {
		if path := info.Schema.FindID(id); path != nil {
			clustered = append(clustered, columns.Column{Path: path})
		}
	}
	if len(clustered) > 0 {
		orders = append(orders, columns.ZOrder(clustered))
	}
	if len(info.SortOrder) > 0 {
		orders = append(orders, columns.Sorted(info.SortOrder))
	}
	return orders
}
