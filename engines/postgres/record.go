package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
)

const (
	recordFormat  = 1
	shortIDLength = 8
)

// record says what a backup or a table of removed rows is. It is stored as that table's comment,
// so that the two are committed, and dropped, together.
type record struct {
	Format int    `json:"onerow_format"`
	RunID  string `json:"run_id"`
	// FullID tells apart the runs that share a RunID. The first release wrote none.
	FullID  string `json:"full_id,omitempty"`
	TableID string `json:"table_id"`
	Rows    int64  `json:"rows"`

	Keys     engines.Names `json:"keys,omitempty"`
	Except   engines.Names `json:"except,omitempty"`
	Parts    []copied      `json:"parts,omitempty"`
	Moves    []moved       `json:"moves,omitempty"`
	UndoneBy string        `json:"undone_by,omitempty"`
	// Expires is when onerow may drop the tables. Without it, it never does.
	Expires time.Time `json:"expires,omitzero"`
	Made    time.Time `json:"made,omitzero"`
}

// copied ties a copy to its original by OID and column number, which outlast a rename.
type copied struct {
	Original uint32           `json:"original"`
	Copy     uint32           `json:"copy"`
	Columns  map[string]int16 `json:"columns"`

	// Source is the unlogged table behind a Copy that is a materialized view.
	Source uint32 `json:"source,omitempty"`

	// name is the copy's, and table that of the table to which its rows are written.
	name, table string
	secure      bool
}

func (r *record) id() string { return cmp.Or(r.FullID, r.RunID) }

func (p *plan) newRecord(rows int64) *record {
	return &record{Format: recordFormat, RunID: p.runID, FullID: p.job.FullID, TableID: p.table.ID, Rows: rows}
}

// copies lists all that the run made.
func (r *record) copies() []*copied {
	var all []*copied
	for i := range r.Parts {
		all = append(all, &r.Parts[i])
	}
	for i := range r.Moves {
		all = append(all, &r.Moves[i].copied)
	}
	return all
}

func (s *session) writeRecord(ctx context.Context, holderOID uint32, r record) error {
	holder, _, err := s.relationByOID(ctx, holderOID)
	if err != nil {
		return err
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return s.run(ctx, "COMMENT ON "+holder.keyword()+" "+holder.SQL+" IS "+quoteText(string(text)))
}

// recorded is a record and the table whose comment it is.
type recorded struct {
	record

	holder relation
}

// findRecords finds the backups or the removed rows of the runs whose id starts with the prefix,
// also after a rename of the original.
func (s *session) findRecords(ctx context.Context, purpose, idPrefix, tableID string) ([]recorded, error) {
	shortID := idPrefix[:min(len(idPrefix), shortIDLength)]
	tables, err := collect[struct {
		OID     uint32
		Comment string
	}](ctx, s, `SELECT oid, coalesce(obj_description(oid, 'pg_class'), '') AS comment
		FROM pg_class WHERE relkind IN ('r', 'm') AND relname ~ $1 ORDER BY oid`, copySuffix(purpose, regexp.QuoteMeta(shortID))+"[0-9a-f]*$")
	var records []recorded
	for i := 0; err == nil && i < len(tables); i++ {
		var found recorded
		// Any other comment is not ours, and the fields that are checked first never change.
		unreadable := json.Unmarshal([]byte(tables[i].Comment), &found.record)
		if found.TableID != tableID || !strings.HasPrefix(found.id(), idPrefix) {
			continue
		}
		if found.Format > recordFormat || unreadable != nil {
			return nil, engines.Refused.Errorf("%s: run %s was recorded by a newer onerow. Upgrade this one.", s.name, shortID)
		}
		found.holder, _, err = s.relationByOID(ctx, tables[i].OID)
		records = append(records, found)
	}
	return records, err
}
