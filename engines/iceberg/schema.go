package iceberg

import (
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines/internal/columns"
)

// convertSchema gives each field the names that the table's name mapping has for it.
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
		made := columns.Field{
			ID: field.ID, ParquetID: new(int32(field.ID)), Name: field.Name, Aliases: aliases[field.ID], Type: convertType(field.Type),
		}
		if nested, isNested := field.Type.(iceberg.NestedType); isNested {
			if made.Children, err = convertFields(nested.Fields(), aliases); err != nil {
				return nil, err
			}
		}
		if made.Default, err = initialDefault(field, made.Type); err != nil {
			return nil, fmt.Errorf("the default of column %q: %w", field.Name, err)
		}
		converted = append(converted, made)
	}
	return converted, nil
}

func convertType(of iceberg.Type) columns.Type {
	made := columns.Type{Name: of.String()}
	switch typed := of.(type) {
	case iceberg.BooleanType:
		made.Kind = columns.Bool
	case iceberg.Int32Type, iceberg.Int64Type:
		made.Kind = columns.Int
	case iceberg.Float32Type:
		made.Kind = columns.Float32
	case iceberg.Float64Type:
		made.Kind = columns.Float64
	case iceberg.DecimalType:
		made.Kind, made.Scale = columns.Decimal, typed.Scale()
	case iceberg.DateType:
		made.Kind = columns.Date
	case iceberg.TimeType:
		made.Kind = columns.Time
	case iceberg.TimestampType, iceberg.TimestampNsType:
		made.Kind, made.Nanos = columns.Timestamp, of.Equals(iceberg.TimestampNsType{})
	case iceberg.TimestampTzType, iceberg.TimestampTzNsType:
		made.Kind, made.Nanos = columns.TimestampTZ, of.Equals(iceberg.TimestampTzNsType{})
	case iceberg.StringType:
		made.Kind = columns.Text
	case iceberg.UUIDType:
		made.Kind = columns.UUID
	case iceberg.BinaryType, iceberg.FixedType, iceberg.UnknownType:
		made.Kind = columns.Binary
	case *iceberg.StructType:
		made.Kind, made.Name = columns.Struct, "struct"
	case *iceberg.ListType:
		made.Kind, made.Name = columns.List, "list"
	case *iceberg.MapType:
		made.Kind, made.Name = columns.Map, "map"
	default:
		made.Kind = columns.Opaque
	}
	return made
}

// initialDefault reads the specification's JSON form of a single value.
func initialDefault(field iceberg.NestedField, as columns.Type) (*columns.Value, error) {
	if field.InitialDefault == nil {
		return nil, nil
	}
	if as.Kind > columns.UUID {
		spelt, err := json.Marshal(field.InitialDefault)
		return &columns.Value{Bytes: spelt}, err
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
