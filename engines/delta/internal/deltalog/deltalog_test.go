package deltalog

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
)

func withProperty(name, value string) *State {
	return &State{Metadata: Metadata{Configuration: map[string]string{name: value}}}
}

func schemaOf(t *testing.T, typeJSON string, partitions ...string) *Schema {
	state := State{Metadata: Metadata{SchemaString: `{"type":"struct","fields":[{"name":"a.b","type":` + typeJSON + `}]}`, PartitionColumns: partitions}}
	schema, err := state.Schema()
	require.NoError(t, err)
	return schema
}

func TestEquivalentURIsResolveToThePathInTheStore(t *testing.T) {
	for location, spellings := range map[string]map[string]string{
		"/t %41": {
			"a=b+c%2520/x%20y": "/t %41/a=b+c%20/x y", "./x": "/t %41/x", "100%.parquet": "/t %41/100%.parquet", "at=10:30/x": "/t %41/at=10:30/x",
			"file:/t%20%2541/x": "/t %41/x", "file:///t%20%2541/x": "/t %41/x", "/other/x": "/other/x",
		},
		"s3://lake/t":            {"x": "s3://lake/t/x", "s3a://lake/t/x": "s3://lake/t/x", "/u/x": "s3://lake/u/x", "s3a://other/x": "s3a://other/x"},
		"abfss://c@a.dfs.test/t": {"abfs://c@a.dfs.test/t/%C3%A9": "abfss://c@a.dfs.test/t/é"},
	} {
		for uri, want := range spellings {
			require.Equal(t, want, Log{Location: location}.Resolve(uri))
		}
	}
}

func TestIntervalsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 7 * engines.Day, "interval 1 week": 7 * engines.Day, " INTERVAL 30 Days ": 30 * engines.Day, "0 seconds": 0,
		"2 days 12 hours": 60 * time.Hour, "interval '3' day": 3 * engines.Day, "interval 99999999 weeks": forever,
	} {
		got, err := withProperty("Delta.DeletedFileRetentionDuration", text).FileRetention()
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"7", "interval", "1 month", "-1 days", "NaN days", "1 day 2"} {
		_, err := withProperty("delta.deletedFileRetentionDuration", text).FileRetention()
		require.ErrorContains(t, err, "not an interval", text)
	}
}

func TestTargetSizesHaveBinaryUnits(t *testing.T) {
	for text, want := range map[string]int64{"104857600": 100 << 20, "100mb": 100 << 20, "1G": 1 << 30, "large": 0} {
		require.Equal(t, want, withProperty("delta.targetFileSize", text).TargetSize(), text)
	}
}

func TestPartitionValuesOfEveryType(t *testing.T) {
	for _, example := range [][3]string{
		{"boolean", "TRUE", "true"}, {"byte", "-128", "-128"}, {"long", "9007199254740993", "9007199254740993"},
		{"float", "0.1", "0.1"}, {"double", "-Infinity", "-Inf"}, {"double", "NaN", "NaN"}, {"double", "-0.0", "0"},
		{"decimal(38,2)", "1E+30", "1000000000000000000000000000000.00"}, {"decimal(3,2)", "-1.5", "-1.50"},
		{"date", "1969-12-31", "1969-12-31"}, {"timestamp", "2026-03-04T01:00:00+01:00", "2026-03-04 00:00:00Z"},
		{"timestamp_ntz", "0001-01-01 00:00:00.000001", "0001-01-01 00:00:00.000001"},
		{"string", "null", "null"}, {"binary", "\x01\x02", "0x0102"},
	} {
		schema := schemaOf(t, `"`+example[0]+`"`, "A.B")
		values, err := schema.PartitionValues(StringMap{"a.b": &example[1]})
		require.NoError(t, err)
		require.Equal(t, example[2], schema.Fields[0].Format(*values[schema.Fields[0].ID]))
	}
	_, err := schemaOf(t, `"decimal(3,1)"`, "a.b").PartitionValues(StringMap{"a.b": new("1.25")})
	require.ErrorContains(t, err, `"a.b"`)
	require.NotContains(t, err.Error(), "1.25")
}

func TestStatisticsThatMayBeWrongGiveNoBounds(t *testing.T) {
	for kind, value := range map[string]string{
		"decimal(20,0)": "1.2345678901234567e19", "double": `"NaN"`, "long": "1e300", "date": `"1500-01-01"`,
		"timestamp": `"+10000-01-01T00:00:00Z"`, "binary": `"a"`, "string": "null",
	} {
		schema := schemaOf(t, `"`+kind+`"`)
		stats := `{"numRecords":2,"nullCount":{"a.b":1},"minValues":{"a.b":` + value + `},"maxValues":{"a.b":` + value + `}}`
		require.Equal(t, columns.Bounds{}, schema.Bounds(Add{Stats: stats}, schema.Fields[0].ID), kind)
	}
}

func TestAListOfColumnsMayQuoteItsNames(t *testing.T) {
	require.Equal(t, [][]string{{"a"}, {"b", "c"}, {"d,e.`f"}}, columnList(" a, b.`c`,`d,e.``f`,"))
}

func TestASchemaThatIsNestedTooDeepIsRefused(t *testing.T) {
	deep := strings.Repeat(`{"type":"array","elementType":`, 1000) + `"long"` + strings.Repeat("}", 1000)
	_, err := (&State{Metadata: Metadata{SchemaString: `{"type":"struct","fields":[{"name":"a","type":` + deep + `}]}`}}).Schema()
	require.ErrorContains(t, err, "nested more than 100 deep")
}

func TestARelativeVectorIsWhereTheProtocolSays(t *testing.T) {
	log := Log{Location: "s3://mytable"}
	const writeOrder, file = "ab^-aqEH.-t@S}K{vb[*k^", "s3://mytable/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"
	found, err := log.VectorFile(&DeletionVector{StorageType: relative, PathOrInlineDV: writeOrder})
	require.NoError(t, err)
	require.Equal(t, file, found)
	described, err := log.Descriptor(StoredVector{Path: file})
	require.NoError(t, err)
	require.Equal(t, writeOrder, described.PathOrInlineDV)
}
