package deltalog

import (
	"reflect"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A checkpoint's columns have the shape of the actions' JSON, so both come from the same structs.

// checkpointField is a struct field that maps to a checkpoint column.
type checkpointField struct {
	index int
	name  string
	// omitZero means that the zero value is NULL.
	omitZero, readOnly bool
}

var checkpointFieldCache sync.Map

func checkpointFields(record reflect.Type) []checkpointField {
	if known, cached := checkpointFieldCache.Load(record); cached {
		return known.([]checkpointField)
	}
	var members []checkpointField
	for i := range record.NumField() {
		tag := record.Field(i).Tag
		if tag.Get("checkpoint") != "never" {
			name, omitZero := strings.CutSuffix(tag.Get("json"), ",omitzero")
			members = append(members, checkpointField{index: i, name: name, omitZero: omitZero, readOnly: tag.Get("checkpoint") == "read"})
		}
	}
	checkpointFieldCache.Store(record, members)
	return members
}

func arrowType(of reflect.Type) arrow.DataType {
	switch of.Kind() {
	case reflect.Pointer:
		return arrowType(of.Elem())
	case reflect.Slice:
		return arrow.ListOf(arrowType(of.Elem()))
	case reflect.Map:
		return arrow.MapOf(arrow.BinaryTypes.String, arrow.BinaryTypes.String)
	case reflect.Bool:
		return arrow.FixedWidthTypes.Boolean
	case reflect.Int32:
		return arrow.PrimitiveTypes.Int32
	case reflect.Int64:
		return arrow.PrimitiveTypes.Int64
	case reflect.String:
		return arrow.BinaryTypes.String
	}
	var fields []arrow.Field
	for _, member := range checkpointFields(of) {
		if !member.readOnly {
			fields = append(fields, optional(member.name, arrowType(of.Field(member.index).Type)))
		}
	}
	return arrow.StructOf(fields...)
}

func optional(name string, as arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: as, Nullable: true}
}

// encode appends a value. If a struct builder has fields that the value lacks, the caller must fill them. The type
// is passed in because a builder recomputes it on every call to Type.
func encode(to array.Builder, as arrow.DataType, value reflect.Value) {
	value = reflect.Indirect(value)
	if !value.IsValid() {
		to.AppendNull()
		return
	}
	switch to := to.(type) {
	case *array.BooleanBuilder:
		to.Append(value.Bool())
	case *array.Int32Builder:
		to.Append(int32(value.Int()))
	case *array.Int64Builder:
		to.Append(value.Int())
	case *array.StringBuilder:
		to.Append(value.String())
	case *array.ListBuilder:
		to.Append(true)
		for _, element := range value.Seq2() {
			encode(to.ValueBuilder(), as.(*arrow.ListType).Elem(), element)
		}
	case *array.MapBuilder:
		to.Append(true)
		for key, item := range value.Seq2() {
			encode(to.KeyBuilder(), arrow.BinaryTypes.String, key)
			encode(to.ItemBuilder(), arrow.BinaryTypes.String, item)
		}
	case *array.StructBuilder:
		to.Append(true)
		encodeFields(to, as.(*arrow.StructType), value)
	}
}

func encodeFields(to *array.StructBuilder, shape *arrow.StructType, value reflect.Value) {
	for _, member := range checkpointFields(value.Type()) {
		at, wanted := shape.FieldIdx(member.name)
		field := value.Field(member.index)
		if wanted && member.omitZero && field.IsZero() {
			to.FieldBuilder(at).AppendNull()
		} else if wanted {
			encode(to.FieldBuilder(at), shape.Field(at).Type, field)
		}
	}
}

// decode sets a value from one row of a column. It panics for a column of another type.
func decode(into reflect.Value, from arrow.Array, row int) {
	if from.IsNull(row) || from.DataType().ID() == arrow.NULL {
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch from := from.(type) {
	case *array.Boolean:
		into.SetBool(from.Value(row))
	case *array.Int32:
		into.SetInt(int64(from.Value(row)))
	case *array.Int64:
		into.SetInt(from.Value(row))
	case *array.String:
		into.SetString(strings.Clone(from.Value(row)))
	case *array.Binary:
		into.SetString(string(from.Value(row)))
	case *array.List:
		first, end := from.ValueOffsets(row)
		into.Set(reflect.MakeSlice(into.Type(), int(end-first), int(end-first)))
		for i := range into.Len() {
			decode(into.Index(i), from.ListValues(), int(first)+i)
		}
	case *array.Map:
		decodeMap(into, from, row)
	default:
		record := from.(*array.Struct)
		for _, member := range checkpointFields(into.Type()) {
			if column := fieldOf(record, member.name); column != nil {
				decode(into.Field(member.index), column, row)
			}
		}
	}
}

func decodeMap(into reflect.Value, from *array.Map, row int) {
	into.Set(reflect.MakeMap(into.Type()))
	first, end := from.ValueOffsets(row)
	for entry := int(first); entry < int(end); entry++ {
		key, item := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		decode(key, from.Keys(), entry)
		decode(item, from.Items(), entry)
		into.SetMapIndex(key, item)
	}
}

// fieldOf returns nil for a field that the struct lacks.
func fieldOf(record *array.Struct, name string) arrow.Array {
	if at, exists := record.DataType().(*arrow.StructType).FieldIdx(name); exists {
		return record.Field(at)
	}
	return nil
}
