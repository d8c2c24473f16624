package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// mergeResult lists the output files of one merge, which hold exactly the rows that were live in its input files.
type mergeResult struct {
	Inputs  []*inputFile
	Outputs []*outputFile
	// SchemaDigest identifies the schema and sort order that the outputs were written for.
	SchemaDigest string
}

// inputFile is a file that was merged. The outputs account for its rows as of these Deletes, which delete the
// positions in Deleted.
type inputFile struct {
	Path, Listing, Deletes string
	Rows                   int64
	Deleted                *roaring.Bitmap
}

func (f *inputFile) id() string { return f.Path + f.Listing }

// outputFile is a file that a merge wrote, with the rows that other writers have deleted from the inputs since.
type outputFile struct {
	*columns.Summary
	deleted *roaring.Bitmap
	deletes *lake.Deletes
	// origins is read when it is first needed.
	origins *lake.OriginReader
}

func (m *mergeResult) liveInputs(live map[string]*lake.File) (files []*lake.File) {
	for _, input := range m.Inputs {
		if file := live[input.id()]; file != nil {
			files = append(files, file)
		}
	}
	return files
}

func (m *mergeResult) changedInputs(live map[string]*lake.File) (count int64) {
	for _, input := range m.Inputs {
		if file := live[input.id()]; file == nil || file.Deletes != input.Deletes {
			count++
		}
	}
	return count
}

// carryDeletes deletes from a merge's outputs the rows that have left its inputs. It reports whether the merge can
// then be committed.
func (p *pendingCompaction) carryDeletes(ctx context.Context, merge *mergeResult, now lake.Snapshot, live map[string]*lake.File) (holds bool, err error) {
	inputs := merge.liveInputs(live)
	if len(inputs) == 0 {
		return false, nil
	}
	departed, holds, err := departedRows(ctx, merge, now, live)
	if err != nil || !holds {
		return false, err
	}
	if len(departed) > 0 {
		if info := p.step.Info; info.CopyOnWrite || len(info.DeletesGuards) > 0 {
			return false, nil
		}
		if holds, err = p.deleteFromOutputs(ctx, merge, departed, inputs[0].Partition); err != nil || !holds {
			return false, err
		}
	}
	for _, input := range merge.Inputs {
		input.Deleted.Or(cmp.Or(departed[input], roaring.New()))
		if file := live[input.id()]; file != nil {
			input.Deletes = file.Deletes
		}
	}
	return true, nil
}

// departedRows returns the rows that have left a merge's inputs. holds is false if rows have come back instead, which
// the outputs lack, or if so many have left that the outputs are not worth committing.
func departedRows(ctx context.Context, merge *mergeResult, now lake.Snapshot, live map[string]*lake.File) (_ map[*inputFile]*roaring.Bitmap, holds bool, err error) {
	departed, dead, merged := map[*inputFile]*roaring.Bitmap{}, int64(0), int64(0)
	for _, input := range merge.Inputs {
		file, deleted := live[input.id()], roaring.New()
		switch {
		case file == nil && input.Listing != "":
			return nil, false, nil
		case file == nil:
			deleted.AddRange(0, uint64(input.Rows))
		case file.Deletes == input.Deletes && input.Deleted.GetCardinality() < uint64(input.Rows):
			continue
		default:
			if deleted, err = now.Deleted(ctx, file); err != nil || deleted.AndCardinality(input.Deleted) < input.Deleted.GetCardinality() {
				return nil, false, err
			}
		}
		if deleted.AndNot(input.Deleted); !deleted.IsEmpty() {
			departed[input], dead = deleted, dead+int64(deleted.GetCardinality())
		}
	}
	for _, output := range merge.Outputs {
		merged += output.Rows
		if output.deleted != nil {
			dead += int64(output.deleted.GetCardinality())
		}
	}
	return departed, 2*dead <= merged, nil
}

// deleteFromOutputs finds the rows by their origins, which a merge keeps. It reports false unless it finds each
// exactly once.
func (p *pendingCompaction) deleteFromOutputs(ctx context.Context, merge *mergeResult, departed map[*inputFile]*roaring.Bitmap, partition *lake.Partition) (bool, error) {
	wanted, missing := lake.OriginSet{}, int64(0)
	for input, positions := range departed {
		origins, err := lake.OpenOrigins(ctx, p.step.Info, &lake.File{Path: input.Path, Listing: input.Listing, Rows: input.Rows, Partition: partition})
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err == nil {
			err = wanted.Add(origins, positions)
		}
		if err != nil {
			return false, err
		}
		missing += int64(positions.GetCardinality())
	}
	if wanted.Len() != missing {
		return false, nil
	}
	for _, output := range merge.Outputs {
		found, err := p.deleteFrom(ctx, output, wanted, partition)
		if err != nil {
			return false, err
		}
		missing -= found
	}
	return missing == 0, nil
}

func (p *pendingCompaction) deleteFrom(ctx context.Context, output *outputFile, wanted lake.OriginSet, partition *lake.Partition) (rows int64, err error) {
	file := &lake.File{Path: output.Path, Rows: output.Rows, Partition: partition}
	if output.origins == nil {
		if output.origins, err = lake.OpenOrigins(ctx, p.step.Info, file); err != nil {
			return 0, err
		}
	}
	found, err := wanted.Find(output.origins, output.Rows)
	if err != nil || found.IsEmpty() {
		return 0, err
	}
	output.deleted = roaring.Or(cmp.Or(output.deleted, roaring.New()), found)
	p.deleteFiles++
	written, err := p.step.Table.WriteDeletes(ctx, storage.Join(p.step.Info.DataFolder, fmt.Sprint(p.prefix, p.deleteFiles)),
		[]lake.Deletion{{File: file, AlreadyDeleted: roaring.New(), Losers: output.deleted}})
	if err != nil {
		return 0, err
	}
	output.deletes = &written[0]
	return int64(found.GetCardinality()), nil
}
