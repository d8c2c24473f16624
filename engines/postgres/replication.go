package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
)

// generatedIdentitySince is the version from which a replica identity's generated columns must be published.
const generatedIdentitySince = 18

// publishedChange is a kind of statement for which a publication needs a replica identity.
type publishedChange struct {
	verb string
	// statement writes one of that kind for a table.
	statement func(table string) string
}

var publishedDelete = publishedChange{"DELETE", func(table string) string { return "DELETE FROM " + table }}

func publishedUpdate(column string) publishedChange {
	return publishedChange{"UPDATE", func(table string) string { return "UPDATE " + table + " SET " + column + " = " + column }}
}

// replicaIdentity describes how logical replication identifies the rows of one table.
type replicaIdentity struct {
	OID uint32
	SQL string
	// Top is the table whose columns it shares: the root of its partition tree, or itself.
	Top  uint32
	Full bool
	// Key holds the columns by which a subscriber finds a row. With Full those are the primary key's.
	Key []string
	// Index could serve as the identity, and has IndexColumns. Primary says that it is the primary key.
	Index        string
	IndexColumns []string
	Primary      bool
	// RowFilter and ColumnList are true if any publication has one for the table.
	RowFilter, ColumnList bool
}

// replicatedTable is a table whose changes are sent by logical replication.
type replicatedTable struct {
	Leaf, Sent uint32
	// Publications is empty if only a slot's own output plugin reads the changes.
	Publications []string

	// sent is the table under whose name the changes go: leaf, or with publish_via_partition_root an ancestor.
	leaf, sent replicaIdentity
}

const replicatedSQL = withTree + `,
	published AS MATERIALIZED (
		SELECT c.oid, array_agg(quote_ident(pubname) ORDER BY pubname) AS names
		FROM pg_publication JOIN pg_publication_tables USING (pubname)
			JOIN pg_namespace n ON nspname = schemaname JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
		WHERE CASE $2::text WHEN 'DELETE' THEN pubdelete ELSE pubupdate END GROUP BY c.oid),
	leaves AS (SELECT oid FROM pg_class WHERE oid = ANY (ARRAY(TABLE tree)) AND relkind = 'r')
	SELECT leaves.oid AS leaf, published.oid AS sent, names AS publications
	FROM leaves, LATERAL (SELECT leaves.oid UNION SELECT relid::oid FROM pg_partition_ancestors(leaves.oid)) above(oid), published
	WHERE published.oid = above.oid AND EXISTS (TABLE published)
	UNION ALL
	SELECT oid, oid, '{}' FROM leaves
	WHERE EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database() AND plugin <> 'pgoutput')
	ORDER BY 1, 2`

// PostgreSQL 14 has neither row filters nor column lists, so those are read through to_jsonb.
const identitiesSQL = `
	WITH unique_index AS MATERIALIZED (
		SELECT indrelid, indexrelid, indisprimary, indisreplident, array_agg(quote_ident(attname) ORDER BY attname) AS columns,
			bool_and(attgenerated = '') AS plain
		FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
		WHERE indrelid = ANY ($1) AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL
		GROUP BY 1, 2, 3, 4 HAVING bool_and(attnotnull)),
	candidate AS (
		SELECT DISTINCT ON (indrelid) indrelid, quote_ident(relname) AS name, columns, indisprimary
		FROM unique_index JOIN pg_class ON oid = indexrelid WHERE plain ORDER BY indrelid, indisprimary DESC, indexrelid),
	narrowed AS (
		SELECT prrelid, bool_or(to_jsonb(r) ->> 'prqual' IS NOT NULL) AS row_filter, bool_or(to_jsonb(r) ->> 'prattrs' IS NOT NULL) AS column_list
		FROM pg_publication_rel r GROUP BY prrelid)
	SELECT c.oid, format('%I.%I', nspname, relname) AS sql, coalesce(pg_partition_root(c.oid)::oid, c.oid) AS top, relreplident = 'f' AS full,
		coalesce(used.columns, '{}') AS key, coalesce(candidate.name, '') AS index, coalesce(candidate.columns, '{}') AS index_columns,
		coalesce(candidate.indisprimary, false) AS primary, coalesce(row_filter, false) AS row_filter, coalesce(column_list, false) AS column_list
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		LEFT JOIN unique_index used ON used.indrelid = c.oid
			AND CASE relreplident WHEN 'n' THEN false WHEN 'i' THEN used.indisreplident ELSE used.indisprimary END
		LEFT JOIN candidate ON candidate.indrelid = c.oid LEFT JOIN narrowed ON prrelid = c.oid
	WHERE c.oid = ANY ($1)`

// replicatedTables lists those of a table's partitions or children whose changes of one kind are sent.
func (s *session) replicatedTables(ctx context.Context, root relation, change publishedChange) ([]replicatedTable, error) {
	tables, err := collect[replicatedTable](ctx, s, replicatedSQL, root.OID, change.verb)
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	var oids []uint32
	for _, table := range tables {
		oids = append(oids, table.Leaf, table.Sent)
	}
	identities, err := collect[replicaIdentity](ctx, s, identitiesSQL, slices.Compact(slices.Sorted(slices.Values(oids))))
	byOID := map[uint32]replicaIdentity{}
	for _, identity := range identities {
		byOID[identity.OID] = identity
	}
	for i, table := range tables {
		tables[i].leaf, tables[i].sent = byOID[table.Leaf], byOID[table.Sent]
	}
	return tables, err
}

// replicationCheck checks one table's published partitions, and collects the statements that would fix
// them.
type replicationCheck struct {
	*session

	root   relation
	change publishedChange
	// tops and rejected cache the server's answers, which are the same for most partitions.
	tops     map[uint32]*table
	rejected map[string]bool

	onSubscribers, onPublisher, notes []string
}

// checkReplication refuses a change that the server would not publish, or that a subscriber could not apply.
func (s *session) checkReplication(ctx context.Context, root relation, change publishedChange) ([]engines.Warning, error) {
	tables, err := s.replicatedTables(ctx, root, change)
	if err != nil {
		return nil, err
	}
	check := replicationCheck{session: s, root: root, change: change, tops: map[uint32]*table{}, rejected: map[string]bool{}}
	var message string
	for _, replicated := range tables {
		if len(replicated.Publications) == 0 {
			continue
		}
		top, err := check.top(ctx, replicated.leaf.Top)
		if err != nil {
			return nil, err
		}
		problem, err := check.problem(ctx, replicated, top)
		if err != nil {
			return nil, err
		} else if problem == "" {
			continue
		}
		check.advise(replicated, top)
		if message == "" {
			message = fmt.Sprintf("%s is in the publication %s, and %s.", replicated.leaf.SQL, commas(replicated.Publications), problem)
		}
	}
	if message == "" {
		return nil, nil
	}
	message += formatSteps(" ", check.notes) + formatSteps(" Run on each subscriber first: ", check.onSubscribers) + formatSteps(" Run here: ", check.onPublisher)
	return []engines.Warning{guard(WarnReplicaIdentity, "%s", message)}, nil
}

func (c *replicationCheck) top(ctx context.Context, oid uint32) (*table, error) {
	if c.tops[oid] != nil {
		return c.tops[oid], nil
	}
	top, _, err := c.relationByOID(ctx, oid)
	if err == nil {
		c.tops[oid], err = c.tableOf(ctx, []relation{top})
	}
	return c.tops[oid], err
}

// problem says why a change to the table would not reach a subscriber, or is "".
func (c *replicationCheck) problem(ctx context.Context, replicated replicatedTable, top *table) (string, error) {
	leaf, sent := replicated.leaf, replicated.sent
	covered := len(sent.Key) > 0 && !slices.ContainsFunc(sent.Key, func(column string) bool { return !slices.Contains(leaf.Key, column) })
	incomparable := c.incomparable(top)
	switch {
	case !leaf.Full && len(leaf.Key) == 0:
		return "has no replica identity by which to publish a change", nil
	case !covered && !(leaf.Full && (sent.Full || len(sent.Key) > 0)):
		return "is sent as " + sent.SQL + ", whose replica identity it does not share, so a subscriber would not find its rows", nil
	case len(sent.Key) == 0 && len(incomparable) > 0:
		return fmt.Sprintf("a subscriber would stop: it finds rows by all of their columns, and cannot compare %s (%s)",
			incomparable[0].SQL, incomparable[0].TypeName), nil
	case !sent.RowFilter && !sent.ColumnList && len(c.generated(top)) == 0:
		return "", nil
	}
	if rejected, err := c.rejects(ctx, "ONLY "+leaf.SQL); err != nil || !rejected {
		return "", err
	}
	return "its replica identity has a column that is not published, or lacks one that a row filter reads", nil
}

// rejects asks the server whether a publication would make it reject the change.
func (c *replicationCheck) rejects(ctx context.Context, target string) (bool, error) {
	if rejected, asked := c.rejected[target]; asked {
		return rejected, nil
	}
	rejection, err := c.probe(ctx, "EXPLAIN "+c.change.statement(target))
	switch {
	case err != nil:
		return false, err
	// The role may have its rights only on the parent.
	case rejection != nil && rejection.Code == insufficientPrivilege && target != c.root.SQL:
		return c.rejects(ctx, c.root.SQL)
	}
	c.rejected[target] = rejection != nil && inClass(rejection.Code, wrongState, invalidColumnReference)
	return c.rejected[target], nil
}

// incomparable returns the columns that are sent and have no equality.
func (c *replicationCheck) incomparable(top *table) []attribute {
	return slices.DeleteFunc(slices.Clone(top.attributes), func(a attribute) bool {
		return a.sortable || a.hashable || a.Virtual || a.Generated && c.version() < generatedIdentitySince
	})
}

// generated returns the generated columns, if the server counts those in a replica identity.
func (c *replicationCheck) generated(top *table) []attribute {
	return slices.DeleteFunc(slices.Clone(top.attributes), func(a attribute) bool { return !a.Generated || c.version() < generatedIdentitySince })
}

// advise adds the steps that give the table an identity which both sides can use: an index if it
// has one, and otherwise the whole row.
func (c *replicationCheck) advise(replicated replicatedTable, top *table) {
	leaf, sent := replicated.leaf, replicated.sent
	identity := func(table replicaIdentity, kind string) string {
		return "ALTER TABLE " + table.SQL + " REPLICA IDENTITY " + kind + ";"
	}
	byIndex := sent.Index != "" && !sent.RowFilter
	if byIndex && sent.ColumnList {
		c.notes = append(c.notes, fmt.Sprintf("Each publication's column list for %s must hold %s.", sent.SQL, commas(sent.IndexColumns)))
	}
	switch {
	case byIndex && sent.Primary:
		c.onPublisher = append(c.onPublisher, identity(sent, "DEFAULT"), identity(leaf, "DEFAULT"))
		return
	case byIndex:
		c.onBothSides(identity(sent, "USING INDEX "+sent.Index))
		// A subscriber that is partitioned alike needs an identity on each partition.
		if slices.Equal(leaf.IndexColumns, sent.IndexColumns) {
			c.onBothSides(identity(leaf, "USING INDEX "+leaf.Index))
			return
		}
	case !sent.Primary:
		for _, column := range c.incomparable(top) {
			newType := "text"
			if column.kind == datatype.JSON {
				newType = "jsonb"
			}
			c.onBothSides(fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s;", top.root().SQL, column.SQL, newType))
		}
	}
	if !byIndex && !sent.Full {
		c.onPublisher = append(c.onPublisher, identity(sent, "FULL"))
	}
	if !leaf.Full {
		c.onPublisher = append(c.onPublisher, identity(leaf, "FULL"))
	}
	c.publishEveryColumn(replicated, top)
}

// publishEveryColumn adds the steps without which the server does not accept the whole row as an identity.
func (c *replicationCheck) publishEveryColumn(replicated replicatedTable, top *table) {
	if replicated.sent.ColumnList {
		c.notes = append(c.notes, fmt.Sprintf("Publish %s without a column list.", replicated.sent.SQL))
	}
	for _, column := range c.generated(top) {
		if column.Virtual {
			c.notes = append(c.notes, "A virtual column cannot be published: it holds no data, so add it again after the run.")
			c.onPublisher = append(c.onPublisher, fmt.Sprintf("ALTER TABLE %s DROP %s;", top.root().SQL, column.SQL))
			continue
		}
		c.notes = append(c.notes, "Subscribers must take the publication's stored generated columns, those of its other tables too, as plain ones.")
		c.onSubscribers = append(c.onSubscribers, fmt.Sprintf("ALTER TABLE %s ALTER %s DROP EXPRESSION IF EXISTS;", top.root().SQL, column.SQL))
		for _, publication := range replicated.Publications {
			c.onPublisher = append(c.onPublisher, "ALTER PUBLICATION "+publication+" SET (publish_generated_columns = stored);")
		}
	}
}

func (c *replicationCheck) onBothSides(statement string) {
	c.onSubscribers, c.onPublisher = append(c.onSubscribers, statement), append(c.onPublisher, statement)
}

// formatSteps lists each step once. It shows only the first few, since a table may have many
// partitions.
func formatSteps(heading string, steps []string) string {
	const maxListed = 20
	seen := map[string]bool{}
	steps = slices.DeleteFunc(steps, func(step string) bool {
		repeated := seen[step]
		seen[step] = true
		return repeated
	})
	if len(steps) == 0 {
		return ""
	}
	text := heading + strings.Join(steps[:min(len(steps), maxListed)], " ")
	if len(steps) > maxListed {
		text += fmt.Sprintf(" and %d more like those.", len(steps)-maxListed)
	}
	return text
}
