package pqcopy_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqtest"
)

// randomVersions writes files whose structs each have some of the fields, in any order, required or not.
const randomVersions = `
import pickle, random
rng = random.Random(seed)
def struct(**fields): return ("struct", fields)
leaf = ("leaf", None)
table = struct(id=leaf, s=struct(a=leaf, b=leaf, inner=struct(c=leaf, l=("list", leaf))),
    l=("list", struct(a=leaf, ll=("list", struct(b=leaf, c=leaf)))), m=("map", struct(a=leaf, b=leaf)))

def field(name, shape):
    kind, inner = shape
    if kind == "struct":
        names = rng.sample(sorted(inner), rng.randint(1, len(inner)))
        fields = [field(child, inner[child]) for child in names]
        type = pa.struct(fields + [pa.field("dropped", pa.list_(pa.int64()))] * rng.randint(0, 1))
    elif kind == "list":
        type = pa.list_(field("element", inner))
    elif kind == "map":
        type = pa.map_(pa.int64(), field("value", inner))
    else:
        type = rng.choice([pa.int32(), pa.int64()])
    return pa.field(name, type, nullable=rng.random() < 0.8)

def has_required(type):
    return pa.types.is_struct(type) and any(not each.nullable or has_required(each.type) for each in type)

def value(field):
    type = field.type
    if field.nullable and not has_required(type) and rng.random() < 0.2:
        return None
    if pa.types.is_struct(type):
        return {child.name: value(child) for child in type}
    if pa.types.is_map(type):
        return [(key, value(type.item_field)) for key in range(rng.randint(0, 2))]
    if pa.types.is_list(type):
        return [value(type.value_field) for _ in range(rng.randint(0, 3))]
    return rng.randint(-9, 9)

def as_table_reads(value, shape):
    kind, inner = shape
    if value is None or kind == "leaf":
        return value
    if kind == "struct":
        return {name: as_table_reads(value.get(name), child) for name, child in inner.items()}
    return [(each[0], as_table_reads(each[1], inner)) if kind == "map" else as_table_reads(each, inner) for each in value]
`

func TestFilesWhoseStructsGainedLostAndReorderedFieldsPackIntoOne(t *testing.T) {
	ids := 0
	field := func(name string, kind columns.Kind, children ...columns.Field) columns.Field {
		ids++
		return pqtest.MappedField(ids, name, kind, children...)
	}
	w := pqtest.NewWorkbench(t, field("id", columns.Int),
		field("s", columns.Struct, field("a", columns.Int), field("b", columns.Int), field("inner", columns.Struct, field("c", columns.Int), field("l", columns.List, field("element", columns.Int)))),
		field("l", columns.List, field("element", columns.Struct, field("a", columns.Int), field("ll", columns.List, field("element", columns.Struct, field("b", columns.Int), field("c", columns.Int))))),
		field("m", columns.Map, field("key", columns.Int), field("value", columns.Struct, field("a", columns.Int), field("b", columns.Int))))
	for seed := range 40 {
		prelude := fmt.Sprint("seed = ", seed, randomVersions)
		w.Python(prelude + `
for name in "012":
    row = field("row", table).with_nullable(False)
    pq.write_table(pa.Table.from_pylist([value(row) for _ in range(60)], pa.schema(row.type)), name, row_group_size=45)`)
		packing := pqtest.AmpleLimits
		packing.MemoryBytes >>= 14 * (seed % 2)
		require.Len(t, w.Pack(packing, "0", "1", "2"), 1)
		w.Python(prelude + `
def rows(*names): return [as_table_reads(row, table) for name in names for row in read(name).to_pylist()]
same(rows("packed-0"), rows(*"012"))
assert min(ids("packed-0").values()) > 0`)
	}
}

func TestWidenedTypesPackIntoTheTablesType(t *testing.T) {
	decimal := func(precision, scale int) columns.Type {
		return columns.Type{Kind: columns.Decimal, Name: fmt.Sprintf("decimal(%d, %d)", precision, scale), Scale: scale}
	}
	for _, each := range []struct {
		table                  columns.Type
		old, new, want, values string
	}{
		{columns.Type{Kind: columns.Int, Name: "long"}, "int32()", "int64()", "int64()", "-2**31, 2**31 - 1"},
		{columns.Type{Kind: columns.Int, Name: "long"}, "uint32()", "int8()", "int64()", "0, 127"},
		{columns.Type{Kind: columns.Int, Name: "short"}, "int8()", "int16()", "int16()", "-128, 127"},
		{columns.Type{Kind: columns.Float64}, "float32()", "float64()", "float64()", `-0.0, 1.5, float("nan"), float("-inf")`},
		{columns.Type{Kind: columns.Float64}, "int32()", "float32()", "float64()", "-3, 0"},
		{decimal(9, 3), "decimal128(4, 1)", "decimal128(9, 3)", "decimal128(9, 3)", `D("-999.9"), D("0.1")`},
		{decimal(18, 2), "int32()", "decimal128(5, 2)", "decimal128(18, 2)", "-999, 7"},
		{decimal(19, 0), "int64()", "int32()", "decimal128(19, 0)", "-2**31, 1"},
		{decimal(38, 4), "decimal128(20, 2)", "decimal128(30, 4)", "decimal128(38, 4)", `D("-999999999999999999.99"), D("1.01")`},
		{columns.Type{Kind: columns.Timestamp}, "date32()", `timestamp("ms")`, `timestamp("us")`, "datetime.date(1, 1, 1), datetime.date(9999, 12, 31)"},
		{columns.Type{Kind: columns.Time}, `time32("ms")`, `time64("us")`, `time64("us")`, "datetime.time(23, 59, 59)"},
		{columns.Type{Kind: columns.Text}, "binary()", "string()", "string()", `"", "é"`},
	} {
		t.Run(each.old+" and "+each.new, func(t *testing.T) {
			w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "list", columns.List, pqtest.TypedField(2, "element", each.table)))
			w.Python(fmt.Sprintf(`
D = decimal.Decimal
def column(type):
    values = pa.array([None, %s])
    return pa.ListArray.from_arrays([0, 0, len(values)], values.cast(pa.decimal128(38, 4) if pa.types.is_decimal(type) else type).cast(type))
for name, type in ("old", pa.%s), ("new", pa.%s), ("want", pa.%s):
    pq.write_table(pa.table({"list": column(type)}), name, store_decimal_as_integer=name == "old")`, each.values, each.old, each.new, each.want))
			w.Pack(pqtest.AmpleLimits, "old", "new")
			w.Python(`
same(read("packed-0")["list"].type.value_type, read("want")["list"].type.value_type)
same(read("packed-0").to_pylist(), read("want").to_pylist() * 2)`)
		})
	}
}

func TestFilesThatOneTypeCannotHoldAreNotMerged(t *testing.T) {
	for _, each := range []struct {
		table    columns.Type
		old, new string
	}{
		{columns.Type{Kind: columns.Int, Name: "int"}, "int64()", "int32()"},
		{columns.Type{Kind: columns.Int, Name: "long"}, "uint64()", "int64()"},
		{columns.Type{Kind: columns.Float32}, "float64()", "float32()"},
		{columns.Type{Kind: columns.Timestamp}, `timestamp("ns")`, `timestamp("us")`},
		{columns.Type{Kind: columns.Decimal, Name: "decimal(5,2)", Scale: 2}, "decimal128(5, 1)", "decimal128(5, 2)"},
		{columns.Type{Kind: columns.Text}, "int32()", "string()"},
		{columns.Type{Kind: columns.Opaque}, `struct({"a": pa.binary()})`, `struct({"b": pa.binary()})`},
	} {
		w := pqtest.NewWorkbench(t, pqtest.TypedField(1, "x", each.table))
		w.Python(fmt.Sprintf(`
for name, type in ("old", pa.%s), ("new", pa.%s):
    pq.write_table(pa.table({"x": pa.nulls(1, type)}), name)`, each.old, each.new))
		require.Nil(t, w.Join("old", "new"), each.old)
		require.NotNil(t, w.Join("old", "old"), each.old)
	}
}

func TestINT96PacksWithMicrosecondsUnlessSparkRebasedIt(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "at", columns.TimestampTZ))
	w.Python(`
rows = pa.table({"at": pa.array([-1, None, 2**50], pa.timestamp("us", "UTC"))})
for suffix, notes in ("", {}), ("-legacy", {"org.apache.spark.version": "2.4.8"}):
    pq.write_table(rows.replace_schema_metadata(notes), "int96" + suffix, use_deprecated_int96_timestamps=True)
    pq.write_table(rows.replace_schema_metadata(notes), "micros" + suffix)`)
	w.Pack(pqtest.AmpleLimits, "int96", "micros")
	w.Python(`same(read("packed-0").to_pylist(), read("micros").to_pylist() * 2)`)
	require.Nil(t, w.Join("int96-legacy", "micros-legacy"))
}

func TestRowsFromBeforeAFieldWasAddedKeepItsDefault(t *testing.T) {
	price, unit := pqtest.TypedField(2, "price", columns.Type{Kind: columns.Decimal, Name: "decimal(20, 2)", Scale: 2}), pqtest.MappedField(6, "unit", columns.Text)
	price.Default, unit.Default = new(columns.DecimalValue(decimal128.FromI64(-150))), &columns.Value{Bytes: []byte("kg")}
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), price, pqtest.MappedField(3, "items", columns.List, pqtest.MappedField(4, "element", columns.Struct, pqtest.MappedField(5, "n", columns.Int), unit)))
	w.Python(`
pq.write_table(pa.table({"id": [1, 2], "items": [[{"gone": 1}, None], None]}), "old")
pq.write_table(pa.table({"id": [3], "price": pa.nulls(1, pa.decimal128(9, 2)), "items": [[{"n": 2, "unit": None}, {"n": 3, "unit": "g"}]]}), "new")`)
	w.Pack(pqtest.AmpleLimits, "old", "new")
	w.Python(`
same(read("packed-0").to_pydict(), {"id": [1, 2, 3], "price": [decimal.Decimal("-1.50")] * 2 + [None],
    "items": [[{"n": None, "unit": "kg"}, None], None, [{"n": 2, "unit": None}, {"n": 3, "unit": "g"}]]})`)
}

func TestTwoFieldsThatFilesCallByOneNameStayApart(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "renamed", columns.Int), pqtest.MappedField(2, "a", columns.Int))
	w.Python(`
for id in 1, 2:
    pq.write_table(pa.table([[id]], pa.schema([pa.field("a", pa.int64(), metadata={"PARQUET:field_id": str(id)})])), str(id))`)
	w.Pack(pqtest.AmpleLimits, "1", "2")
	w.Python(`same({id: read("packed-0")[name].to_pylist() for name, id in ids("packed-0").items()}, {1: [1, None], 2: [None, 2]})`)
}
