package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/budget"
)

const (
	sampleOrders   = 1000
	sampleRepeated = 17
	sampleExtra    = 42
)

var sampleSchema = iceberg.NewSchemaWithIdentifiers(0, []int{1},
	iceberg.NestedField{ID: 1, Name: "order_id", Type: iceberg.Int64Type{}, Required: true},
	iceberg.NestedField{ID: 2, Name: "customer", Type: iceberg.StringType{}},
	iceberg.NestedField{ID: 3, Name: "status", Type: iceberg.StringType{}},
	iceberg.NestedField{ID: 4, Name: "amount", Type: iceberg.DecimalTypeOf(10, 2)},
	iceberg.NestedField{ID: 5, Name: "updated_at", Type: iceberg.TimestampTzType{}},
)

// sampleRow is one version of an order.
type sampleRow struct{ order, version int }

// WriteSample creates a table of synthetic orders. It has duplicates because updates were appended as new rows.
func WriteSample(ctx context.Context, config Config, name engines.TableName) error {
	opened, err := openCatalog(ctx, config, budget.NewMemory(0))
	if err != nil {
		return err
	}
	defer opened.Close()
	location := storage.Join(config.Catalog["warehouse"], identifierOf(name)...)
	if err := opened.catalog.create(ctx, identifierOf(name), sampleSchema, nil, location); err != nil {
		return err
	}

	loaded, updates := make([]sampleRow, sampleOrders), make([]sampleRow, sampleExtra)
	for i := range loaded {
		loaded[i] = sampleRow{order: i}
	}
	for i := range updates {
		updates[i] = sampleRow{order: i % sampleRepeated * (sampleOrders / sampleRepeated), version: 1 + i/sampleRepeated}
	}
	for i, rows := range [][]sampleRow{loaded, updates} {
		orders, err := opened.load(ctx, name)
		if err == nil {
			err = orders.appendSample(ctx, fmt.Sprint("load", i), rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *loadedTable) appendSample(ctx context.Context, name string, rows []sampleRow) error {
	path := storage.Join(t.info.DataFolder, name+".parquet")
	var encoded bytes.Buffer
	if err := writeSampleRows(&encoded, rows); err != nil {
		return err
	}
	data, err := pqcopy.WithChecksums(ctx, path, encoded.Bytes())
	if err != nil {
		return err
	}
	if err := storage.CreateFrom(ctx, t.info.Store, path, data); err != nil {
		return err
	}
	var entries entryChanges
	err = entries.add(iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, path,
		iceberg.ParquetFile, nil, nil, nil, int64(len(rows)), int64(len(data))))
	if err != nil {
		return err
	}
	current, err := t.snapshot(ctx, t.info.Current)
	if err != nil {
		return err
	}
	send, err := t.prepare(ctx, lake.Change{Key: name, NamePrefix: "onerow-00000000-" + name + "-"}, current, entries, 0)
	if err != nil {
		return err
	}
	return send(ctx)
}

func writeSampleRows(out io.Writer, rows []sampleRow) error {
	schema, err := table.SchemaToArrowSchema(sampleSchema, nil, true, false)
	if err != nil {
		return err
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	opening := time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC)
	for _, row := range rows {
		random := rand.New(rand.NewPCG(uint64(row.order), 1))
		updated := opening.Add(time.Duration(row.order)*7*time.Minute + time.Duration(row.version)*26*time.Hour)
		builder.Field(0).(*array.Int64Builder).Append(int64(1001 + row.order))
		builder.Field(1).(*array.StringBuilder).Append(fmt.Sprintf("C-%03d", random.IntN(300)))
		builder.Field(2).(*array.StringBuilder).Append([]string{"placed", "paid", "shipped", "delivered"}[row.version])
		builder.Field(3).(*array.Decimal128Builder).Append(decimal128.FromI64(500 + random.Int64N(20_000)))
		builder.Field(4).(*array.TimestampBuilder).Append(arrow.Timestamp(updated.UnixMicro()))
	}
	orders := array.NewTableFromRecords(schema, []arrow.RecordBatch{builder.NewRecordBatch()})
	return pqarrow.WriteTable(orders, out, orders.NumRows(),
		parquet.NewWriterProperties(parquet.WithStoreDecimalAsInteger(true)), pqarrow.DefaultWriterProps())
}
