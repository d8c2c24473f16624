package deltalog

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines/internal/columns"
)

// A table can ask for its checkpoints to hold statistics and partition values as typed structs, in these columns.
const typedStats, typedPartitionValues = "stats_parsed", "partitionValues_parsed"

var arrowTypes = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean, "byte": arrow.PrimitiveTypes.Int8, "short": arrow.PrimitiveTypes.Int16,
	"integer": arrow.PrimitiveTypes.Int32, "long": arrow.PrimitiveTypes.Int64,
	"float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64,
	"date": arrow.FixedWidthTypes.Date32, "timestamp": arrow.FixedWidthTypes.Timestamp_us,
	"timestamp_ntz": &arrow.TimestampType{Unit: arrow.Microsecond}, "string": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary,
}

// arrowTypeOf returns nil for a type that has no order.
func arrowTypeOf(field columns.Field) arrow.DataType {
	if precision, scale := decimalDigits(field.Type.Name); precision > 0 {
		return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
	}
	return arrowTypes[field.Type.Name]
}

func (s *Schema) typedFields() []arrow.Field {
	limits := s.statsFields(s.Fields, func(field columns.Field) arrow.DataType {
		if field.Kind == columns.Bool || field.Kind == columns.Binary {
			return nil
		}
		return arrowTypeOf(field)
	})
	counts := s.statsFields(s.Fields, func(columns.Field) arrow.DataType { return arrow.PrimitiveTypes.Int64 })
	var partitions []arrow.Field
	for _, column := range s.Partitions {
		partitions = append(partitions, optional(column.Physical[0], arrowTypeOf(column.Field)))
	}
	return slices.Concat(structField(typedPartitionValues, partitions), structField(typedStats, slices.Concat(
		[]arrow.Field{optional("numRecords", arrow.PrimitiveTypes.Int64), optional("tightBounds", arrow.FixedWidthTypes.Boolean)},
		structField("minValues", limits), structField("maxValues", limits), structField("nullCount", counts),
	)))
}

// structField returns a struct field, or nothing if it would be empty, because Parquet cannot store an empty
// struct.
func structField(name string, fields []arrow.Field) []arrow.Field {
	if len(fields) == 0 {
		return nil
	}
	return []arrow.Field{optional(name, arrow.StructOf(fields...))}
}

func (s *Schema) statsFields(fields []columns.Field, typeOf func(columns.Field) arrow.DataType) (shape []arrow.Field) {
	for _, field := range fields {
		path := s.byID[field.ID].Physical
		name := path[len(path)-1]
		if field.Kind == columns.Struct {
			shape = append(shape, structField(name, s.statsFields(field.Children, typeOf))...)
		} else if as := typeOf(field); as != nil && s.hasStats[field.ID] {
			shape = append(shape, optional(name, as))
		}
	}
	return shape
}

// encodeTyped fills stats_parsed and partitionValues_parsed for the current row, if the checkpoint has them.
func (s *Schema) encodeTyped(to *array.StructBuilder, shape *arrow.StructType, add *Add) {
	if at, wanted := shape.FieldIdx(typedStats); wanted {
		encodeStatistic(to.FieldBuilder(at), shape.Field(at).Type, gjson.Parse(add.Stats))
	}
	if at, wanted := shape.FieldIdx(typedPartitionValues); wanted {
		values, err := s.PartitionValues(add.PartitionValues)
		if err != nil {
			panic(err) // Abort the checkpoint: a reader would trust a NULL here.
		}
		partition := to.FieldBuilder(at).(*array.StructBuilder)
		partition.Append(true)
		for i, column := range s.Partitions {
			encodeValue(partition.FieldBuilder(i), values[column.ID])
		}
	}
}

func encodeStatistic(to array.Builder, as arrow.DataType, stored gjson.Result) {
	record, isStruct := to.(*array.StructBuilder)
	switch text, present := literal(stored); {
	case isStruct && stored.IsObject():
		record.Append(true)
		parts := stored.Map()
		for i := range record.NumField() {
			field := as.(*arrow.StructType).Field(i)
			encodeStatistic(record.FieldBuilder(i), field.Type, parts[field.Name])
		}
	case stored.IsBool():
		encodeValue(to, parseValue(stored.Raw, typeOfArrow(as)))
	case present:
		encodeValue(to, parseValue(text, typeOfArrow(as)))
	default:
		to.AppendNull()
	}
}

var arrowKinds = map[arrow.Type]columns.Kind{
	arrow.BOOL: columns.Bool, arrow.INT8: columns.Int, arrow.INT16: columns.Int, arrow.INT32: columns.Int, arrow.INT64: columns.Int,
	arrow.FLOAT32: columns.Float32, arrow.FLOAT64: columns.Float64, arrow.DATE32: columns.Date,
	arrow.TIMESTAMP: columns.Timestamp, arrow.STRING: columns.Text,
}

func typeOfArrow(as arrow.DataType) columns.Type {
	if decimal, isDecimal := as.(*arrow.Decimal128Type); isDecimal {
		return columns.Type{Kind: columns.Decimal, Scale: int(decimal.Scale)}
	}
	return columns.Type{Kind: arrowKinds[as.ID()]}
}

func encodeValue(to array.Builder, value *columns.Value) {
	if value == nil {
		to.AppendNull()
		return
	}
	switch to := to.(type) {
	case *array.BooleanBuilder:
		to.Append(value.Int != 0)
	case *array.Int8Builder:
		to.Append(int8(value.Int))
	case *array.Int16Builder:
		to.Append(int16(value.Int))
	case *array.Int32Builder:
		to.Append(int32(value.Int))
	case *array.Int64Builder:
		to.Append(value.Int)
	case *array.Float32Builder:
		to.Append(float32(value.Float()))
	case *array.Float64Builder:
		to.Append(value.Float())
	case *array.Decimal128Builder:
		to.Append(value.Decimal())
	case *array.Date32Builder:
		to.Append(arrow.Date32(value.Int))
	case *array.TimestampBuilder:
		to.Append(arrow.Timestamp(value.Int))
	case *array.StringBuilder:
		to.Append(string(value.Bytes))
	case *array.BinaryBuilder:
		to.Append(value.Bytes)
	}
}

// statsFromStruct returns typed statistics as the JSON that a commit would have, or "".
func statsFromStruct(stats arrow.Array, row int) string {
	if stats == nil {
		return ""
	}
	return string(arrowToJSON(stats, row))
}

// arrowToJSON returns nil for NULL, and for a value that it cannot format exactly.
func arrowToJSON(from arrow.Array, row int) json.RawMessage {
	if from.IsNull(row) {
		return nil
	}
	switch from := from.(type) {
	case *array.Boolean, *array.Int8, *array.Int16, *array.Int32, *array.Int64:
		return json.RawMessage(from.ValueStr(row))
	case *array.Float32:
		return floatToJSON(float64(from.Value(row)), 32)
	case *array.Float64:
		return floatToJSON(from.Value(row), 64)
	case *array.Decimal128:
		return json.RawMessage(typeOfArrow(from.DataType()).Format(columns.DecimalValue(from.Value(row))))
	case *array.String, *array.Date32:
		return asJSON(from.ValueStr(row))
	case *array.Timestamp:
		// INT96 is read as nanoseconds, in which a far date overflows.
		if as := from.DataType().(*arrow.TimestampType); as.Unit != arrow.Nanosecond && as.TimeZone != "" {
			return asJSON(from.Value(row).ToTime(as.Unit).Format(time.RFC3339Nano))
		} else if as.Unit != arrow.Nanosecond {
			return asJSON(from.Value(row).ToTime(as.Unit).Format("2006-01-02T15:04:05.999999"))
		}
	case *array.Struct:
		record := new(jsonNode)
		for i := range from.NumField() {
			record.set([]string{from.DataType().(*arrow.StructType).Field(i).Name}, arrowToJSON(from.Field(i), row))
		}
		if record.fields != nil {
			return asJSON(record)
		}
	}
	return nil
}

func floatToJSON(number float64, bits int) json.RawMessage {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return nil
	}
	return strconv.AppendFloat(nil, number, 'g', -1, bits)
}
