// Package compact merges a lakehouse table's small files and applies its deletes, without changing any row.
package compact

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/rules"
)

const (
	defaultTargetSize = 512 << 20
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
	// Parts holds each part's groups, as file IDs.
	Parts [][][]string
}

func tableLayout(info lake.Info) layout {
	return layout{TargetSize: cmp.Or(info.TargetSize, defaultTargetSize)}
}

func (l layout) reorders() bool { return l.ReadOrder || len(l.ZOrder) > 0 }

// A packed file's name says what it was packed for, so that a second run knows to leave it: a sort
// that ran out of memory, or the end of a group, makes a small file that is as good as it gets.
func (l layout) sizeTag() string { return "-s" + lake.Digest(lake.AsJSON(l.TargetSize))[:6] }
func (l layout) orderTag() string {
	return "-o" + lake.Digest(lake.AsJSON(l.ReadOrder), lake.AsJSON(l.ZOrder))[:6]
}

func (l layout) isSmall(file *lake.File) bool { return file.Size < l.TargetSize*3/4 }

func (l layout) isInOrder(file *lake.File) bool {
	return !l.reorders() || strings.Contains(storage.Base(file.Path), l.orderTag())
}

// needsRewriting is true of a file that is worth writing anew even by itself.
func (l layout) needsRewriting(file *lake.File) bool {
	return l.RewriteAll || file.Deletes != "" || file.Listing != "" || !l.isInOrder(file)
}

// toPack returns those of one partition's files that should be merged.
func (l layout) toPack(partition []*lake.File) []*lake.File {
	chosen := slices.DeleteFunc(slices.Clone(partition), func(file *lake.File) bool {
		return !l.isSmall(file) && !l.needsRewriting(file)
	})
	if !slices.ContainsFunc(chosen, func(file *lake.File) bool {
		return l.needsRewriting(file) || len(chosen) > 1 && !strings.Contains(storage.Base(file.ID()), l.sizeTag())
	}) {
		return nil
	}
	return chosen
}

// byPartition returns each partition's files, in the order of writing.
func byPartition(files []*lake.File) [][]*lake.File {
	return lake.ByPartition(lake.InWriteOrder(files), func(file *lake.File) *lake.File { return file })
}

// groups cuts files into runs of about the given size. A short end stays with the run before it.
func groups(files []*lake.File, size int64) [][]*lake.File {
	var cut [][]*lake.File
	start, held, left := 0, int64(0), totalSize(files)
	for i, file := range files {
		held, left = held+file.Size, left-file.Size
		if i == len(files)-1 || held >= size && left >= size/2 {
			cut, start, held = append(cut, files[start:i+1]), i+1, 0
		}
	}
	return cut
}

func totalSize(files []*lake.File) (bytes int64) {
	for _, file := range files {
		bytes += file.Size
	}
	return bytes
}

// Plan chooses the files to merge, and divides the work into parts. The request's ReadOrder must be set.
func Plan(ctx context.Context, s *lake.Step, job engines.OptimizeJob) (engines.OptimizePlan, error) {
	info := s.Info
	wanted, filter, err := layoutFor(job, info)
	if err != nil {
		return engines.OptimizePlan{}, err
	}
	s.Attempt.Report(engines.Progress{Doing: "listing files"})
	snapshot, err := s.Table.Snapshot(ctx, info.Current)
	if err != nil {
		return engines.OptimizePlan{}, err
	}
	if err := lake.CheckFiles(job.Table, snapshot.Files()); err != nil {
		return engines.OptimizePlan{}, err
	}

	plan, groupSize := packPlan{Layout: wanted}, wanted.TargetSize
	if wanted.reorders() || len(info.SortOrder) > 0 {
		groupSize *= filesSortedTogether
	}
	// A worker that was told to take few rows at a time takes few files too.
	mostFiles := min(filesPerPackPart, cmp.Or(s.Resources.SplitRows, filesPerPackPart))
	var partBytes, partFiles int64
	admitted := slices.DeleteFunc(slices.Clone(snapshot.Files()), func(file *lake.File) bool { return file.Listing == "" && !lake.MayMatch(filter, snapshot, file) })
	for _, partition := range byPartition(admitted) {
		for _, group := range groups(wanted.toPack(partition), groupSize) {
			if len(plan.Parts) == 0 || partBytes >= bytesPerPackPart || partFiles >= mostFiles {
				plan.Parts, partBytes, partFiles = append(plan.Parts, nil), 0, 0
			}
			part := &plan.Parts[len(plan.Parts)-1]
			*part, partBytes, partFiles = append(*part, idsOf(group)), partBytes+totalSize(group), partFiles+int64(len(group))
		}
	}
	if len(plan.Parts) == 0 {
		return engines.OptimizePlan{}, nil
	}
	made := engines.OptimizePlan{ID: lake.NewToken(), Stages: []engines.Stage{{Name: engines.OptimizeStage, Parts: len(plan.Parts)}}}
	return made, lake.SaveScratch(ctx, s.Scratch, made.ID, plan)
}

func idsOf(files []*lake.File) (ids []string) {
	for _, file := range files {
		ids = append(ids, file.ID())
	}
	return ids
}

func layoutFor(job engines.OptimizeJob, info lake.Info) (wanted layout, filter []columns.Condition, err error) {
	conditions, zorder, err := rules.BindOptimize(job, lake.Describe(job.Table, info))
	if err != nil {
		return wanted, filter, err
	}
	if len(zorder) > 0 && len(info.SortOrder) > 0 {
		return wanted, filter, engines.Refused.Errorf("%s declares a sort order, which a Z-order would break. "+
			"Leave out --zorder, or drop the table's sort order.", job.Table)
	}
	wanted = tableLayout(info)
	wanted.TargetSize = cmp.Or(int64(job.Optimize.TargetSize), wanted.TargetSize)
	wanted.ReadOrder = *job.Optimize.ReadOrder
	wanted.RewriteAll = job.Optimize.RewriteAll
	for _, column := range zorder {
		wanted.ZOrder = append(wanted.ZOrder, info.Schema.Find(column.Path).Leaf().ID)
	}
	for _, condition := range conditions {
		filter = append(filter, info.Schema.Condition(condition))
	}
	return wanted, filter, engines.Refusal(job.Table, info.OptimizeGuards)
}

// orders returns the sorts that give files this layout. The last one decides, and earlier ones break its ties.
func (l layout) orders(info lake.Info) []pqcopy.Order {
	var orders []pqcopy.Order
	if l.ReadOrder {
		orders = append(orders, pqcopy.ReadOrder(info.Schema))
	}
	var clustered []columns.Column
	for _, id := range l.ZOrder {
		if path := info.Schema.FindID(id); path != nil {
			clustered = append(clustered, columns.Column{Path: path})
		}
	}
	if len(clustered) > 0 {
		orders = append(orders, pqcopy.ZOrder(clustered))
	}
	if len(info.SortOrder) > 0 {
		orders = append(orders, pqcopy.Sorted(info.SortOrder))
	}
	return orders
}
