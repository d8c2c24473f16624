package interop

import (
	"slices"
	"strings"
)

// columnType is a SQL type with its most awkward values.
type columnType struct {
	sql string
	// values are expressions that can be cast to the type.
	values []string
	// transforms are the Iceberg partition transforms that take the type.
	transforms []string
	// nested types cannot be compared in a filter, or be a key.
	nested bool
	float  bool
	// wider is what schema evolution can change the type to.
	wider *columnType
}

func (c *columnType) cast(value string) string { return "CAST(" + value + " AS " + c.sql + ")" }

func quoted(texts ...string) []string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = "'" + text + "'"
	}
	return literals
}

var (
	byValue  = []string{"identity", "bucket", "truncate"}
	byDate   = []string{"identity", "bucket", "year", "month", "day"}
	byTime   = []string{"identity", "bucket", "year", "month", "day", "hour"}
	identity = []string{"identity"}

	booleanType = &columnType{sql: "BOOLEAN", values: []string{"true", "false"}, transforms: identity}
	longType    = &columnType{sql: "BIGINT", transforms: byValue, values: quoted(
		"0", "-1", "255", "4294967296", "9007199254740993", "9223372036854775807", "-9223372036854775808")}
	intType    = &columnType{sql: "INT", transforms: byValue, wider: longType, values: quoted("0", "-1", "128", "2147483647", "-2147483648")}
	doubleType = &columnType{sql: "DOUBLE", transforms: identity, float: true, values: quoted(
		"0.0", "-0.0", "0.1", "-2.5", "4.9E-324", "1.7976931348623157E308", "NaN", "Infinity", "-Infinity")}
	floatType = &columnType{sql: "REAL", transforms: identity, float: true, wider: doubleType, values: quoted(
		"0.0", "-0.0", "0.1", "-2.5", "1.4E-45", "3.4028235E38", "NaN", "Infinity", "-Infinity")}

	// Parquet stores these three precisions as 32 bits, 64 bits and bytes.
	largeDecimalType = &columnType{sql: "DECIMAL(38,2)", transforms: byValue, values: quoted(
		"0", "-0.01", "1.28", "-1.28", "184467440737095516.16", strings.Repeat("9", 36)+".99", "-"+strings.Repeat("9", 35)+"0.00")}
	mediumDecimalType = &columnType{sql: "DECIMAL(18,2)", transforms: byValue, wider: largeDecimalType, values: quoted(
		"0", "-0.01", "2.55", "-327.68", "9999999999999999.99", "-9999999999999990.00")}
	smallDecimalType = &columnType{sql: "DECIMAL(9,2)", transforms: byValue, wider: mediumDecimalType, values: quoted(
		"0", "-0.01", "1.27", "-1.29", "9999999.99", "-9999990.00")}

	dateType = &columnType{sql: "DATE", transforms: byDate, values: quoted(
		"0001-01-01", "1582-10-10", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31")}

	timestamps = quoted("0001-01-01 00:00:00", "1582-10-10 12:00:00", "1969-12-31 23:59:59.999999", "1970-01-01 00:00:00",
		"2024-02-29 12:30:00.000001", "2024-02-29 12:30:00.000999", "9999-12-31 23:59:59.999999")

	// Bounds are cut after 16 characters in Iceberg and 32 in Delta Lake, and Parquet drops them past 4,096 bytes.
	texts = quoted("", " ", "kiwi", "a/b=c%20+d", "größe", "\uFFFD", "😀", "\x7f\x7f", strings.Repeat("\U0010FFFF", 17),
		strings.Repeat("x", 15)+"😀😀", strings.Repeat("y", 31)+"😀z", strings.Repeat("z", 5000), " "+strings.Repeat("a", 5000))
	binaries = []string{"X''", "X'00'", "X'7F80'", "X'80'", "X'" + strings.Repeat("FF", 17) + "'", "X'" + strings.Repeat("FE", 5000) + "'"}

	commonTypes = []*columnType{
		booleanType, intType, longType, floatType, doubleType, smallDecimalType, mediumDecimalType, largeDecimalType, dateType,
	}
)

var sparkTypes = slices.Concat(commonTypes, []*columnType{
	sparkTimestampType,
	{sql: "TIMESTAMP_NTZ", transforms: byTime, values: timestamps},
	sparkTextType,
	{sql: "BINARY", transforms: byValue, values: binaries},
	{sql: "ARRAY<DOUBLE>", nested: true, values: []string{"array()", "array(NULL)", "array(1.5D, NULL, double('NaN'))"}},
	{sql: "MAP<STRING, ARRAY<INT>>", nested: true, values: []string{"map()", "map('a', NULL)", "map('', array(1, NULL), 'b', array(2))"}},
	sparkStructType,
})

var (
	sparkTimestampType = &columnType{sql: "TIMESTAMP", transforms: byTime, values: timestamps}
	sparkTextType      = &columnType{sql: "STRING", transforms: byValue, values: texts}
	sparkStructType    = &columnType{
		sql: "STRUCT<n: INT, s: STRING>", nested: true,
		values: []string{"struct(1, 'x')", "struct(NULL, NULL)", "struct(-5, repeat('z', 5000))"},
		wider: &columnType{
			sql: "STRUCT<n: INT, s: STRING, added: DOUBLE>", nested: true,
			values: []string{"struct(2, 'y', 0.5)", "struct(NULL, NULL, double('NaN'))"},
		},
	}
	variantType = &columnType{sql: "VARIANT", nested: true, values: []string{`parse_json('{"a":[1,null]}')`, "parse_json('1.5')", "parse_json('[]')"}}
	// Iceberg has no integers of these sizes.
	shortType = &columnType{sql: "SMALLINT", transforms: identity, wider: intType, values: quoted("0", "32767", "-32768")}
	byteType  = &columnType{sql: "TINYINT", transforms: identity, wider: shortType, values: quoted("0", "127", "-128")}
)

var trinoTypes = slices.Concat(commonTypes, []*columnType{
	{sql: "TIMESTAMP(6) WITH TIME ZONE", transforms: byTime, values: timestamps},
	{sql: "TIMESTAMP(6)", transforms: byTime, values: timestamps},
	timeType,
	{sql: "VARCHAR", transforms: byValue, values: texts},
	{sql: "VARBINARY", transforms: byValue, values: binaries},
	uuidType,
	{sql: "ARRAY(DOUBLE)", nested: true, values: []string{"ARRAY[]", "ARRAY[NULL]", "ARRAY[1.5E0, NULL, nan()]"}},
	{sql: "MAP(VARCHAR, INT)", nested: true, values: []string{"MAP()", "MAP(ARRAY['a'], ARRAY[NULL])", "MAP(ARRAY[''], ARRAY[1])"}},
	{sql: "ROW(n INT, s VARCHAR)", nested: true, values: []string{"ROW(1, 'x')", "ROW(NULL, NULL)"}},
})

var (
	timeType = &columnType{sql: "TIME(6)", transforms: identity, values: quoted("00:00:00", "12:00:00.000001", "23:59:59.999999")}
	uuidType = &columnType{sql: "UUID", transforms: []string{"identity", "bucket"}, values: quoted(uuids...)}
)

// uuids have each combination of signs in their two halves, which Java compares as signed numbers.
var uuids = []string{
	"10000000-0000-0000-1000-000000000000", "10000000-0000-0000-f000-000000000000",
	"f0000000-0000-0000-1000-000000000000", "f0000000-0000-0000-f000-000000000000",
}
