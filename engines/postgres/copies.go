package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/faults"
)

const recordFormat = 1

// record says what a backup or a table of removed rows is. It is stored as that table's comment,
// so that the two are committed, and dropped, together.
type record struct {
	Format  int    `json:"onerow_format"`
	RunID   string `json:"run_id"`
	TableID string `json:"table_id"`
	Rows    int64  `json:"rows"`

	Keys     engines.Names `json:"keys,omitempty"`
	Except   engines.Names `json:"except,omitempty"`
	Parts    []copied      `json:"parts,omitempty"`
	Moves    []moved       `json:"moves,omitempty"`
	UndoneBy string        `json:"undone_by,omitempty"`
}

// copied ties a copy to its original by OID and column number, which outlast a rename.
type copied struct {
	Original uint32           `json:"original"`
	Copy     uint32           `json:"copy"`
	Columns  map[string]int16 `json:"columns"`

	name string
}

func (s *session) writeRecord(ctx context.Context, table string, r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return s.run(ctx, "COMMENT ON TABLE "+table+" IS "+quoteText(string(text)))
}

// findRecord finds the backup or the removed rows of a run, also after a rename of the original.
func (s *session) findRecord(ctx context.Context, purpose, runID, tableID string) (*record, relation, error) {
	tables, err := collect[struct {
		OID     uint32
		Comment string
	}](ctx, s, `SELECT oid, coalesce(obj_description(oid, 'pg_class'), '') AS comment
		FROM pg_class WHERE relkind = 'r' AND right(relname, length($1)) = $1`, copySuffix(purpose, runID))
	for _, table := range tables {
		var found record
		// Any other comment is not ours, and the fields that are checked first never change.
		unreadable := json.Unmarshal([]byte(table.Comment), &found)
		if found.RunID != runID || found.TableID != tableID {
			continue
		}
		if found.Format > recordFormat || unreadable != nil {
			return nil, relation{}, engines.Refused.Errorf("%s: run %s was recorded by a newer onerow. Upgrade this one.", s.name, runID)
		}
		holder, _, err := s.relationByOID(ctx, table.OID)
		return &found, holder, err
	}
	return nil, relation{}, err
}

// The purposes of the tables that a run makes, as their names spell them.
const (
	backupCopy  = "backup"
	removedCopy = "removed"
	movedCopy   = "moved"
)

func copySuffix(purpose, runID string) string { return "_" + purpose + "_" + runID }

func quoteName(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// copyName shortens the table's name to make room for the suffix. The server would cut the
// suffix instead, and the copy of a 63-byte name would be the table itself.
func (p *plan) copyName(purpose, ending string) string {
	const longestName = 63
	name, suffix := p.table.root().Name, copySuffix(purpose, p.runID)+ending
	return strings.ToValidUTF8(name[:min(len(name), longestName-len(suffix))], "") + suffix
}

// createCopy makes a table beside the original that only its owner can read. Default privileges
// are revoked, and row security also keeps out pg_read_all_data.
func (p *plan) createCopy(ctx context.Context, name string, original relation, columns []attribute, query string, secure bool) (copied, error) {
	made := copied{Original: original.OID, Columns: map[string]int16{}, name: quoteName(p.table.root().Schema, name)}
	for _, column := range columns {
		made.Columns[column.Name] = column.Number
	}
	if err := p.run(ctx, "CREATE TABLE "+made.name+" AS "+query); err != nil {
		return copied{}, err
	}
	var statements []string
	err := p.QueryRow(ctx, `
		SELECT oid, ARRAY(
			SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', $1::text, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
			FROM aclexplode(relacl) WHERE grantee <> relowner)
		FROM pg_class WHERE oid = $1::text::regclass`, made.name).Scan(&made.Copy, &statements)
	if secure {
		statements = append(statements, "ALTER TABLE "+made.name+" ENABLE ROW LEVEL SECURITY")
	}
	if err != nil || len(statements) == 0 {
		return made, err
	}
	return made, p.run(ctx, statements...)
}

// copyParts copies the table, with its rows or without. Each inheritance child gets a child of
// the copy, so that its own columns are kept and the copy reads like the original.
func (p *plan) copyParts(ctx context.Context, purpose, withData string) ([]copied, error) {
	secure := slices.ContainsFunc(p.table.tree, func(r relation) bool { return r.RowSecurity })
	var copies []copied
	for i, part := range p.table.parts() {
		columns, err := p.attributes(ctx, part.OID)
		if err != nil {
			return nil, err
		}
		ending := ""
		if i > 0 {
			ending = fmt.Sprintf("_%d", i)
		}
		made, err := p.createCopy(ctx, p.copyName(purpose, ending), part, columns, "SELECT * FROM "+part.own()+" "+withData, secure)
		if err == nil && i > 0 {
			err = p.run(ctx, "ALTER TABLE "+made.name+" INHERIT "+copies[0].name)
		}
		if err != nil {
			return nil, err
		}
		copies = append(copies, made)
	}
	return copies, nil
}

// Backup implements engines.Engine. Rows that arrive after the copy and are then removed are in
// the table of removed rows, so a backup that exists is left as it is.
func (e *Engine) Backup(ctx context.Context, job engines.Job, _ engines.Findings, attempt engines.Attempt) (engines.Backup, error) {
	return withSession(ctx, e, job.Table, func(s *session) (engines.Backup, error) {
		s.runID, s.attempt = job.RunID, attempt
		if err := s.fence(ctx, job.TableID); err != nil {
			return engines.Backup{}, err
		}
		return withPlan(ctx, s, job, copying, (*plan).backUp)
	})
}

func (p *plan) backUp(ctx context.Context) (engines.Backup, error) {
	if err := p.refuseHidden(p.table.tree...); err != nil {
		return engines.Backup{}, err
	}
	earlier, holder, err := p.findRecord(ctx, backupCopy, p.runID, p.table.ID)
	if err != nil {
		return engines.Backup{}, err
	} else if earlier != nil {
		return engines.Backup{Table: p.nameOf(holder), Rows: earlier.Rows}, nil
	}
	p.doing("copying the table")
	backup := engines.Backup{Table: p.name.Sibling(p.copyName(backupCopy, ""))}
	if backup.Rows, err = p.countAll(ctx, p.table.root().SQL); err != nil {
		return engines.Backup{}, err
	}
	err = p.without(ctx, indexScans, func() error {
		copies, err := p.copyParts(ctx, backupCopy, "WITH DATA")
		if err != nil {
			return err
		}
		return p.writeRecord(ctx, copies[0].name, record{Format: recordFormat, RunID: p.runID, TableID: p.table.ID, Rows: backup.Rows})
	})
	if err != nil {
		return engines.Backup{}, err
	}
	return backup, p.commit(ctx, faults.BackingUp, faults.BackedUp)
}

// CountBackup implements engines.Engine.
func (e *Engine) CountBackup(ctx context.Context, backup engines.Backup) (int64, error) {
	return withSession(ctx, e, backup.Table, func(s *session) (int64, error) {
		if err := s.begin(ctx, "READ ONLY"); err != nil {
			return 0, err
		}
		found, err := s.find(ctx)
		if err != nil {
			return 0, err
		}
		return s.count(ctx, "SELECT count(*) FROM "+found.SQL)
	})
}
