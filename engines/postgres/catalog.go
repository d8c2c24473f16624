package postgres

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/onerow/onerow/engines"
)

// relation is a table, or one of its partitions or inheritance children.
type relation struct {
	OID uint32
	// ID joins the cluster's system identifier, the database's OID and the relation's OID.
	ID           string
	Schema, Name string
	// SQL is the qualified name, quoted where it has to be.
	SQL    string
	Kind   string
	Method string
	// RowSecurity is true if row-level security is enabled, and HidesRows if it also applies to this
	// role.
	RowSecurity, HidesRows                  bool
	MaySelect, MayUpdate, MayDelete, MayAdd bool
	Columns                                 int
}

const (
	databaseIDSQL = `(SELECT system_identifier FROM pg_control_system())
		|| '/' || (SELECT oid FROM pg_database WHERE datname = current_database())`

	relationSQL = `
	SELECT c.oid, ` + databaseIDSQL + ` || '/' || c.oid AS id,
		nspname AS schema, relname AS name, format('%I.%I', nspname, relname) AS sql,
		relkind::text AS kind, coalesce(amname, '') AS method,
		relrowsecurity AS row_security, row_security_active(c.oid) AS hides_rows,
		has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS may_select,
		has_any_column_privilege(c.oid, 'UPDATE') AS may_update,
		has_table_privilege(c.oid, 'DELETE') AS may_delete,
		has_schema_privilege(n.oid, 'CREATE') AS may_add,
		(SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_am am ON am.oid = relam
	WHERE ` + userSchemasSQL

	// withTree defines the CTE "tree": relation $1 and its descendants. pg_partition_tree would miss
	// inheritance children.
	withTree = `WITH RECURSIVE tree(oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)`

	userSchemasSQL = `nspname !~ '^pg_' AND nspname <> 'information_schema'`
)

func (r relation) partitioned() bool { return r.Kind == "p" }

// keyword is what DROP and COMMENT call a table or a materialized view.
func (r relation) keyword() string {
	if r.Kind == "m" {
		return "MATERIALIZED VIEW"
	}
	return "TABLE"
}

// onlySQL names the relation in a FROM clause, excluding its inheritance children. A partitioned table
// gets no ONLY, because all of its rows are in its partitions.
func (r relation) onlySQL() string {
	if r.partitioned() {
		return r.SQL
	}
	return "ONLY " + r.SQL
}

// unsupportedReason says why the relation's rows cannot be removed by their ctid.
func (r relation) unsupportedReason() string {
	switch {
	case r.Kind == "v":
		return "is a view. Name the table behind it"
	case r.Kind == "m":
		return "is a materialized view. Name the table behind it, or change its query"
	case r.Kind == "f":
		return "is a foreign table. Connect to the database that holds its rows"
	case r.Kind == "r" && r.Method != "heap":
		return "uses the storage method " + r.Method + ", and only heap is known to give each row a ctid. Convert it to heap"
	}
	return ""
}

// table is the target of a step.
type table struct {
	engines.Description

	// tree holds the table itself, and then all of its descendants.
	tree       []relation
	byOID      map[uint32]relation
	attributes []attribute
	// escapesJSON means that its json columns are read through escapeJSON, which is slow.
	escapesJSON bool
}

func (t *table) root() relation { return t.tree[0] }

func (t *table) oids() []uint32 { return each(t.tree, func(r relation) uint32 { return r.OID }) }

// inherited reports whether the table has inheritance children. Unlike partitions, they may have extra
// columns.
func (t *table) inherited() bool { return len(t.tree) > 1 && !t.root().partitioned() }

func (t *table) hasRowSecurity() bool {
	return slices.ContainsFunc(t.tree, func(r relation) bool { return r.RowSecurity })
}

// parts are the relations whose own rows make up the table.
func (t *table) parts() []relation {
	if t.inherited() {
		return t.tree
	}
	return t.tree[:1]
}

func (s *session) listTables(ctx context.Context) ([]engines.TableName, error) {
	relations, err := collect[relation](ctx, s, `
		SELECT nspname AS schema, relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND NOT relispartition AND `+userSchemasSQL)
	return each(relations, s.nameOf), err
}

func (s *session) nameOf(r relation) engines.TableName {
	return engines.TableName{Connection: s.name.Connection, Namespace: []string{r.Schema}, Name: r.Name}
}

// foldIdentifier normalizes an identifier as PostgreSQL does: it unquotes a quoted one, and lowercases
// A to Z in any other.
func foldIdentifier(identifier string) string {
	if len(identifier) > 2 && identifier[0] == '"' && identifier[len(identifier)-1] == '"' {
		return strings.ReplaceAll(identifier[1:len(identifier)-1], `""`, `"`)
	}
	return strings.Map(func(letter rune) rune {
		if letter > unicode.MaxASCII {
			return letter
		}
		return unicode.ToLower(letter)
	}, identifier)
}

// find looks up the session's table by its exact name, and then by its folded name. It compares as
// text rather than as the name type, which truncates to 63 bytes and could match another table.
func (s *session) find(ctx context.Context) (relation, error) {
	var found []relation
	var err error
	if len(s.name.Namespace) == 1 && !strings.ContainsRune(s.name.Path(), 0) {
		schema, name := s.name.Namespace[0], s.name.Name
		found, err = collect[relation](ctx, s, relationSQL+`
			AND (nspname = $1::text OR nspname = $2::text) AND (relname = $3::text OR relname = $4::text) AND relkind IN ('r', 'p', 'v', 'm', 'f')
			ORDER BY nspname <> $1::text, relname <> $3::text`, schema, foldIdentifier(schema), name, foldIdentifier(name))
	}
	if err != nil {
		return relation{}, err
	}
	if len(found) == 0 {
		existing, err := s.listTables(ctx)
		if err != nil {
			return relation{}, err
		}
		return relation{}, s.name.NotFound(existing)
	}
	return found[0], nil
}

func (s *session) findAndCheckID(ctx context.Context, tableID string) (relation, error) {
	found, err := s.find(ctx)
	if err != nil {
		return relation{}, err
	}
	return found, engines.Description{Table: s.name.String(), ID: found.ID}.Is(tableID)
}

// relationByOID reports false for a relation that has been dropped.
func (s *session) relationByOID(ctx context.Context, oid uint32) (relation, bool, error) {
	found, err := collect[relation](ctx, s, relationSQL+` AND c.oid = $1`, oid)
	if err != nil || len(found) == 0 {
		return relation{}, false, err
	}
	return found[0], true, nil
}

func (s *session) describe(ctx context.Context, oid uint32) (*table, error) {
	tree, err := collect[relation](ctx, s, withTree+relationSQL+` AND c.oid = ANY (ARRAY(TABLE tree)) ORDER BY c.oid <> $1, c.oid`, oid)
	if err != nil {
		return nil, err
	}
	if len(tree) == 0 {
		return nil, engines.Invalid.Errorf("%s: the table has just been dropped.", s.name)
	}
	if at := slices.IndexFunc(tree, func(r relation) bool { return r.unsupportedReason() != "" }); at >= 0 {
		return nil, engines.Refused.Errorf("%s: %s %s.", s.name, tree[at].SQL, tree[at].unsupportedReason())
	}
	return s.tableOf(ctx, tree)
}

// tableOf reads the columns of the first relation, of which the others are descendants.
func (s *session) tableOf(ctx context.Context, tree []relation) (*table, error) {
	byOID := make(map[uint32]relation, len(tree))
	for _, member := range tree {
		byOID[member.OID] = member
	}
	attributes, err := s.typedAttributes(ctx, tree[0].OID)
	return &table{
		Description: engines.Description{Table: s.name.String(), Engine: "postgres", Capabilities: Capabilities, ID: tree[0].ID, Columns: columnsOf(attributes)},
		tree:        tree,
		byOID:       byOID,
		attributes:  attributes,
		escapesJSON: s.escapesJSON,
	}, err
}
