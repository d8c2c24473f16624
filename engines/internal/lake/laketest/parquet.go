package laketest

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
)

// encodeParquet returns a data file that holds the rows in this order.
func encodeParquet(t testing.TB, layout enginetest.Layout, rows []enginetest.Row) []byte {
	t.Helper()
	schema := arrow.NewSchema(arrowFields(schemaOf(layout).Fields), nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	for _, row := range rows {
		for at, text := range row {
			require.NoError(t, appendCell(builder.Field(at), text))
		}
	}
	batch := builder.NewRecordBatch()
	defer batch.Release()

	var encoded bytes.Buffer
	writer, err := pqarrow.NewFileWriter(schema, &encoded, nil, pqarrow.DefaultWriterProps())
	require.NoError(t, err)
	require.NoError(t, errors.Join(writer.Write(batch), writer.Close()))
	return encoded.Bytes()
}

func appendCell(builder array.Builder, text string) error {
	if text == enginetest.Null {
		builder.AppendNull()
		return nil
	}
	switch builder := builder.(type) {
	case *array.TimestampBuilder:
		instant, err := time.Parse(time.RFC3339Nano, text)
		builder.Append(arrow.Timestamp(instant.UnixMicro()))
		return err
	case *array.MapBuilder:
		var pairs map[string]int64
		err := json.Unmarshal([]byte(text), &pairs)
		builder.Append(true)
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			builder.KeyBuilder().(*array.StringBuilder).Append(key)
			builder.ItemBuilder().(*array.Int64Builder).Append(pairs[key])
		}
		return err
	}
	return builder.AppendValueFromString(text)
}

// readParquet returns all of a data file's rows, dead or alive.
func readParquet(t testing.TB, layout enginetest.Layout, path string) []enginetest.Row {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	stored, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err, path)
	defer stored.Release()

	rows := make([]enginetest.Row, stored.NumRows())
	for _, column := range layout.Columns {
		indexes := stored.Schema().FieldIndices(column.Name)
		require.Len(t, indexes, 1, "column %q in %s", column.Name, path)
		position := 0
		for _, chunk := range stored.Column(indexes[0]).Data().Chunks() {
			for at := range chunk.Len() {
				rows[position] = append(rows[position], spellCell(t, chunk, at))
				position++
			}
		}
	}
	for position, row := range rows {
		rows[position] = layout.Normalize(row)
	}
	return rows
}

func spellCell(t testing.TB, values arrow.Array, at int) string {
	if values.IsNull(at) {
		return enginetest.Null
	}
	var encoded []byte
	var err error
	switch values := values.(type) {
	case *array.Decimal128:
		return values.Value(at).ToString(decimalScale)
	case *array.Timestamp:
		return values.Value(at).ToTime(arrow.Microsecond).Format(time.RFC3339Nano)
	case *array.Map:
		pairs := map[string]int64{}
		for pair, end := values.ValueOffsets(at); pair < end; pair++ {
			pairs[values.Keys().ValueStr(int(pair))] = values.Items().(*array.Int64).Value(int(pair))
		}
		encoded, err = json.Marshal(pairs)
	case *array.Struct, *array.List:
		encoded, err = json.Marshal(values.GetOneForMarshal(at))
	default:
		return values.ValueStr(at)
	}
	require.NoError(t, err)
	return string(encoded)
}
