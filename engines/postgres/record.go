package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
)

const (
	// A record has the older format unless it has Merged or Filled, which an earlier release would fail to undo.
	recordFormat, mergingFormat = 1, 2
	shortIDLength               = 8
)

// runRecord describes a backup, or a table of removed rows or of tombstones. It is stored as JSON in that table's
// comment, so the two are committed and dropped together.
type runRecord struct {
	Format int    `json:"onerow_format"`
	RunID  string `json:"run_id"`
	// FullID tells apart the runs that share a RunID. The first release wrote none.
	FullID  string `json:"full_id,omitempty"`
	TableID string `json:"table_id"`
	Rows    int64  `json:"rows"`

	Keys   engines.Names `json:"keys,omitempty"`
	Except engines.Names `json:"except,omitempty"`
	Parts  []tableCopy   `json:"parts,omitempty"`
	Moves  []movedRows   `json:"moves,omitempty"`
	// Merged holds the referencing rows that were removed because they would have collided.
	Merged   []tableCopy `json:"merged,omitempty"`
	Filled   *filledRows `json:"filled,omitempty"`
	UndoneBy string      `json:"undone_by,omitempty"`
	// DeletedKeyRows counts the removed rows that are marked in keyDeletedColumn.
	DeletedKeyRows int64 `json:"deleted_key_rows,omitempty"`
	// Rule is the rules.Rule.TombstoneID of a table of tombstones. Void lists the runs whose tombstones in it no
	// longer count, because they were undone.
	Rule string   `json:"rule,omitempty"`
	Void []string `json:"void,omitempty"`
	// Expires is when onerow may drop the tables. Without it, it never does.
	Expires time.Time `json:"expires,omitzero"`
	Created time.Time `json:"made,omitzero"`
}

// tableCopy ties a copy to its original by OID and column number, which outlast a rename.
type tableCopy struct {
	Original uint32           `json:"original"`
	Copy     uint32           `json:"copy"`
	Columns  map[string]int16 `json:"columns"`

	// Source is the unlogged table behind a Copy that is a materialized view.
	Source uint32 `json:"source,omitempty"`

	// name is the copy's final name, and table is where its rows are written. They differ if the copy is
	// a materialized view.
	name, table string
	secure      bool
}

func (r *runRecord) id() string { return cmp.Or(r.FullID, r.RunID) }

func (p *plan) newRecord(rows int64) *runRecord {
	return &runRecord{Format: recordFormat, RunID: p.runID, FullID: p.job.FullID, TableID: p.table.ID, Rows: rows}
}

// copies lists every table that the run created.
func (r *runRecord) copies() []*tableCopy {
	var all []*tableCopy
	for i := range r.Parts {
		all = append(all, &r.Parts[i])
	}
	for i := range r.Moves {
		all = append(all, &r.Moves[i].tableCopy)
	}
	for i := range r.Merged {
		all = append(all, &r.Merged[i])
	}
	if r.Filled != nil {
		all = append(all, &r.Filled.tableCopy)
	}
	return all
}

// nextEnding numbers the next table that the run creates beside the removed rows.
func (r *runRecord) nextEnding() string { return fmt.Sprintf("_%d", len(r.copies())-len(r.Parts)+1) }

func (s *session) writeRecord(ctx context.Context, holderOID uint32, r runRecord) error {
	holder, _, err := s.relationByOID(ctx, holderOID)
	if err != nil {
		return err
	}
	if len(r.Merged) > 0 || r.Filled != nil {
		r.Format = mergingFormat
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return s.run(ctx, "COMMENT ON "+holder.keyword()+" "+holder.SQL+" IS "+quoteText(string(text)))
}

// storedRecord is a runRecord and the table whose comment holds it.
type storedRecord struct {
	runRecord

	holder relation
}

// findRecords finds the backups or the removed rows of the runs whose id starts with the prefix,
// also after a rename of the original.
func (s *session) findRecords(ctx context.Context, purpose, idPrefix, tableID string) ([]storedRecord, error) {
	shortID := idPrefix[:min(len(idPrefix), shortIDLength)]
	tables, err := collect[struct {
		OID     uint32
		Comment string
	}](ctx, s, `SELECT oid, coalesce(obj_description(oid, 'pg_class'), '') AS comment
		FROM pg_class WHERE relkind IN ('r', 'm') AND relname ~ $1 ORDER BY oid`, copySuffix(purpose, regexp.QuoteMeta(shortID))+"[0-9a-f]*$")
	var records []storedRecord
	for i := 0; err == nil && i < len(tables); i++ {
		var found storedRecord
		// The ID fields are the same in every format, so check them first: a comment that does not match
		// is not ours.
		unreadable := json.Unmarshal([]byte(tables[i].Comment), &found.runRecord)
		if found.TableID != tableID || !strings.HasPrefix(found.id(), idPrefix) {
			continue
		}
		if found.Format > mergingFormat || unreadable != nil {
			return nil, engines.Refused.Errorf("%s: run %s was recorded by a newer onerow. Upgrade this one.", s.name, shortID)
		}
		found.holder, _, err = s.relationByOID(ctx, tables[i].OID)
		records = append(records, found)
	}
	return records, err
}
