// Package compact merges a lakehouse table's small files and applies its deletes, without changing any row.
package compact

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
)

const (
	defaultTargetSize = 512 << 20
	// bytesPerPart is roughly how much one part reads, which limits the work that a crash can waste.
	bytesPerPart = 2 << 30
	filesPerPart = 5000
)

// compactionPlan lists the groups of files to merge. The files of a group are in one partition, in write order.
type compactionPlan struct {
	Layout layout
	// Parts holds each part's groups, as file IDs.
	Parts [][][]string
	// LastWritten is the greatest File.Written in the table at the time.
	LastWritten int64
}

// byPartition returns each partition's files, in write order.
func byPartition(files []*lake.File) [][]*lake.File {
	return lake.ByPartition(lake.InWriteOrder(files), func(file *lake.File) *lake.File { return file })
}

// groupBySize divides files into consecutive groups of about the given size. A small remainder is added to the
// last group.
func groupBySize(files []*lake.File, size int64) [][]*lake.File {
	var groups [][]*lake.File
	start, groupBytes, left := 0, int64(0), totalSize(files)
	for i, file := range files {
		groupBytes, left = groupBytes+file.Size, left-file.Size
		if i == len(files)-1 || groupBytes >= size && left >= size/2 {
			groups, start, groupBytes = append(groups, files[start:i+1]), i+1, 0
		}
	}
	return groups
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
	if err := lake.CheckRowsAddressable(job.Table, snapshot.Files()); err != nil {
		return engines.OptimizePlan{}, err
	}

	plan := compactionPlan{Layout: wanted, LastWritten: math.MinInt64}
	for _, file := range snapshot.Files() {
		plan.LastWritten = max(plan.LastWritten, file.Written)
	}
	// A worker that is configured with a small SplitRows also gets few files in each part.
	maxFiles := min(filesPerPart, cmp.Or(s.Resources.SplitRows, filesPerPart))
	var partBytes, partFiles int64
	matching := slices.DeleteFunc(slices.Clone(snapshot.Files()), func(file *lake.File) bool { return file.Listing == "" && !lake.MayMatch(filter, snapshot, file) })
	for _, partition := range byPartition(matching) {
		for _, group := range groupBySize(wanted.filesToCompact(partition), wanted.groupSize(info)) {
			if len(plan.Parts) == 0 || partBytes >= bytesPerPart || partFiles >= maxFiles {
				plan.Parts, partBytes, partFiles = append(plan.Parts, nil), 0, 0
			}
			part := &plan.Parts[len(plan.Parts)-1]
			*part, partBytes, partFiles = append(*part, idsOf(group)), partBytes+totalSize(group), partFiles+int64(len(group))
		}
	}
	if len(plan.Parts) == 0 {
		return engines.OptimizePlan{}, nil
	}
	result := engines.OptimizePlan{ID: lake.NewToken(), Stages: []engines.Stage{{Name: engines.OptimizeStage, Parts: len(plan.Parts)}}}
	return result, lake.SaveScratch(ctx, s.Scratch, result.ID, plan)
}

func idsOf(files []*lake.File) (ids []string) {
	for _, file := range files {
		ids = append(ids, file.ID())
	}
	return ids
}
