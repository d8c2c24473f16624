package postgres

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/expr"
)

// namePart matches one part of a dotted name. A part in double quotes may hold dots.
var namePart = regexp.MustCompile(`(?:"[^"]*")+|[^.]+`)

// addDeclaredReference adds one entry of also_repoint, a column that holds the table's primary key without a foreign key.
func (p *plan) addDeclaredReference(ctx context.Context, references []*reference, written string) ([]*reference, error) {
	invalid := func(format string, args ...any) ([]*reference, error) {
		return nil, engines.Invalid.Errorf("%s: also_repoint %q: %s.", p.name, written, fmt.Sprintf(format, args...))
	}
	parts := namePart.FindAllString(strings.TrimSpace(written), -1)
	if len(parts) == 2 {
		parts = append([]string{p.table.root().Schema}, parts...)
	} else if len(parts) != 3 {
		return invalid("write SCHEMA.TABLE.COLUMN, such as public.notes.customer_id")
	}
	primaryKey, err := p.primaryKey(ctx, p.table.root().OID)
	if err != nil {
		return nil, err
	} else if len(primaryKey) != 1 || p.table.inherited() {
		return invalid("a column can reference only a primary key of one column, and this table has none that covers all of its rows")
	}
	from, err := p.describeNamed(ctx, engines.TableName{Connection: p.name.Connection, Namespace: parts[:1], Name: parts[1]})
	if err != nil {
		return nil, err
	}
	name := parts[2]
	if strings.HasPrefix(name, `"`) {
		name = foldIdentifier(name)
	}
	column, err := expr.FindColumn(name, from.Columns)
	if err != nil {
		return invalid("%v", err)
	}
	source, target := from.field(*expr.Whole(column).Ref), p.table.field(expr.ColumnRef{Path: primaryKey})
	if from.root().OID == p.table.root().OID && source.sql == target.sql {
		return invalid("that is the primary key itself")
	}
	if source.kind != target.kind || source.kind == datatype.Other && source.base != target.base {
		return invalid("%s does not have the type of the primary key, %s", column, target.sql)
	}
	for _, part := range from.parts() {
		declared := &reference{
			Name: source.sql, From: part.OID, To: p.table.root().OID, from: part, to: p.table.root(), Self: slices.Contains(p.table.oids(), part.OID),
			Columns: []string{source.sql}, Targets: []string{target.sql}, Operators: []string{"OPERATOR(" + cmp.Or(target.extensionSchema, "pg_catalog") + ".=)"},
		}
		at := slices.IndexFunc(references, func(ref *reference) bool { return ref.From == part.OID && slices.Equal(ref.Columns, declared.Columns) })
		if at < 0 {
			at, references = len(references), append(references, declared)
		}
		references[at].moves = true
	}
	return references, nil
}

// describeNamed describes a table other than the session's own.
func (s *session) describeNamed(ctx context.Context, name engines.TableName) (*table, error) {
	other := &session{Conn: s.Conn, engine: s.engine, name: name}
	found, err := other.find(ctx)
	if err != nil {
		return nil, err
	}
	return other.describe(ctx, found.OID)
}

// primaryKey returns the names of the key's columns, or none.
func (s *session) primaryKey(ctx context.Context, relationOID uint32) ([]string, error) {
	return s.texts(ctx, `SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE conrelid = $1 AND contype = 'p' ORDER BY array_position(conkey, attnum)`, relationOID)
}
