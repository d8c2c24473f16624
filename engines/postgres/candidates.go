package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/faults"
)

const (
	reportEvery = 1 << 16
	// maxRowsNumbered is where the numbers of rows start again, to leave room for their hashes.
	maxRowsNumbered = int64(rank.MaxNumber >> hashFilterBits)
)

// keysCompareAsBytes reports whether keys are equal exactly if the server sends the same bytes for
// them. That is not so for numeric, floats, citext, jsonb or a nondeterministic collation. A whole
// row is too much to send.
func (p *plan) keysCompareAsBytes() bool {
	unconverted := p.PgConn().ParameterStatus("server_encoding") == "UTF8"
	return !p.rule.WholeRow && !slices.ContainsFunc(p.keys, func(key expression) bool {
		return !key.fixedWidth() && !(key.plainText() && key.deterministic && unconverted)
	})
}

// findCandidates reads the table once to count the rows and build the hash filter. With byValue it
// reads the keys themselves. Otherwise it sees only hashes, and may count too many duplicates.
func (p *plan) findCandidates(ctx context.Context, byValue bool) (hashFilter, engines.Stats, error) {
	var estimate, maxRows int64
	err := p.QueryRow(ctx, `SELECT sum(greatest(reltuples, 0) * (relkind = 'r')::int)::bigint, sum(pg_relation_size(oid) / 32)::bigint
		FROM pg_class WHERE oid = ANY ($1)`, p.table.oids()).Scan(&estimate, &maxRows)
	if err != nil {
		return hashFilter{}, engines.Stats{}, err
	}
	source := p.rankedRows()
	keyScanner, columns := p.newKeyScanner(ctx, source, byValue, max(estimate, maxRows/8))
	defer keyScanner.ranker.Close()
	if len(p.filter) > 0 {
		estimate = 0
	}
	err = p.withoutKeyIndexes(ctx, func() error {
		sql := "SELECT " + columns + " FROM " + source.sql()
		rows, _ := p.Query(ctx, sql, inBinary(p.filterArgs...)...) // Err returns the error.
		defer rows.Close()
		for rows.Next() {
			if done := keyScanner.stats.Rows; done%reportEvery == 0 {
				if done > estimate {
					estimate = 0
				}
				p.report(engines.Progress{Doing: "reading keys", Done: done, Total: estimate, Unit: "rows"})
			}
			if err := keyScanner.add(rows.RawValues()); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	if err != nil {
		return hashFilter{}, engines.Stats{}, err
	}
	bitmap, duplicates, err := keyScanner.finish(ctx)
	if err == nil && len(p.tombstones) > 0 {
		keyScanner.stats, _, err = p.countRows(ctx) // The rows that were read include the tombstones.
	}
	return hashFilter{hash: p.hashSignature(), bits: bitmap, duplicates: duplicates}, keyScanner.stats, err
}

// countRows counts the rows as findCandidates does, for a step that already has a hash filter. It also
// measures the widest key.
func (p *plan) countRows(ctx context.Context) (stats engines.Stats, maxKeyBytes int64, err error) {
	p.reportStep("counting rows")
	sql := fmt.Sprintf("SELECT count(*), count(*) FILTER (WHERE %s), coalesce(max(%s), 0) FROM %s%s",
		p.hasNullKey(p.keys), p.keyWidth(), p.table.root().SQL, whereClause(p.filter))
	err = p.withoutKeyIndexes(ctx, func() error {
		return p.QueryRow(ctx, sql, p.filterArgs...).Scan(&stats.Rows, &stats.NullKeyRows, &maxKeyBytes)
	})
	stats.MaxCopies = min(stats.Rows, 1)
	return stats, maxKeyBytes, err
}

// keyScanner passes keys to a ranker, which spills to disk beyond the memory limit. The low bits of
// each row number hold the key's position in the hash filter, so the ranker's members give the bits to
// set.
type keyScanner struct {
	ranker        *rank.Ranker
	writer        *rank.Writer
	oneInteger    bool
	nullsDistinct bool
	// hasMarkers means that the last value of each row says whether it is a delete marker.
	hasMarkers bool
	hashMask   uint64
	stats      engines.Stats
	key        []byte
}

// newKeyScanner also returns what to select: one integer, a hash, or a hash and the key's values.
func (p *plan) newKeyScanner(ctx context.Context, source rowSource, byValue bool, rows int64) (*keyScanner, string) {
	s := &keyScanner{oneInteger: isOneInteger(p.keys) && !p.rule.WholeRow, nullsDistinct: p.rule.NullsDistinct, hashMask: faults.HashMask(ctx)}
	s.ranker = rank.New(ctx, rank.Layout{WideKey: byValue && !s.oneInteger}, rows, p.engine.resources)
	s.writer = s.ranker.NewWriter()
	marker := ""
	if p.rule.HasMarkers() {
		s.hasMarkers, marker = true, ", "+source.isMarker
	}
	if s.oneInteger {
		return s, source.keys[0].sql + "::bigint" + marker
	}
	// The sign bit marks a NULL or empty key. A separate column would cost 50% more.
	columns := []string{fmt.Sprintf("CASE WHEN %s THEN %s | (%d) ELSE %[2]s & %[4]d END", p.hasNullKey(source.keys), hashSQL(source.keys), math.MinInt64, math.MaxInt64)}
	if byValue {
		columns = append(columns, each(source.keys, func(key expression) string { return key.sql })...)
	}
	return s, commas(columns) + marker
}

func (s *keyScanner) add(values [][]byte) error {
	var key int64
	if values[0] != nil {
		key = int64(binary.BigEndian.Uint64(values[0]))
	}
	hash, nullKey := key, key < 0
	if s.oneInteger {
		hash, nullKey = key%integerModulus, values[0] == nil
	} else {
		key &= int64(s.hashMask)
	}
	row := rank.Row(s.stats.Rows%maxRowsNumbered<<hashFilterBits | hash&int64(s.hashMask)&(1<<hashFilterBits-1))
	if last := len(values) - 1; s.hasMarkers {
		if values[last][0] == 1 {
			row |= rank.Marker // The ranker then reports the key even if it has no other row.
		}
		values = values[:last]
	}
	s.stats.Rows, s.stats.MaxCopies = s.stats.Rows+1, 1
	if nullKey {
		row |= rank.NullKey
		s.stats.NullKeyRows++
		if s.nullsDistinct {
			return nil
		}
	}
	if len(values) == 1 {
		return s.writer.AddNarrow([]rank.Row{row}, []int64{key}, []uint64{0})
	}
	s.key = s.key[:0]
	for _, value := range values[1:] {
		if value == nil {
			s.key = append(s.key, 0)
		} else {
			s.key = append(binary.AppendUvarint(s.key, uint64(len(value))+1), value...)
		}
	}
	return s.writer.AddWide(row, s.key, 0, nil)
}

// finish returns the hash filter's bitmap, which is empty if there are no duplicates.
func (s *keyScanner) finish(ctx context.Context) ([]byte, engines.Stats, error) {
	var mutex sync.Mutex
	bitmap := make([]byte, hashFilterSize(s.stats.Rows))
	result, err := s.ranker.Rank(ctx, 0, func(members []rank.Member) {
		mutex.Lock()
		defer mutex.Unlock()
		for _, member := range members {
			bitmap[int(member.Row.Number()>>3)&(len(bitmap)-1)] |= 1 << (member.Row & 7)
		}
	})
	keys := result.Stats.DuplicateKeys + result.Stats.KeysDeleted
	if err != nil || keys == 0 {
		return nil, result.Stats, err
	}
	return fold(bitmap, hashFilterSize(keys)), result.Stats, nil
}
