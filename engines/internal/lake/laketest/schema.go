package laketest

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/columns"
)

const decimalPrecision, decimalScale = 18, 4

var kinds = map[enginetest.Type]columns.Kind{
	enginetest.Int: columns.Int, enginetest.Float: columns.Float64, enginetest.Decimal: columns.Decimal,
	enginetest.Text: columns.Text, enginetest.JSON: columns.Text, enginetest.Bool: columns.Bool,
	enginetest.Date: columns.Date, enginetest.Timestamp: columns.TimestampTZ,
	enginetest.Struct: columns.Struct, enginetest.IntList: columns.List, enginetest.NoEquality: columns.Map,
}

var nestedFields = map[enginetest.Type][]enginetest.Column{
	enginetest.Struct:     {{Name: "n", Type: enginetest.Int}, {Name: "s", Type: enginetest.Text}},
	enginetest.IntList:    {{Name: "element", Type: enginetest.Int}},
	enginetest.NoEquality: {{Name: "key", Type: enginetest.Text}, {Name: "value", Type: enginetest.Int}},
}

var arrowPrimitives = map[columns.Kind]arrow.DataType{
	columns.Int: arrow.PrimitiveTypes.Int64, columns.Float64: arrow.PrimitiveTypes.Float64,
	columns.Decimal: &arrow.Decimal128Type{Precision: decimalPrecision, Scale: decimalScale},
	columns.Text:    arrow.BinaryTypes.String, columns.Bool: arrow.FixedWidthTypes.Boolean,
	columns.Date: arrow.FixedWidthTypes.Date32, columns.TimestampTZ: arrow.FixedWidthTypes.Timestamp_us,
}

func schemaOf(layout enginetest.Layout) columns.Schema {
	return columns.Schema{Fields: fieldsOf(layout.Columns, new(int))}
}

// fieldsOf numbers the fields depth first, from after lastID.
func fieldsOf(list []enginetest.Column, lastID *int) (fields []columns.Field) {
	for _, column := range list {
		*lastID++
		field := columns.Field{
			ID: *lastID, ParquetID: new(int32(*lastID)), Name: column.Name,
			Type: columns.Type{Kind: kinds[column.Type], Name: string(column.Type)},
		}
		if field.Kind == columns.Decimal {
			field.Scale = decimalScale
		}
		field.Children = fieldsOf(nestedFields[column.Type], lastID)
		fields = append(fields, field)
	}
	return fields
}

func arrowFields(fields []columns.Field) (converted []arrow.Field) {
	for _, field := range fields {
		dataType, children := arrowPrimitives[field.Kind], arrowFields(field.Children)
		switch field.Kind {
		case columns.Struct:
			dataType = arrow.StructOf(children...)
		case columns.List:
			dataType = arrow.ListOfField(children[0])
		case columns.Map:
			dataType = arrow.MapOfWithMetadata(children[0].Type, children[0].Metadata, children[1].Type, children[1].Metadata)
		}
		id := arrow.MetadataFrom(map[string]string{"PARQUET:field_id": strconv.Itoa(field.ID)})
		converted = append(converted, arrow.Field{Name: field.Name, Type: dataType, Nullable: true, Metadata: id})
	}
	return converted
}

// valueOf reads a cell of an Int or Text column. It returns nil for NULL.
func valueOf(field columns.Field, text string) *columns.Value {
	if text == enginetest.Null {
		return nil
	}
	if field.Kind == columns.Text {
		return &columns.Value{Bytes: []byte(text)}
	}
	number, _ := strconv.ParseInt(text, 10, 64) // Writing the data file has checked the spelling.
	return &columns.Value{Int: number}
}

// summarize measures the Int and Text columns. The others are left without bounds, as some writers leave them.
func summarize(schema columns.Schema, rows []enginetest.Row) (summaries []columns.ColumnSummary) {
	for at, field := range schema.Fields {
		if field.Kind != columns.Int && field.Kind != columns.Text {
			continue
		}
		summary := columns.ColumnSummary{ID: field.ID, Type: field.Type}
		for _, row := range rows {
			if value := valueOf(field, row[at]); value != nil {
				summary.Include(*value)
			} else {
				summary.Nulls++
			}
		}
		summaries = append(summaries, summary)
	}
	return summaries
}
