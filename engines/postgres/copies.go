package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/onerow/onerow/engines"
)

// The purposes of the tables that a run creates. Each appears in the table's name.
const (
	backupCopy  = "backup"
	removedCopy = "removed"
	movedCopy   = "moved"
	deletedCopy = "deleted"
)

func copySuffix(purpose, runID string) string { return "_" + purpose + "_" + runID }

func quoteName(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// copyName shortens the table's name to make room for the suffix. The server would truncate the suffix
// instead, so the copy of a table with a 63-byte name would get that same name.
func (p *plan) copyName(purpose, ending string) string {
	const maxNameLength = 63
	name, suffix := p.table.root().Name, copySuffix(purpose, p.copyID)+ending
	return strings.ToValidUTF8(name[:min(len(name), maxNameLength-len(suffix))], "") + suffix
}

func (p *plan) nameOfCopy(purpose string) engines.TableName {
	return p.nameOf(p.table.root()).Sibling(p.copyName(purpose, ""))
}

// createCopy creates a table in the original's schema that only its owner can read. Default privileges
// are revoked, and with secure, row-level security also blocks pg_read_all_data. The caller fills the
// table and then passes it to finishCopy.
func (p *plan) createCopy(ctx context.Context, purpose, ending string, original relation, columns []attribute, query string, secure bool) (tableCopy, error) {
	schema := p.table.root().Schema
	created := tableCopy{Original: original.OID, Columns: map[string]int16{}, name: quoteName(schema, p.copyName(purpose, ending)), secure: secure}
	for _, column := range columns {
		created.Columns[column.Name] = column.Number
	}
	published, err := p.publishesNewTables(ctx)
	if err != nil {
		return tableCopy{}, err
	}
	kind := "TABLE"
	created.table = created.name
	if published {
		kind, created.table = "UNLOGGED TABLE", quoteName(schema, p.copyName(purpose, ending+"_source"))
	}
	if created.Copy, err = p.createPrivate(ctx, kind, created.table, query); err != nil || !secure {
		return created, err
	}
	return created, p.run(ctx, "ALTER TABLE "+created.table+" ENABLE ROW LEVEL SECURITY")
}

// finishCopy makes a copy crash-safe if createCopy had to create it unlogged.
//
// That happens when a publication covers every new table: subscribers would stop at a table that they
// do not have. An unlogged table is never published, but a crash empties it. A materialized view over
// it is not published either, and survives a crash. The table keeps its rows too, because a dump does
// not include the rows of a materialized view.
func (p *plan) finishCopy(ctx context.Context, created *tableCopy, withChildren bool) error {
	if created.table == created.name {
		return nil
	}
	if created.secure {
		exposed, err := p.checkViewExposure(ctx)
		if err = cmp.Or(err, engines.Refusal(p.name, exposed)); err != nil {
			return err
		}
	}
	source := "ONLY " + created.table
	if withChildren {
		source = created.table
	}
	var filled bool
	if err := p.QueryRow(ctx, "SELECT EXISTS (TABLE "+source+")").Scan(&filled); err != nil {
		return err
	}
	query := "SELECT * FROM " + source
	if filled {
		// The cast raises an error on a REFRESH that would empty the view. It is skipped when the OID
		// differs, so that restoring a dump does not fail.
		query += fmt.Sprintf(` WHERE (CASE WHEN EXISTS (TABLE %s) OR %s::regclass::oid <> %d THEN '1'
			ELSE 'not refreshed: this view holds the only copy of its rows' END)::int = 1`, source, quoteText(created.table), created.Copy)
	}
	view, err := p.createPrivate(ctx, "MATERIALIZED VIEW", created.name, query)
	created.Source, created.Copy = created.Copy, view
	return err
}

func (s *session) createPrivate(ctx context.Context, kind, name, query string) (oid uint32, err error) {
	if err := s.run(ctx, "CREATE "+kind+" "+name+" AS "+query); err != nil {
		return 0, err
	}
	var revokes []string
	err = s.QueryRow(ctx, `
		SELECT oid, ARRAY(
			SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', $1::text, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
			FROM aclexplode(relacl) WHERE grantee <> relowner)
		FROM pg_class WHERE oid = $1::text::regclass`, name).Scan(&oid, &revokes)
	if err != nil || len(revokes) == 0 {
		return oid, err
	}
	return oid, s.run(ctx, revokes...)
}

// publishesNewTables reports whether a table that is made beside the original would be published.
func (p *plan) publishesNewTables(ctx context.Context) (published bool, err error) {
	const schemaPublicationsSince = 15
	sql := "SELECT EXISTS (SELECT FROM pg_publication WHERE puballtables)"
	if p.version() >= schemaPublicationsSince {
		sql += " OR EXISTS (SELECT FROM pg_publication_namespace JOIN pg_namespace n ON n.oid = pnnspid WHERE nspname = " + quoteText(p.table.root().Schema) + ")"
	}
	err = p.QueryRow(ctx, sql).Scan(&published)
	return published, err
}

// checkViewExposure refuses to copy rows protected by row-level security into a materialized view if
// another role could read them there. Materialized views do not support row-level security.
func (p *plan) checkViewExposure(ctx context.Context) ([]engines.Warning, error) {
	readers, err := p.texts(ctx, `SELECT quote_ident(rolname) FROM pg_roles WHERE pg_has_role(oid, 'pg_read_all_data', 'MEMBER')
		AND NOT rolsuper AND NOT rolbypassrls AND rolname NOT IN ('pg_read_all_data', current_user) ORDER BY 1 LIMIT 1`)
	if err != nil || len(readers) == 0 {
		return nil, err
	}
	return []engines.Warning{guard(WarnPublication, "A publication sends every new table of the schema %s, so rows can be kept there only in "+
		"a materialized view. That has no row security, and %s could read it through pg_read_all_data. Publish the tables by name. %s",
		quoteName(p.table.root().Schema), readers[0], keepRemovedHint)}, nil
}

// copyParts copies the table, with its rows or without. Each inheritance child gets a child of
// the copy, so that its own columns are kept and the copy reads like the original.
func (p *plan) copyParts(ctx context.Context, purpose, withData string) ([]tableCopy, error) {
	// An earlier run on the table may have had the same short id.
	sameID, err := p.findRecords(ctx, purpose, p.runID, p.table.ID)
	if err != nil {
		return nil, err
	}
	p.copyID = p.runID
	if len(sameID) > 0 {
		p.copyID = p.job.ID()
	}
	var copies []tableCopy
	for i, part := range p.table.parts() {
		columns, err := p.attributes(ctx, part.OID)
		if err != nil {
			return nil, err
		}
		ending := ""
		if i > 0 {
			ending = fmt.Sprintf("_%d", i)
		}
		created, err := p.createCopy(ctx, purpose, ending, part, columns, "SELECT * FROM "+part.onlySQL()+" "+withData, p.table.hasRowSecurity())
		if err == nil && i > 0 {
			err = p.run(ctx, "ALTER TABLE "+created.table+" INHERIT "+copies[0].table)
		}
		if err != nil {
			return nil, err
		}
		copies = append(copies, created)
	}
	return copies, nil
}
