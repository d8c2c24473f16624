package dedup

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
)

// pendingRemoval is what a run is about to commit. It follows the table while other writers change it.
type pendingRemoval struct {
	*step
	plan    *scanPlan
	members *memberIndex
	// stats counts the rows and keys that go, as of now. Its other fields are still those of the scan.
	stats    engines.Stats
	keysLeft int64
	rechecks int
	// rowsGained is how many more rows the rechecked keys have than they had. It is negative if they have fewer.
	rowsGained int64

	// files are all that have been ranked, in the order of their rows' numbers.
	files []*rankedFile
	byID  map[string]*rankedFile
	// scanned holds the IDs of the plan's files, ranked or not.
	scanned map[string]bool

	// prefix starts the names of the attempt's files, and batches counts the names that are taken.
	prefix  string
	batches int
	// tombstones names the pending file of tombstones, which was written for the markers with markersDigest.
	tombstones, markersDigest string
}

// rankedFile is a data file that holds members, or may.
type rankedFile struct {
	*keyscan.FileScan
	// seenDeletes is the file's lake.File.Deletes at the last look. seenDeleted holds those positions, once they
	// have been read.
	seenDeletes string
	seenDeleted *roaring.Bitmap
	isGone      bool

	edit *lake.Edit
	// needsEdit means that edit may be out of date, and needsLosers that Losers is.
	needsEdit, needsLosers bool
	// isDisturbed means that the scan's findings on the file no longer hold as they are.
	isDisturbed bool
}

func newPendingRemoval(s *step, plan *scanPlan, stats engines.Stats) *pendingRemoval {
	p := &pendingRemoval{
		step: s, plan: plan, stats: stats, members: newMemberIndex(s.Step, plan.Members),
		byID: map[string]*rankedFile{}, scanned: map[string]bool{}, prefix: lake.AttemptPrefix(s.job.ID()),
	}
	for _, file := range plan.Files {
		p.scanned[file.ID] = true
	}
	for _, file := range slices.SortedStableFunc(slices.Values(plan.toRead()), byFirstRow) {
		p.track(file).needsEdit = true
	}
	return p
}

// byFirstRow puts an empty file before the one that has the same FirstRow.
func byFirstRow(a, b *keyscan.FileScan) int {
	return cmp.Or(cmp.Compare(a.FirstRow, b.FirstRow), cmp.Compare(a.TotalRows, b.TotalRows))
}

func (p *pendingRemoval) track(scan *keyscan.FileScan) *rankedFile {
	file := &rankedFile{FileScan: scan, seenDeletes: scan.Deletes}
	p.files, p.byID[scan.ID] = append(p.files, file), file
	return file
}

// rows is the number of rows in all the files.
func (p *pendingRemoval) rows() int64 {
	if len(p.files) == 0 {
		return 0
	}
	last := p.files[len(p.files)-1]
	return last.FirstRow + last.TotalRows
}

// locate returns the file and the position of a member that is a row.
func (p *pendingRemoval) locate(of member) (*rankedFile, uint32) {
	file := p.files[sort.Search(len(p.files), func(i int) bool { return p.files[i].FirstRow+p.files[i].TotalRows > of.row() })]
	return file, uint32(of.row() - file.FirstRow)
}

// rowsByFile holds some positions of each of some files.
type rowsByFile map[*rankedFile]*roaring.Bitmap

func (r rowsByFile) add(file *rankedFile, position uint32) {
	if r[file] == nil {
		r[file] = roaring.New()
	}
	r[file].Add(position)
}

// eachMemberAmong visits the members that are among the rows.
func (p *pendingRemoval) eachMemberAmong(ctx context.Context, rows rowsByFile, visit func(of member, file *rankedFile, position uint32)) error {
	if len(rows) == 0 {
		return nil
	}
	// Most members are ruled out by a bit for each range of rows, which costs far less than locating them.
	const rangeBits = 20
	shift := max(bits.Len64(uint64(p.rows()))-rangeBits, 0)
	ranges := newBitSet(1 << rangeBits)
	for file, positions := range rows {
		for from, end := range positions.Ranges() {
			for at := (file.FirstRow + int64(from)) >> shift; at <= (file.FirstRow+int64(end)-1)>>shift; at++ {
				ranges.add(at)
			}
		}
	}
	return p.members.each(ctx, func(next member) bool { return ranges.has(next.row()>>shift) && next.isRow() }, func(next member) {
		if file, position := p.locate(next); rows[file] != nil && rows[file].Contains(position) {
			visit(next, file, position)
		}
	})
}

func allRows(file *rankedFile) *roaring.Bitmap {
	rows := roaring.New()
	rows.AddRange(0, uint64(file.TotalRows))
	return rows
}

// useEdits takes the edits that other workers wrote. The files' losers are then known only from the members.
func (p *pendingRemoval) useEdits(edits []lake.Edit) {
	for _, file := range p.files {
		file.needsEdit, file.needsLosers = false, true
	}
	for _, edit := range edits {
		p.byID[edit.Source].edit = &edit
	}
}

// updateEdits writes the edits that are missing or out of date, and returns all of them.
func (p *pendingRemoval) updateEdits(ctx context.Context, snapshot lake.Snapshot) (edits []lake.Edit, err error) {
	if err := p.dropOutdatedEdits(ctx, snapshot); err != nil {
		return nil, err
	}
	if err := p.loadLosers(ctx); err != nil {
		return nil, err
	}
	var unedited []*keyscan.FileScan
	for _, file := range p.files {
		if file.needsEdit && file.edit == nil && !file.isGone {
			unedited = append(unedited, file.FileScan)
		}
		file.needsEdit = false
	}
	written, err := p.writeEdits(ctx, snapshot, unedited, p.prefix, p.batches)
	if err != nil {
		return nil, err
	}
	p.batches += len(unedited)
	for _, edit := range written {
		p.byID[edit.Source].edit = &edit
	}
	var removed int64
	for _, file := range p.files {
		if file.edit != nil {
			edits, removed = append(edits, *file.edit), removed+file.edit.RowsRemoved
		}
	}
	if removed != p.stats.RowsToRemove {
		return nil, engines.Outdated.Errorf("%s: the scan found %d rows to remove, and its scratch files name %d.", p.job.Table, p.stats.RowsToRemove, removed)
	}
	return edits, nil
}

func (p *pendingRemoval) dropOutdatedEdits(ctx context.Context, snapshot lake.Snapshot) error {
	if err := p.loadLosers(ctx); err != nil {
		return err
	}
	// One delete file can serve several edits, and is committed whole or not at all.
	outdatedDeletes := map[string]bool{}
	for _, file := range p.files {
		if file.edit == nil || !file.needsEdit {
			continue
		}
		if !file.isGone {
			deletion, err := deletionOf(ctx, snapshot, file.FileScan, file.seenDeleted)
			if err != nil {
				return err
			} else if deletion.Digest() == file.edit.Basis {
				continue
			}
		}
		if file.edit.Deletes != nil {
			outdatedDeletes[file.edit.Deletes.Path] = true
		}
		file.edit = nil
	}
	for _, file := range p.files {
		if file.edit != nil && file.edit.Deletes != nil && outdatedDeletes[file.edit.Deletes.Path] {
			file.edit, file.needsEdit, file.isDisturbed = nil, true, true
		}
	}
	return nil
}

// loadLosers brings Losers up to date in the files that need an edit.
func (p *pendingRemoval) loadLosers(ctx context.Context) error {
	wanted, losers := rowsByFile{}, rowsByFile{}
	for _, file := range p.files {
		if file.needsEdit && file.needsLosers && !file.isGone {
			wanted[file] = allRows(file)
		}
	}
	err := p.eachMemberAmong(ctx, wanted, func(of member, file *rankedFile, position uint32) {
		if of.role().IsRemoved() {
			losers.add(file, position)
		}
	})
	for file := range wanted {
		file.Losers, file.needsLosers = keyscan.Losers{Positions: losers[file]}, false
	}
	return err
}

// undisturbedPlan returns the plan without the files whose state after the commit is not known to be clean.
func (p *pendingRemoval) undisturbedPlan() *scanPlan {
	return &scanPlan{Files: slices.DeleteFunc(slices.Clone(p.plan.Files), func(file *keyscan.FileScan) bool {
		return p.byID[file.ID] != nil && p.byID[file.ID].isDisturbed
	})}
}
