package postgres

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// HashRows implements engines.RowHasher.
func (e *Engine) HashRows(ctx context.Context, run engines.Run, attempt engines.Attempt, visit func([][]uint64)) error {
	_, err := withSession(ctx, e, run.Table, func(s *session) (struct{}, error) {
		s.runID, s.attempt = run.RunID, attempt
		return struct{}{}, s.transact(ctx, run.TableID, readAccess, func(table *table) error { return s.hashRows(ctx, table, visit) })
	})
	return err
}

func (s *session) hashRows(ctx context.Context, table *table, visit func([][]uint64)) error {
	const rowsPerBatch = 1024
	// Hashing here leaves the server less to do, and it is the server that is waited for.
	values := each(table.Columns, func(column datatype.Column) string {
		value := table.key(expr.Whole(column))
		if value.fixedWidth() || value.plainText() && value.deterministic {
			return value.sql
		} else if !value.hashable {
			value = value.asText()
		}
		return "CASE WHEN NOT " + value.isNull() + " THEN " + hashSQL([]expression{value}) + " END"
	})
	rows, _ := s.Query(ctx, "SELECT "+commas(values)+" FROM "+table.root().SQL, inBinary()...) // Err returns the error.
	defer rows.Close()
	batch := make([][]uint64, len(values))
	for done := int64(1); rows.Next(); done++ {
		for i, value := range rows.RawValues() {
			var hash uint64
			if len(value) > 0 {
				hash = xxh3.Hash(value)
			}
			batch[i] = append(batch[i], hash)
		}
		if done%rowsPerBatch == 0 {
			visit(batch)
			s.report(engines.Progress{Doing: "reading rows", Done: done, Unit: "rows"})
			batch = each(batch, func(hashes []uint64) []uint64 { return hashes[:0] })
		}
	}
	visit(batch)
	return rows.Err()
}
