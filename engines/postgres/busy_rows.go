package postgres

import (
	"context"
	"slices"
)

// These statements lock only the rows that no other transaction holds. They never wait, so they cannot
// deadlock.
const (
	trySurvivorsSQL = "SELECT count(*) FROM (SELECT FROM %s FOR SHARE SKIP LOCKED) locked"
	tryLosersSQL    = "SELECT count(*) FROM (SELECT FROM %s FOR UPDATE SKIP LOCKED) locked"
)

const (
	rowsPerLock = 2048
	// maxSplits limits the bisection that isolates busy rows, which would be slow if most rows are busy.
	maxSplits = 20_000
)

// busyRows are the rows that another writer holds, or has changed since the snapshot.
type busyRows struct {
	*plan

	found  map[address]bool
	splits int
}

// lock locks the rows that are not busy. A serialization failure does not say which row changed, so a
// failed statement is rolled back to a savepoint and retried on each half of the rows.
func (b *busyRows) lock(ctx context.Context, statement string, rows addresses) error {
	if err := b.run(ctx, "SAVEPOINT locking"); err != nil {
		return err
	}
	missed, err := b.apply(ctx, statement, b.table, rows, false)
	if err == nil && missed == 0 {
		return b.run(ctx, "RELEASE locking")
	} else if err != nil && sqlState(err) != serializationFailure {
		return err
	}
	if err := b.run(ctx, "ROLLBACK TO locking", "RELEASE locking"); err != nil {
		return err
	}
	if len(rows) == 1 || b.splits == maxSplits {
		for _, row := range rows {
			b.found[row] = true
		}
		return nil
	}
	b.splits++
	if err := b.lock(ctx, statement, rows[:len(rows)/2]); err != nil {
		return err
	}
	return b.lock(ctx, statement, rows[len(rows)/2:])
}

// lockBatch returns the survivors of the keys that have a busy row.
func (b *busyRows) lockBatch(ctx context.Context, batch pairs) (survivors addresses, err error) {
	clear(b.found)
	for _, side := range []struct {
		statement string
		rows      addresses
	}{{trySurvivorsSQL, batch.survivors()}, {tryLosersSQL, batch.losers()}} {
		for rows := range slices.Chunk(side.rows.distinct(), rowsPerLock) {
			if err := b.lock(ctx, side.statement, rows); err != nil {
				return nil, err
			}
		}
	}
	for _, one := range batch {
		if b.found[one.loser] || b.found[one.survivor] {
			survivors = append(survivors, one.survivor)
		}
	}
	return survivors, nil
}

// skipBusyKeys locks the ranked rows, drops every key that has a busy row from the ranking, and
// returns the number of keys dropped. After that, no other writer can make the delete fail.
func (p *plan) skipBusyKeys(ctx context.Context, ranked *ranking) (int64, error) {
	p.reportStep("locking the rows that other writers are not changing")
	busy, left := busyRows{plan: p, found: map[address]bool{}}, map[address]bool{}
	err := ranked.pairs.eachBatch(func(batch pairs) error {
		survivors, err := busy.lockBatch(ctx, batch)
		for _, survivor := range survivors {
			left[survivor] = true
		}
		return err
	})
	if err != nil || len(left) == 0 {
		return 0, err
	}
	all := ranked.pairs
	defer all.close()
	ranked.pairs = newPairList(p.engine.resources)
	err = all.eachBatch(func(batch pairs) error {
		for _, one := range batch {
			if left[one.survivor] {
				if !one.survivor.isRow() {
					ranked.stats.DeletedKeyRows--
				}
				continue
			}
			if err := ranked.pairs.add(one); err != nil {
				return err
			}
		}
		return nil
	})
	ranked.stats.RowsToRemove = ranked.pairs.count
	for survivor := range left {
		if survivor.isRow() {
			ranked.stats.DuplicateKeys--
		} else {
			ranked.stats.KeysDeleted--
		}
	}
	return int64(len(left)), err
}
