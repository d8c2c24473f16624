package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// reference is a foreign key that points at the table, or at one of its partitions.
type reference struct {
	Name     string
	OnDelete string
	// From holds the referencing Columns, and To the Targets, which Operators compare.
	From, To                    uint32
	Columns, Targets, Operators []string
	Self                        bool
	// Clears names a further foreign key that would lose its values if Columns changed.
	Clears string

	from, to relation
	// moves means that the action asks for the referencing rows to be moved.
	moves bool
	// losers counts the referenced losers, rows the rows that reference them, and unmovable those rows
	// whose survivor cannot be referenced.
	losers, rows, unmovable int64
}

func (r *reference) isSelfReference() bool { return r.Self }

// A foreign key on a partitioned table has a catalog entry for each partition, on either side. Only
// the topmost entry that points into our tree is returned.
const referencesSQL = `
	SELECT quote_ident(conname) AS name, conrelid AS from, confrelid AS to,
		CASE confdeltype WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT'
			WHEN 'r' THEN 'RESTRICT' ELSE 'NO ACTION' END AS on_delete,
		columns, targets, operators,
		conrelid = ANY ($1) OR conrelid IN (SELECT relid FROM pg_partition_ancestors(confrelid)) AS self,
		coalesce((SELECT min(quote_ident(next.conname)) FROM pg_constraint next
			WHERE next.confrelid = c.conrelid AND next.confkey && c.conkey AND next.confupdtype IN ('n', 'd')), '') AS clears
	FROM pg_constraint c, LATERAL (
		SELECT array_agg(quote_ident(source.attname) ORDER BY place), array_agg(quote_ident(target.attname) ORDER BY place),
			array_agg(format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) ORDER BY place)
		FROM unnest(conkey, confkey, conpfeqop) WITH ORDINALITY k(source, target, operator, place)
			JOIN pg_attribute source ON source.attrelid = conrelid AND source.attnum = k.source
			JOIN pg_attribute target ON target.attrelid = confrelid AND target.attnum = k.target
			JOIN pg_operator o ON o.oid = k.operator) lists(columns, targets, operators)
	WHERE contype = 'f' AND confrelid = ANY ($1)
		AND NOT EXISTS (SELECT FROM pg_constraint parent WHERE parent.oid = c.conparentid AND parent.confrelid = ANY ($1))
	ORDER BY conrelid, conname`

func (s *session) foreignKeysTo(ctx context.Context, target *table) (references []*reference, _ error) {
	found, err := collect[reference](ctx, s, referencesSQL, target.oids())
	for i := 0; err == nil && i < len(found); i++ {
		ref := &found[i]
		ref.to = target.byOID[ref.To]
		ref.from, _, err = s.relationByOID(ctx, ref.From)
		references = append(references, ref)
	}
	return references, err
}

// references returns the table's foreign keys, and the references that the action declares.
func (p *plan) references(ctx context.Context) ([]*reference, error) {
	references, err := p.foreignKeysTo(ctx, p.table)
	for _, ref := range references {
		ref.moves = p.job.Action.References != "" && p.job.Action.References != engines.RefuseReferences
	}
	for i := 0; err == nil && i < len(p.job.Action.AlsoRepoint); i++ {
		references, err = p.addDeclaredReference(ctx, references, p.job.Action.AlsoRepoint[i])
	}
	return references, err
}

// arguments returns the four array parameters that withPairs expects.
func (p pairs) arguments() []any {
	losers, survivors := p.losers(), p.winners()
	return inBinary(losers.tables(), losers.tids(), survivors.tables(), survivors.tids())
}

// withPairs exposes those parameters as the CTE "pair".
const withPairs = `WITH pair(loser_table, loser, survivor_table, survivor) AS (
	SELECT * FROM unnest($1::oid[], $2::tid[], $3::oid[], $4::tid[])) `

// formatColumns formats each column of the foreign key and joins the results. The format's arguments
// are the 1-based position, the referencing column, the referenced column and their equality operator.
func (r *reference) formatColumns(separator, format string) string {
	parts := make([]string, len(r.Columns))
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i+1, r.Columns[i], r.Targets[i], r.Operators[i])
	}
	return strings.Join(parts, separator)
}

// movesSQL gives each loser's referenced values, old_N, and its survivor's, new_N.
func (r *reference) movesSQL() string {
	return fmt.Sprintf(`(SELECT pair.loser_table, pair.loser, %s FROM pair
		JOIN %s l ON l.tableoid = pair.loser_table AND l.ctid = pair.loser
		LEFT JOIN %[2]s s ON s.tableoid = pair.survivor_table AND s.ctid = pair.survivor)`,
		r.formatColumns(", ", "l.%[3]s AS old_%[1]d, s.%[3]s AS new_%[1]d"), r.to.onlySQL())
}

// joinCondition joins a referencing row r to one of the moves. A plain = would not find citext's
// operator outside search_path.
func (r *reference) joinCondition(moves string) string {
	return r.formatColumns(" AND ", moves+".old_%[1]d %[4]s r.%[2]s")
}

// notRemovedSQL leaves out the referencing rows that are themselves being removed.
func (r *reference) notRemovedSQL() string {
	if !r.Self {
		return "true"
	}
	return "NOT EXISTS (SELECT FROM pair WHERE pair.loser_table = r.tableoid AND pair.loser = r.ctid)"
}

func (r *reference) referencingRowsSQL(moves string) string {
	return fmt.Sprintf("%s r JOIN %s m ON %s WHERE %s", r.from.onlySQL(), moves, r.joinCondition("m"), r.notRemovedSQL())
}

// checkReferences counts the rows that reference losers, and returns the resulting warnings and
// refusals.
func (p *plan) checkReferences(ctx context.Context, references []*reference, list *pairList) ([]engines.Warning, error) {
	if len(references) == 0 {
		return nil, nil
	}
	p.reportStep("looking for references")
	repoints := slices.ContainsFunc(references, func(ref *reference) bool { return ref.moves })
	if repoints || slices.ContainsFunc(references, (*reference).isSelfReference) {
		const maxInMemory = 20_000_000
		if limit := min(p.engine.resources.Memory.Limit()/bytesPerPair, maxInMemory); list.count > limit {
			return []engines.Warning{guard(WarnReferences, "To repoint references, or to follow a table's references to itself, all %d "+
				"rows to remove must be held at once, and the memory limit allows %d. Use --where, or raise --memory-limit.", list.count, limit)}, nil
		}
		if err := list.loadAll(); err != nil {
			return nil, err
		}
	}
	var warnings []engines.Warning
	for _, ref := range references {
		if unseen := ref.checkVisible(); len(unseen) > 0 {
			warnings = append(warnings, unseen...)
			continue
		}
		if err := p.countReferencingRows(ctx, ref, list); err != nil {
			return nil, err
		}
		if ref.rows > 0 {
			warnings = append(warnings, ref.warning())
		}
		if ref.rows > 0 && ref.moves {
			unpublishable, err := p.checkReplication(ctx, ref.from, publishedUpdate(ref.Columns[0]))
			if err != nil {
				return nil, err
			}
			warnings = append(warnings, unpublishable...)
		}
	}
	if !repoints || engines.Refusal(p.name, warnings) != nil {
		return warnings, nil
	}
	collisions, err := p.checkUniqueViolations(ctx, references, list.last)
	return append(warnings, collisions...), err
}

// checkVisible refuses a foreign key whose rows this role cannot see. A cascading delete would still
// reach them.
func (r *reference) checkVisible() []engines.Warning {
	for _, side := range []relation{r.from, r.to} {
		if !side.MaySelect {
			return []engines.Warning{guard(WarnPrivileges, "This role needs SELECT ON %s, to see whether the foreign key %s "+
				"points at a row to remove.", side.SQL, r.Name)}
		}
	}
	return hiddenRows(r.from)
}

func (p *plan) countReferencingRows(ctx context.Context, ref *reference, list *pairList) error {
	sql := withPairs + fmt.Sprintf("SELECT count(DISTINCT (m.loser_table, m.loser)), count(*), count(*) FILTER (WHERE %s) FROM %s",
		ref.formatColumns(" OR ", "m.new_%[1]d IS NULL"), ref.referencingRowsSQL(ref.movesSQL()))
	return list.eachBatch(func(batch pairs) error {
		var losers, rows, unmovable int64
		err := p.QueryRow(ctx, sql, batch.arguments()...).Scan(&losers, &rows, &unmovable)
		ref.losers, ref.rows, ref.unmovable = ref.losers+losers, ref.rows+rows, ref.unmovable+unmovable
		return err
	})
}

func (r *reference) warning() engines.Warning {
	switch {
	case !r.moves:
		return guard(WarnReferences, "%s referenced by %s of %s (%s, ON DELETE %s). Use --references repoint to move those to the rows that stay.",
			pluralize(r.losers, "row to remove is", "rows to remove are"), rowCount(r.rows), r.from.SQL, r.Name, r.OnDelete)
	case slices.ContainsFunc(r.Operators, func(operator string) bool { return !strings.HasSuffix(operator, "=)") }):
		return guard(WarnReferences, "The foreign key %s of %s has a PERIOD, which a move would overwrite. Move its rows by hand.", r.Name, r.from.SQL)
	case r.unmovable > 0:
		return guard(WarnReferences, "%s of %s (%s) cannot be moved: their key is deleted, or the row that stays is outside %s or has NULL in (%s). "+
			"Choose another survivor, or move them by hand.", rowCount(r.unmovable), r.from.SQL, r.Name, r.to.SQL, commas(r.Targets))
	case r.Clears != "":
		return guard(WarnReferences, "Moving %s of %s (%s) would clear the values of the foreign key %s, which points at them. "+
			"Make that key ON UPDATE CASCADE.", rowCount(r.rows), r.from.SQL, r.Name, r.Clears)
	case !r.from.MayUpdate:
		return guard(WarnPrivileges, "This role needs UPDATE ON %s, to move %d of its rows.", r.from.SQL, r.rows)
	}
	return warn(WarnReferences, "The run moves %s of %s (%s) to the rows that stay.", rowCount(r.rows), r.from.SQL, r.Name)
}

func rowCount(n int64) string { return pluralize(n, "row", "rows") }

func pluralize(n int64, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", several)
}
