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
	copies  int64
	nullKey bool
	tied    bool
	// first holds the survivor, and after it the losers that a sample would show.
	first []address
}

// addKeys counts keys that each have the same number of copies.
func addKeys(stats *engines.Stats, keys, copies int64, nullKey bool) {
	stats.DuplicateKeys += keys
	stats.RowsToRemove += keys * (copies - 1)
	stats.MaxCopies = max(stats.MaxCopies, copies)
	stats.Copies.Add(copies, keys)
	if nullKey {
		stats.NullKeyRowsToRemove += keys * (copies - 1)
	}
}

// countDuplicates counts the duplicates with a hash aggregate, which avoids a sort. It finds neither
// the losers nor the ties.
func (p *plan) countDuplicates(ctx context.Context, hashFilter hashFilter, stats engines.Stats) (engines.Stats, error) {
	if len(hashFilter.bits) == 0 {
		return stats, nil
	}
	p.reportStep("counting duplicates")
	from, args := p.candidateRows(ctx, hashFilter)
	err := p.withoutKeyIndexes(ctx, func() error {
		sizes, err := collect[struct {
			Keys, Copies int64
			NullKey      bool
		}](ctx, p.session, fmt.Sprintf(`
			SELECT count(*) AS keys, copies, null_key
			FROM (SELECT count(*), bool_or(%s) FROM %s GROUP BY %s HAVING count(*) > 1) repeated(copies, null_key)
			GROUP BY copies, null_key`, p.hasNullKey(), from, commas(each(p.keys, expression.grouped))), args...)
		for _, size := range sizes {
			addKeys(&stats, size.Keys, size.Copies, size.NullKey)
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
	from, args := p.candidateRows(ctx, hashFilter)
	err := p.withoutKeyIndexes(ctx, func() error {
		rows, _ := p.Query(ctx, p.rankSQL(from), args...) // Err returns the error.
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
	if at := slices.IndexFunc(p.rule.Order, isJSONNumber); at >= 0 && sqlState(err) == invalidParameter {
		return nil, engines.Invalid.Errorf("%s: order_by: a JSON field orders as a number, and one holds something else. "+
			"Write text(%s) to order by its bytes, where '10' sorts before '9'.", p.name, p.rule.Order[at])
	}
	return nil, err
}

func isJSONNumber(term expr.Expr) bool { return term.Source().InJSON() && !term.IsCall() }

// rankSQL lists each key's rows together, the survivor first. The inner sort breaks ties by
// position, so that a preview and the run choose alike. The window needs no sort of its own, and
// still sees the ties.
func (p *plan) rankSQL(from string) string {
	direction := " ASC"
	if p.rule.Mode == engines.Latest {
		direction = " DESC"
	}
	values := []string{"tableoid", "ctid", p.hasNullKey()}
	names := []string{"tableoid", "ctid", "null_key"}
	var keys, order, positions []string
	for i, key := range p.keys {
		values, names = append(values, key.grouped()), append(names, fmt.Sprintf("key_%d", i))
		keys, positions = append(keys, names[len(names)-1]), append(positions, fmt.Sprint(len(values)))
	}
	for i, term := range p.rule.Order {
		values, names = append(values, p.table.order(term)), append(names, fmt.Sprintf("order_%d", i))
		order = append(order, names[len(names)-1]+direction+" NULLS LAST")
		positions = append(positions, fmt.Sprint(len(values), direction, " NULLS LAST"))
	}
	window := "PARTITION BY " + commas(keys)
	if len(order) > 0 {
		window += " ORDER BY " + commas(order)
	}
	return fmt.Sprintf(`
		SELECT tableoid, ctid, null_key, row_number() OVER copies, rank() OVER copies
		FROM (SELECT %s FROM %s ORDER BY %s, 1%s, 2%[4]s) sorted(%s)
		WINDOW copies AS (%s ROWS UNBOUNDED PRECEDING)`,
		commas(values), from, commas(positions), direction, commas(names), window)
}

func (r *ranking) add(values [][]byte) error {
	at := decodeAddress(values[0], values[1])
	number, rank := int64(binary.BigEndian.Uint64(values[3])), binary.BigEndian.Uint64(values[4])
	if number == 1 {
		r.endGroup()
		r.current = group{copies: 1, nullKey: values[2][0] == 1, first: append(r.current.first[:0], at)}
		return nil
	}
	r.current.copies++
	if number != r.current.copies {
		return errors.New("the server returned a key's rows out of order")
	}
	r.current.tied = r.current.tied || r.ordered && rank == 1
	if number <= engines.MaxSampleRows {
		r.current.first = append(r.current.first, at)
	}
	return r.pairs.add(pair{loser: at, survivor: r.current.first[0]})
}

func (r *ranking) endGroup() {
	ended := r.current
	if ended.copies < 2 {
		return
	}
	addKeys(&r.stats, 1, ended.copies, ended.nullKey)
	if ended.tied {
		r.stats.Ties++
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
