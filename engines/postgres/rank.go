package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/expr"
)

// group is the rows of one key.
type group struct {
	// copies counts the table's rows, and listed the tombstones too.
	copies, listed int64
	nullKey, tied  bool
	// isDeleted means that a delete marker or a tombstone won, and wonByRow that it was no tombstone.
	isDeleted, wonByRow bool
	// first holds the survivor, and after it the losers that a sample would show.
	first []address
}

// countDuplicates counts the duplicates with a hash aggregate, which avoids a sort. It finds neither
// the losers nor the ties.
func (p *plan) countDuplicates(ctx context.Context, hashFilter hashFilter, stats engines.Stats) (engines.Stats, error) {
	if len(hashFilter.bits) == 0 {
		return stats, nil
	}
	p.reportStep("counting duplicates")
	source, args := p.candidateRows(ctx, hashFilter)
	err := p.withoutKeyIndexes(ctx, func() error {
		sizes, err := collect[struct {
			Keys, Copies int64
			NullKey      bool
		}](ctx, p.session, fmt.Sprintf(`
			SELECT count(*) AS keys, copies, null_key
			FROM (SELECT count(*), bool_or(%s) FROM %s GROUP BY %s HAVING count(*) > 1) repeated(copies, null_key)
			GROUP BY copies, null_key`, p.hasNullKey(source.keys), source.sql(), commas(each(source.keys, expression.grouped))), args...)
		for _, size := range sizes {
			for range size.Keys {
				stats.AddKey(size.Copies, false, size.NullKey)
			}
		}
		return err
	}, "sort")
	return stats, err
}

// ranking pairs losers with survivors. It is valid only in the transaction that produced it, because a
// ctid can be reused for another row.
type ranking struct {
	stats engines.Stats
	pairs *pairList
	// resent are the survivors that share a replica identity with a loser. checkRanking sets them.
	resent addresses
	// topGroups holds the keys with the most copies, up to the number of samples requested.
	topGroups []group
	samples   int
	ordered   bool
	current   group
}

// rank pairs each loser with its survivor. The caller closes the pairs.
func (p *plan) rank(ctx context.Context, hashFilter hashFilter, stats engines.Stats) (*ranking, error) {
	ranked := &ranking{stats: stats, pairs: newPairList(p.engine.resources), ordered: p.rule.Mode != engines.Any}
	if p.job.Preview {
		ranked.samples = min(p.job.Samples, engines.MaxSamples)
	}
	if len(hashFilter.bits) == 0 {
		return ranked, nil
	}
	p.reportStep("ranking duplicates")
	source, args := p.candidateRows(ctx, hashFilter)
	err := p.withoutKeyIndexes(ctx, func() error {
		rows, _ := p.Query(ctx, p.rankSQL(source), args...) // Err returns the error.
		defer rows.Close()
		for rows.Next() {
			if err := ranked.add(rows.RawValues()); err != nil {
				return err
			}
		}
		ranked.endGroup()
		return rows.Err()
	})
	if err == nil {
		return ranked, nil
	}
	ranked.pairs.close()
	if at := slices.IndexFunc(p.rule.Order, expr.Expr.IsJSONField); at >= 0 && sqlState(err) == invalidParameter {
		return nil, engines.Invalid.Errorf("%s: order_by: a JSON field orders as a number, and one holds something else. "+
			"Write text(%s) to order by its bytes, where '10' sorts before '9'.", p.name, p.rule.Order[at])
	}
	return nil, err
}

// rankSQL lists each key's rows together, the survivor first. The inner sort breaks ties by
// position, so that a preview and the run choose alike. The window needs no sort of its own, and
// still sees the ties.
func (p *plan) rankSQL(source rowSource) string {
	directions := map[bool]string{true: " ASC", false: " DESC"}
	values := []string{"tableoid", "ctid", p.hasNullKey(source.keys), source.isMarker}
	names := []string{"tableoid", "ctid", "null_key", "is_marker"}
	var keys, order, positions []string
	for i, key := range source.keys {
		values, names = append(values, key.grouped()), append(names, fmt.Sprintf("key_%d", i))
		keys, positions = append(keys, names[len(names)-1]), append(positions, fmt.Sprint(len(values)))
	}
	for i, term := range source.order {
		values, names = append(values, term), append(names, fmt.Sprintf("order_%d", i))
		direction := directions[p.rule.LowestWins[i]]
		order = append(order, names[len(names)-1]+direction+" NULLS LAST")
		positions = append(positions, fmt.Sprint(len(values), direction, " NULLS LAST"))
	}
	window := "PARTITION BY " + commas(keys)
	if len(order) > 0 {
		window += " ORDER BY " + commas(order)
	}
	return fmt.Sprintf(`
		SELECT tableoid, ctid, null_key, row_number() OVER copies, rank() OVER copies, is_marker
		FROM (SELECT %s FROM %s ORDER BY %s, 1%s, 2%[4]s) sorted(%s)
		WINDOW copies AS (%s ROWS UNBOUNDED PRECEDING)`,
		commas(values), source.sql(), commas(positions), directions[p.rule.Mode == engines.Any || p.rule.Mode == engines.Earliest], commas(names), window)
}

func (r *ranking) add(values [][]byte) error {
	at := decodeAddress(values[0], values[1])
	number, rank := int64(binary.BigEndian.Uint64(values[3])), binary.BigEndian.Uint64(values[4])
	if number == 1 {
		r.endGroup()
		r.current = group{nullKey: values[2][0] == 1, isDeleted: values[5][0] == 1, wonByRow: at.isRow(), first: r.current.first[:0]}
	}
	key := &r.current
	key.listed++
	if number != key.listed {
		return errors.New("the server returned a key's rows out of order")
	} else if !at.isRow() {
		return nil
	}
	key.copies++
	key.tied = key.tied || r.ordered && rank == 1 && key.copies > 1 && key.wonByRow
	if key.copies <= engines.MaxSampleRows {
		key.first = append(key.first, at)
	}
	switch {
	case key.isDeleted:
		return r.pairs.add(pair{loser: at, survivor: deletedKey(r.stats.KeysDeleted)})
	case key.copies > 1:
		return r.pairs.add(pair{loser: at, survivor: key.first[0]})
	}
	return nil
}

func (r *ranking) endGroup() {
	ended := r.current
	if ended.copies == 0 || ended.copies == 1 && !ended.isDeleted {
		return
	}
	r.stats.AddKey(ended.copies, ended.isDeleted, ended.nullKey)
	if ended.tied {
		r.stats.Ties++
	}
	if ended.isDeleted {
		return
	}
	at := len(r.topGroups)
	for at > 0 && r.topGroups[at-1].copies < ended.copies {
		at--
	}
	if at < r.samples {
		ended.first = slices.Clone(ended.first)
		r.topGroups = slices.Insert(r.topGroups, at, ended)
		r.topGroups = r.topGroups[:min(len(r.topGroups), r.samples)]
	}
}
