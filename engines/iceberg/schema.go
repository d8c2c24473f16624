package iceberg

import (
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines/internal/columns"
)

// convertSchema converts an Iceberg schema. Each field's aliases come from the table's name mapping.
func convertSchema(schema *iceberg.Schema, mapping iceberg.NameMapping) (columns.Schema, error) {
	aliases := map[int][]string{}
	var collect func([]iceberg.MappedField)
	collect = func(fields []iceberg.MappedField) {
		for _, field := range fields {
			if field.FieldID != nil {
				aliases[*field.FieldID] = field.Names
			}
			collect(field.Fields)
		}
	}
	collect(mapping)
	fields, err := convertFields(schema.Fields(), aliases)
	return columns.Schema{Fields: fields}, err
}

func convertFields(fields []iceberg.NestedField, aliases map[int][]string) (converted []columns.Field, err error) {
	for _, field := range fields {
		result := columns.Field{
			ID: field.ID, ParquetID: new(int32(field.ID)), Name: field.Name, Aliases: aliases[field.ID], Type: convertType(field.Type),
		}
		if nested, isNested := field.Type.(iceberg.NestedType); isNested {
			if result.Children, err = convertFields(nested.Fields(), aliases); err != nil {
				return nil, err
			}
		}
		if result.Default, err = initialDefault(field, result.Type); err != nil {
			return nil, fmt.Errorf("the default of column %q: %w", field.Name, err)
		}
		converted = append(converted, result)
	}
	return converted, nil
}

func convertType(of iceberg.Type) columns.Type {
	result := columns.Type{Name: of.String()}
	switch typed := of.(type) {
	case iceberg.BooleanType:
		result.Kind = columns.Bool
	case iceberg.Int32Type, iceberg.Int64Type:
		result.Kind = columns.Int
	case iceberg.Float32Type:
		result.Kind = columns.Float32
	case iceberg.Float64Type:
		result.Kind = columns.Float64
	case iceberg.DecimalType:
		result.Kind, result.Scale = columns.Decimal, typed.Scale()
	case iceberg.DateType:
		result.Kind = columns.Date
	case iceberg.TimeType:
		result.Kind = columns.Time
	case iceberg.TimestampType, iceberg.TimestampNsType:
		result.Kind, result.Nanos = columns.Timestamp, of.Equals(iceberg.TimestampNsType{})
	case iceberg.TimestampTzType, iceberg.TimestampTzNsType:
		result.Kind, result.Nanos = columns.TimestampTZ, of.Equals(iceberg.TimestampTzNsType{})
	case iceberg.StringType:
		result.Kind = columns.Text
	case iceberg.UUIDType:
		result.Kind = columns.UUID
	case iceberg.BinaryType, iceberg.FixedType, iceberg.UnknownType:
		result.Kind = columns.Binary
	case *iceberg.StructType:
		result.Kind, result.Name = columns.Struct, "struct"
	case *iceberg.ListType:
		result.Kind, result.Name = columns.List, "list"
	case *iceberg.MapType:
		result.Kind, result.Name = columns.Map, "map"
	default:
		result.Kind = columns.Opaque
	}
	return result
}

// initialDefault parses a field's initial-default, which is in the specification's JSON single-value
// serialization.
func initialDefault(field iceberg.NestedField, as columns.Type) (*columns.Value, error) {
	if field.InitialDefault == nil {
		return nil, nil
	}
	if as.Kind > columns.UUID {
		encoded, err := json.Marshal(field.InitialDefault)
		return &columns.Value{Bytes: encoded}, err
	}
	switch written := field.InitialDefault.(type) {
	case bool, int64:
		return valueOf(written, as), nil
	case float64:
		switch as.Kind {
		case columns.Float32:
			return valueOf(float32(written), as), nil
		case columns.Float64:
			return valueOf(written, as), nil
		}
		return valueOf(int64(written), as), nil
	case string:
		if as.Kind == columns.Binary {
			decoded, err := hex.DecodeString(written)
			return &columns.Value{Bytes: decoded}, err
		}
		literal, err := iceberg.StringLiteral(written).To(field.Type)
		if err != nil {
			return nil, err
		}
		return valueOf(literal.Any(), as), nil
	}
	return nil, fmt.Errorf("it is not a value of type %s", field.Type)
}
