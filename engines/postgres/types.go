package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/onerow/onerow/engines/datatype"
)

// attribute is a column, or a field of a composite type.
type attribute struct {
	Name, SQL string
	// Number stays the same when the column is renamed.
	Number   int16
	TypeOID  uint32
	TypeName string
	// Virtual columns are Generated whenever they are read.
	Generated, Virtual bool
	NotNull            bool
	// Deterministic means that under the collation, strings are equal only if their bytes are.
	Deterministic bool

	valueType `db:"-"`
}

func (a attribute) equatesDifferentValues() bool { return a.looseEquality || !a.Deterministic }

// valueType holds the properties of a type that matter here. A domain is resolved to its base type.
type valueType struct {
	base uint32
	kind datatype.Kind
	// sortable types have an equality, and hashable ones a 64-bit hash that agrees with it.
	sortable, hashable bool
	// extension names a text type such as citext, whose operators may lie outside search_path.
	extension, extensionSchema string
	// looseEquality means that visibly different values can be equal, such as 'Ann' and 'ann', or 1 day
	// and 24 hours.
	looseEquality bool
	// enum names an enum type. A domain over one has no operators until it is cast to it.
	enum   string
	fields []attribute
}

var builtinKinds = map[uint32]datatype.Kind{
	pgtype.BoolOID: datatype.Boolean,
	pgtype.Int2OID: datatype.Integer, pgtype.Int4OID: datatype.Integer, pgtype.Int8OID: datatype.Integer,
	pgtype.Float4OID: datatype.Float, pgtype.Float8OID: datatype.Float,
	pgtype.NumericOID: datatype.Decimal, pgtype.DateOID: datatype.Date,
	pgtype.TimestampOID: datatype.Timestamp, pgtype.TimestamptzOID: datatype.TimestampTZ,
	pgtype.TextOID: datatype.Text, pgtype.VarcharOID: datatype.Text, pgtype.BPCharOID: datatype.Text,
	pgtype.UUIDOID: datatype.UUID, pgtype.JSONOID: datatype.JSON, pgtype.JSONBOID: datatype.JSON,
}

func (v valueType) plainText() bool { return v.base == pgtype.TextOID || v.base == pgtype.VarcharOID }

// fixedWidth types take at most 16 bytes, and are equal exactly if those are.
func (v valueType) fixedWidth() bool {
	return v.kind.IsTime() || v.kind == datatype.Integer || v.kind == datatype.UUID || v.kind == datatype.Boolean
}

func (s *session) attributes(ctx context.Context, relationOID uint32) ([]attribute, error) {
	return collect[attribute](ctx, s, `
		SELECT attname AS name, quote_ident(attname) AS sql, attnum AS number, atttypid AS type_oid,
			format_type(atttypid, atttypmod) AS type_name, attgenerated <> '' AS generated, attgenerated = 'v' AS virtual, attnotnull AS not_null,
			coalesce(collisdeterministic, true) AS deterministic
		FROM pg_attribute LEFT JOIN pg_collation c ON c.oid = attcollation
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, relationOID)
}

func (s *session) typedAttributes(ctx context.Context, relationOID uint32) ([]attribute, error) {
	attributes, err := s.attributes(ctx, relationOID)
	for i := 0; err == nil && i < len(attributes); i++ {
		attributes[i].valueType, err = s.valueType(ctx, attributes[i].TypeOID)
	}
	return attributes, err
}

// The default operator classes decide what GROUP BY and PARTITION BY hold equal.
const typeSQL = `
	SELECT typtype::text, typcategory = 'S' AND nspname <> 'pg_catalog', quote_ident(nspname), format('%I.%I', nspname, typname),
		CASE WHEN typtype = 'd' THEN typbasetype WHEN typlen = -1 THEN typelem ELSE 0 END, typrelid,
		typtype IN ('e', 'r', 'm') OR EXISTS (
			SELECT FROM pg_opclass JOIN pg_am am ON am.oid = opcmethod
			WHERE amname = 'btree' AND opcdefault AND (opcintype = t.oid OR opcintype IN (
				SELECT casttarget FROM pg_cast WHERE castsource = t.oid AND castmethod = 'b' AND castcontext = 'i'))),
		typtype = 'e' OR EXISTS (
			SELECT FROM pg_opclass JOIN pg_am am ON am.oid = opcmethod JOIN pg_amproc ON amprocfamily = opcfamily
			WHERE amname = 'hash' AND opcdefault AND opcintype = t.oid AND amproclefttype = t.oid AND amprocnum = 2)
	FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = $1`

func (s *session) valueType(ctx context.Context, oid uint32) (valueType, error) {
	if kind, ok := builtinKinds[oid]; ok {
		return valueType{base: oid, kind: kind, sortable: oid != pgtype.JSONOID, hashable: oid != pgtype.JSONOID}, nil
	}
	var (
		found                   = valueType{base: oid, kind: datatype.Other, looseEquality: oid == pgtype.IntervalOID}
		typtype, schema, name   string
		extensionText           bool
		inner, compositeColumns uint32
	)
	err := s.QueryRow(ctx, typeSQL, oid).Scan(&typtype, &extensionText, &schema, &name, &inner, &compositeColumns, &found.sortable, &found.hashable)
	switch {
	case err != nil:
	case typtype == "d":
		return s.valueType(ctx, inner)
	case typtype == "e":
		found.kind, found.enum = datatype.Text, name
	case typtype == "c":
		found.kind = datatype.Struct
		found.fields, err = s.typedAttributes(ctx, compositeColumns)
		found.sortable = !slices.ContainsFunc(found.fields, func(field attribute) bool { return !field.sortable })
		found.hashable = !slices.ContainsFunc(found.fields, func(field attribute) bool { return !field.hashable })
		found.looseEquality = slices.ContainsFunc(found.fields, attribute.equatesDifferentValues)
	case extensionText:
		found.kind, found.extension, found.extensionSchema, found.looseEquality = datatype.Text, name, schema, true
	case inner != 0:
		var element valueType
		element, err = s.valueType(ctx, inner)
		found.sortable, found.hashable, found.looseEquality = element.sortable, element.hashable, element.looseEquality
	}
	return found, err
}

func columnsOf(attributes []attribute) []datatype.Column {
	var columns []datatype.Column
	for _, a := range attributes {
		columns = append(columns, datatype.Column{
			Name: a.Name, Type: a.TypeName, Kind: a.kind, NoEquality: !a.sortable, Fields: columnsOf(a.fields),
			Sortable: a.enum != "" || a.kind == datatype.Other && a.sortable,
		})
	}
	return columns
}

func columnList(attributes []attribute) []string {
	return each(attributes, func(a attribute) string { return a.SQL })
}
