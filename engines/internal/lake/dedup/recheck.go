package dedup

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/backup"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/parallel"
)

// maxRechecks is how often a run ranks again the keys that other writers have touched. After that it leaves such keys
// for the next run, which is quicker and cannot be needed twice for one key.
const maxRechecks = 12

// catchUp makes the removal valid for the table's current snapshot. A row may go only if the row that it lost to is
// still there, so every group with a member that has left the table is ranked again or left alone.
//
// It compares the files of the snapshots, not the commits between them, so it does not depend on how other writers
// label their commits.
func (p *pendingRemoval) catchUp(ctx context.Context, table lake.Table, snapshot lake.Snapshot) error {
	departed, err := p.departedRows(ctx, snapshot)
	if err != nil {
		return err
	}
	groups, anyTouched := newGroupSet(), false
	err = p.eachMemberAmong(ctx, departed, func(of member, _ *rankedFile, _ uint32) {
		groups.add(int64(of.group()))
		anyTouched = true
	})
	if err != nil || !anyTouched {
		return err
	}
	candidates, keys, err := p.withdraw(ctx, groups)
	if err != nil {
		return err
	}
	var ranked memberList
	if p.rechecks < maxRechecks {
		p.rechecks++
		ranked, err = p.recheck(ctx, table, snapshot, groups, candidates)
	} else {
		p.keysLeft += keys
	}
	p.members.replace(groups, ranked)
	return err
}

// departedRows attaches the files to the snapshot, and returns the rows that have left the table since the last call.
func (p *pendingRemoval) departedRows(ctx context.Context, snapshot lake.Snapshot) (rowsByFile, error) {
	live, departed := lake.FilesByID(snapshot.Files()), rowsByFile{}
	var changed []*rankedFile
	for _, file := range p.files {
		now := live[file.ID]
		file.Attach(now)
		switch {
		case now == nil && !file.isGone:
			departed[file], file.needsEdit, file.isDisturbed = allRows(file), true, true
			delete(p.scanned, file.ID) // If a rollback brings it back, its rows are no longer members.
		case now != nil && now.Deletes != file.seenDeletes:
			changed = append(changed, file)
		}
		file.isGone = now == nil
	}
	var mutex sync.Mutex
	return departed, parallel.OnCores(ctx, changed, func(ctx context.Context, file *rankedFile) error {
		deleted, err := snapshot.Deleted(ctx, file.File())
		if err != nil {
			return err
		}
		mutex.Lock()
		defer mutex.Unlock()
		if fresh := roaring.AndNot(deleted, cmp.Or(file.seenDeleted, roaring.New())); !fresh.IsEmpty() {
			departed[file] = fresh
		}
		file.needsEdit = file.needsEdit || file.seenDeleted == nil || !file.seenDeleted.Equals(deleted)
		file.seenDeletes, file.seenDeleted, file.isDisturbed = file.File().Deletes, deleted, true
		return nil
	})
}

// withdraw takes the groups out of the counts. It returns their rows, and how many keys they have.
func (p *pendingRemoval) withdraw(ctx context.Context, groups bitSet) (rows rowsByFile, keys int64, err error) {
	rows = rowsByFile{}
	removed := rowsByFile{}
	err = p.members.each(ctx, func(next member) bool { return groups.has(int64(next.group())) }, func(next member) {
		switch next.role() {
		case rank.Survivor:
			p.stats.DuplicateKeys, keys = p.stats.DuplicateKeys-1, keys+1
		case rank.WinningMarker, rank.WinningTombstone:
			p.stats.KeysDeleted, keys = p.stats.KeysDeleted-1, keys+1
		}
		if next.isRow() {
			rows.add(p.locate(next))
			p.gainRows(-1)
		}
		if next.role().IsRemoved() {
			removed.add(p.locate(next))
		}
	})
	for file := range rows {
		file.isDisturbed = true
	}
	for file, positions := range removed {
		p.stats.RowsToRemove -= int64(positions.GetCardinality())
		file.needsEdit, file.needsLosers = true, true
	}
	return rows, keys, err
}

// recheck ranks the groups' remaining rows together with any that other writers have added.
func (p *pendingRemoval) recheck(ctx context.Context, table lake.Table, snapshot lake.Snapshot, groups bitSet, candidates rowsByFile) (memberList, error) {
	files, only, err := p.filesToRecheck(ctx, snapshot, candidates)
	if err != nil {
		return memberList{}, err
	}
	s := &step{Scanner: p.Scanner, job: p.job}
	order, err := s.ReadWriteOrder(ctx, files)
	if err != nil {
		return memberList{}, err
	}
	s.Rule.UseWriteOrder(order)
	rows := keyscan.NumberRows(files)
	ranker := s.newRanker(ctx, rows)
	defer ranker.Close()
	ranker.Restrict(func(group rank.Group) bool { return groups.has(int64(group)) })
	skip := func(ctx context.Context, file *lake.File) (*roaring.Bitmap, error) {
		deleted, err := snapshot.Deleted(ctx, file)
		if wanted := only[file]; wanted != nil && err == nil {
			deleted.Or(lake.LiveRows(file, wanted))
		}
		return deleted, err
	}
	progress := lake.NewProgressMeter(s.Attempt, "checking the keys that another writer changed", rows, "rows")
	if err := errors.Join(s.Feed(ctx, ranker, files, skip, progress), s.feedTombstones(ctx, ranker)); err != nil {
		return memberList{}, err
	}
	members := &memberWriter{scratch: s.Scratch}
	result, err := ranker.Rank(ctx, 0, func(found []rank.Member) {
		members.add(ctx, found, func(row int64) int64 {
			scan := keyscan.FileAt(files, row)
			file := p.byID[scan.ID]
			file.needsEdit, file.needsLosers, file.isDisturbed = true, true, true
			return file.FirstRow + row - scan.FirstRow
		})
	})
	if err = cmp.Or(err, members.err); err != nil {
		return memberList{}, err
	}
	found := result.Stats
	p.stats.Add(engines.Stats{
		RowsToRemove: found.RowsToRemove, DuplicateKeys: found.DuplicateKeys, KeysDeleted: found.KeysDeleted, MaxCopies: found.MaxCopies,
	})
	p.gainRows(found.RowsToRemove + found.DuplicateKeys)
	p.stats.NullKeyRowsToRemove = max(p.stats.NullKeyRowsToRemove, found.NullKeyRowsToRemove)
	if err := engines.Refusal(p.job.Table, p.Rule.Warnings(p.stats)); err != nil || found.RowsToRemove == 0 {
		return members.list, err
	}
	return members.list, p.refreshBackup(ctx, table)
}

// gainRows counts the new rows that a recheck has compared, so that a run never removes more rows than it has counted.
func (p *pendingRemoval) gainRows(rows int64) {
	p.stats.Rows += max(p.rowsGained+rows, 0) - max(p.rowsGained, 0)
	p.rowsGained += rows
}

// filesToRecheck returns, in write order, the files that may hold the candidates' keys. For the files that need not be
// read whole, it also returns the positions to read.
func (p *pendingRemoval) filesToRecheck(
	ctx context.Context, snapshot lake.Snapshot, candidates rowsByFile,
) (files []*keyscan.FileScan, only map[*lake.File]*roaring.Bitmap, err error) {
	now, err := p.planScan(snapshot)
	if err != nil {
		return nil, nil, err
	}
	var added, others []*keyscan.FileScan
	for _, file := range now.Files {
		// A file that an earlier recheck has read holds no more rows that have moved.
		file.NeedsRead = !p.scanned[file.ID] && (p.byID[file.ID] == nil || p.Rule.HasMarkers())
		if file.NeedsRead {
			added = append(added, file)
		} else {
			others = append(others, file)
		}
	}
	// A marker may go only with all other rows of its key, even one that was that key's only row at the scan.
	if p.Rule.HasMarkers() && len(added) > 0 {
		overlapping, err := p.Overlapping(ctx, snapshot, others, added)
		if err != nil {
			return nil, nil, err
		}
		for _, file := range overlapping {
			file.NeedsRead = true
		}
	}
	only = map[*lake.File]*roaring.Bitmap{}
	for _, file := range now.Files {
		if positions := candidates[p.byID[file.ID]]; positions != nil && !file.NeedsRead {
			file.NeedsRead, only[file.File()] = true, positions
		}
		if file.NeedsRead && p.byID[file.ID] == nil {
			tracked := keyscan.NewFileScan(file.File())
			tracked.FirstRow = p.rows()
			p.track(tracked).needsEdit = true
		}
	}
	return now.toRead(), only, nil
}

// refreshBackup brings the backup up to date, because a recheck can remove a row that was written after the copy.
func (p *pendingRemoval) refreshBackup(ctx context.Context, table lake.Table) error {
	if !p.job.Action.Backup {
		return nil
	}
	return backup.Refresh(ctx, lake.NewStep(table, p.Run, p.Attempt, p.Resources))
}
