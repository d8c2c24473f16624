package postgres

import (
	"context"
	"fmt"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/report"
)

// WriteReport implements engines.Reporter. It ranks the rows as they are now, and writes nothing to the database.
func (e *Engine) WriteReport(ctx context.Context, job engines.Job, _ engines.ScanResult, path string, attempt engines.Attempt) (int64, error) {
	return withSession(ctx, e, job.Table, func(s *session) (int64, error) {
		s.runID, s.attempt = job.RunID, attempt
		return withPlan(ctx, s, job, readAccess, func(p *plan, ctx context.Context) (int64, error) { return p.writeReport(ctx, path) })
	})
}

func (p *plan) writeReport(ctx context.Context, path string) (int64, error) {
	hashFilter, stats, err := p.findCandidates(ctx, false)
	if err != nil {
		return 0, err
	}
	ranked, err := p.rank(ctx, hashFilter, stats)
	if err != nil {
		return 0, err
	}
	defer ranked.pairs.close()
	if err := p.run(ctx, "SET LOCAL TimeZone = 'UTC'", "SET LOCAL DateStyle = 'ISO'"); err != nil {
		return 0, err
	}
	p.reportStep("writing the report")
	return report.Write(ctx, path, p.table.Columns, p.engine.resources, func(add func(report.Row) error) error {
		var group int64
		var winner address
		return ranked.pairs.eachBatch(func(batch pairs) error {
			var listed addresses
			var rows []report.Row
			for _, one := range batch {
				if group == 0 || one.survivor != winner {
					group, winner = group+1, one.survivor
					if winner.isRow() {
						listed, rows = append(listed, winner), append(rows, report.Row{Group: group, IsKept: true})
					}
				}
				listed, rows = append(listed, one.loser), append(rows, report.Row{Group: group})
			}
			return p.readAsText(ctx, listed, func(i int, values [][]byte) error {
				row := rows[i]
				row.Values = values
				return add(row)
			})
		})
	})
}

// readAsText visits the values of some rows, in their order. The values are valid until the next row.
func (p *plan) readAsText(ctx context.Context, listed addresses, visit func(i int, values [][]byte) error) error {
	texts := each(p.table.attributes, func(a attribute) string { return "stored." + a.SQL + "::text" })
	rows, _ := p.Query(ctx, fmt.Sprintf(`
		SELECT %s FROM unnest($2::oid[], $1::tid[]) WITH ORDINALITY listed(oid, tid, place)
		JOIN (SELECT tableoid, ctid, * FROM %s) stored ON stored.tableoid = listed.oid AND stored.ctid = listed.tid
		ORDER BY listed.place`, commas(texts), p.table.root().SQL+atTIDs), inBinary(listed.tids(), listed.tables())...) // Err returns the error.
	defer rows.Close()
	read := 0
	for ; rows.Next(); read++ {
		if err := visit(read, rows.RawValues()); err != nil {
			return err
		}
	}
	if rows.Err() == nil && read != len(listed) {
		return engines.Failed.Errorf("%s: only %d of %d ranked rows could be read.", p.name, read, len(listed))
	}
	return rows.Err()
}
