package deltalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines/internal/columns"
)

const maxNesting = 100

// Schema is a table's columns, with what the log needs to know of them.
type Schema struct {
	columns.Schema
	// Mapping is "name", "id", or "" for a table without column mapping.
	Mapping    string
	Partitions []Column
	// Constraints maps a description of each constraint, invariant or generation expression to its condition.
	Constraints map[string]string

	// byID holds every field. leaves holds the non-struct fields that are not partition columns, in schema order.
	byID   map[int]Column
	leaves []Column
	// hasStats holds the ids of the fields for which new files get statistics.
	hasStats map[int]bool
}

// Column is a field, and the names that lead to it.
type Column struct {
	columns.Field
	// Logical names are those that users see. Physical ones are those in files and in the log.
	Logical, Physical []string
	// Widened means that older files may hold a narrower type.
	Widened bool
}

var primitiveKinds = map[string]columns.Kind{
	"boolean": columns.Bool, "byte": columns.Int, "short": columns.Int, "integer": columns.Int, "long": columns.Int,
	"float": columns.Float32, "double": columns.Float64, "date": columns.Date, "timestamp": columns.TimestampTZ,
	"timestamp_ntz": columns.Timestamp, "string": columns.Text, "binary": columns.Binary,
	"void": columns.Int, // It is in no file, and so reads as NULL.
}

// Schema parses the table's schema, partition columns and constraints.
func (s *State) Schema() (*Schema, error) {
	if !gjson.Valid(s.Metadata.SchemaString) {
		return nil, errors.New("its schema is not JSON")
	}
	result := &Schema{Mapping: s.columnMappingMode(), Constraints: map[string]string{}, byID: map[int]Column{}}
	result.ByName = result.Mapping != "id"
	var err error
	if result.Fields, err = result.readFields(gjson.Parse(s.Metadata.SchemaString), Column{}); err != nil {
		return nil, err
	}
	for _, name := range s.Metadata.PartitionColumns {
		at := slices.IndexFunc(result.Fields, func(field columns.Field) bool { return strings.EqualFold(field.Name, name) })
		if at < 0 {
			return nil, fmt.Errorf("its partition column %q is not in its schema", name)
		}
		result.Partitions = append(result.Partitions, result.byID[result.Fields[at].ID])
	}
	for key, condition := range s.Metadata.Configuration {
		if name, isConstraint := strings.CutPrefix(key, "delta.constraints."); isConstraint {
			result.Constraints[fmt.Sprintf("the constraint %q", name)] = condition
		}
	}
	result.collectLeaves(result.Fields)
	result.selectStatsColumns(s)
	return result, nil
}

// columnMappingMode ignores the table property unless the protocol supports column mapping, as the protocol
// requires.
func (s *State) columnMappingMode() string {
	mode := strings.ToLower(s.Property("delta.columnMapping.mode"))
	if (mode == "name" || mode == "id") && (s.Protocol.MinReaderVersion == 2 || s.Protocol.HasFeature("columnMapping")) {
		return mode
	}
	return ""
}

func (s *Schema) readFields(record gjson.Result, parent Column) (fields []columns.Field, err error) {
	for _, stored := range record.Get("fields").Array() {
		name, metadata := stored.Get("name").String(), stored.Get("metadata").Map()
		column := parent.child(name, name)
		if s.Mapping != "" {
			column = parent.child(name, cmp.Or(metadata["delta.columnMapping.physicalName"].String(), name))
			if id := metadata["delta.columnMapping.id"]; id.Exists() {
				column.ParquetID = new(int32(id.Int()))
			}
		}
		if s.Mapping == "id" {
			column.ID, column.Aliases = int(metadata["delta.columnMapping.id"].Int()), nil
		}
		column.Widened = column.Widened || metadata["delta.typeChanges"].Exists()
		s.addConstraints(strings.Join(column.Logical, "."), stored.Get("nullable"), metadata)
		field, err := s.readType(stored.Get("type"), column)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, nil
}

// child returns a nested column. Its id is a hash of the physical path, which schema evolution never reassigns to
// another column.
func (c Column) child(name, physical string) Column {
	child := Column{
		Logical: append(slices.Clip(c.Logical), name), Physical: append(slices.Clip(c.Physical), physical), Widened: c.Widened,
	}
	id := xxh3.HashString(strings.ToLower(strings.Join(child.Physical, "\x00")))
	child.Field = columns.Field{ID: int(uint(id) >> 2), Name: name, Aliases: []string{physical}}
	return child
}

func (s *Schema) addConstraints(name string, nullable gjson.Result, metadata map[string]gjson.Result) {
	if nullable.Type == gjson.False {
		s.Constraints[fmt.Sprintf("NOT NULL on %q", name)] = "NOT NULL"
	}
	for key, rule := range map[string]string{"delta.invariants": "an invariant", "delta.generationExpression": "a generation expression"} {
		if metadata[key].Exists() {
			s.Constraints[fmt.Sprintf("%s on %q", rule, name)] = metadata[key].String()
		}
	}
}

func (s *Schema) readType(stored gjson.Result, column Column) (_ columns.Field, err error) {
	if len(column.Logical) > maxNesting {
		return columns.Field{}, fmt.Errorf("its column %q is nested more than %d deep", column.Logical[0], maxNesting)
	}
	var parts []string
	switch column.Type.Name = stored.Get("type").String(); column.Type.Name {
	case "struct":
		column.Kind = columns.Struct
		column.Children, err = s.readFields(stored, column)
	case "array":
		column.Kind, parts = columns.List, []string{"element"}
	case "map":
		column.Kind, parts = columns.Map, []string{"key", "value"}
	case "":
		column.Type = primitive(stored.String())
	default:
		column.Kind = columns.Opaque
	}
	for _, part := range parts {
		child, err := s.readType(stored.Get(part+"Type"), column.child(part, part))
		if err != nil {
			return columns.Field{}, err
		}
		column.Children = append(column.Children, child)
	}
	if twin, taken := s.byID[column.ID]; taken {
		return columns.Field{}, fmt.Errorf("its columns %q and %q cannot be told apart in its files", twin.Name, column.Name)
	}
	s.byID[column.ID] = column
	return column.Field, err
}

func primitive(name string) columns.Type {
	if precision, scale := decimalDigits(name); precision > 0 {
		return columns.Type{Kind: columns.Decimal, Name: name, Scale: scale}
	}
	return columns.Type{Kind: cmp.Or(primitiveKinds[name], columns.Opaque), Name: name}
}

// decimalDigits returns zeros for a type that is not a decimal.
func decimalDigits(name string) (precision, scale int) {
	const maxDigits = 38
	_, err := fmt.Sscanf(name, "decimal(%d,%d)", &precision, &scale)
	if err != nil || precision > maxDigits || scale < 0 || scale > precision {
		return 0, 0
	}
	return precision, scale
}

func (s *Schema) collectLeaves(fields []columns.Field) {
	for _, field := range fields {
		if field.Kind == columns.Struct {
			s.collectLeaves(field.Children)
		} else if !slices.ContainsFunc(s.Partitions, func(partition Column) bool { return partition.ID == field.ID }) {
			s.leaves = append(s.leaves, s.byID[field.ID])
		}
	}
}

// Incompatibility returns the reason why rows written under an earlier schema may be invalid under this one, or
// "". onerow does not evaluate SQL, so any constraint added since then counts as a reason.
func (s *Schema) Incompatibility(earlier *Schema) string {
	sameID := func(a, b Column) bool { return a.ID == b.ID }
	if s.Mapping != earlier.Mapping && (earlier.Mapping != "" || s.Mapping != "name") {
		return "its column mapping has changed"
	} else if !slices.EqualFunc(s.Partitions, earlier.Partitions, sameID) {
		return "it has other partition columns"
	}
	shared := false
	for id, now := range s.byID {
		then, existed := earlier.byID[id]
		if existed && !now.Widened && (then.Widened || then.Type != now.Type && then.Type.Name != "void") {
			return fmt.Sprintf("its column %q has another type than its files had", strings.Join(now.Logical, "."))
		}
		shared = shared || existed
	}
	if !shared {
		return "all of its columns have been replaced"
	}
	for name, condition := range s.Constraints {
		if earlier.Constraints[name] != condition {
			return fmt.Sprintf("it has gained %s, which onerow cannot test rows against", name)
		}
	}
	return ""
}
