package interop

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onerow/onerow/engines"
)

// format is a table format, as one engine's SQL writes and maintains it.
type format struct {
	engine   *sqlEngine
	types    []*columnType
	textType string
	isDelta  bool
	// open connects onerow to the tables.
	open func(*testing.T) engines.Engine
	// names returns what the engine and onerow call a table.
	names func(table string) (sql, onerow string)
	// definition returns what follows the columns in CREATE TABLE.
	definition func(partitioning []string, properties map[string]string) string
	// partitionField formats a transform of a column.
	partitionField func(transform, column string) string
	// notInPartitions are values that the engine changes when it partitions by them.
	notInPartitions []string
	// maintenance compacts the table, expires its snapshots and removes its orphan files.
	maintenance func(sqlName string) []string
}

// with returns the format whose tables have these properties, written as key=value.
func (f format) with(properties ...string) format {
	definition := f.definition
	f.definition = func(partitioning []string, later map[string]string) string {
		all := map[string]string{}
		for _, property := range properties {
			key, value, _ := strings.Cut(property, "=")
			all[key] = value
		}
		maps.Copy(all, later)
		return definition(partitioning, all)
	}
	return f
}

func (f format) withTypes(types ...*columnType) format {
	f.types = slices.Concat(f.types, types)
	return f
}

func icebergNames(table string) (sql, onerow string) {
	return catalogName + "." + namespace + "." + table, catalogName + "/" + namespace + "/" + table
}

func sparkDefinition(provider string) func([]string, map[string]string) string {
	return func(partitioning []string, properties map[string]string) string {
		definition := "USING " + provider
		if len(partitioning) > 0 {
			definition += " PARTITIONED BY (" + strings.Join(partitioning, ", ") + ")"
		}
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(properties)) {
			pairs = append(pairs, fmt.Sprintf("'%s' = '%s'", key, properties[key]))
		}
		if len(pairs) > 0 {
			definition += " TBLPROPERTIES (" + strings.Join(pairs, ", ") + ")"
		}
		return definition
	}
}

// partitionField formats a transform, with sized as the form of those that take a number.
func partitionField(sized string) func(transform, column string) string {
	return func(transform, column string) string {
		switch transform {
		case "identity":
			return column
		case "bucket", "truncate":
			return fmt.Sprintf(sized, transform, column)
		}
		return transform + "(" + column + ")"
	}
}

var sparkIceberg = format{
	engine: spark, types: sparkTypes, textType: "STRING", open: openSQLCatalog, names: icebergNames,
	// A width that is a power of two does not overflow at the smallest integer.
	definition: sparkDefinition("iceberg"), partitionField: partitionField("%s(2, %s)"),
	maintenance: func(name string) []string {
		call := "CALL " + catalogName + ".system.%s(table => '" + name + "', %s)"
		return []string{
			fmt.Sprintf(call, "rewrite_data_files", "options => map('rewrite-all', 'true')"),
			fmt.Sprintf(call, "expire_snapshots", "older_than => TIMESTAMP '2999-01-01'"),
			fmt.Sprintf(call, "remove_orphan_files", "older_than => TIMESTAMP '2999-01-01'"),
		}
	},
}

var (
	mergeOnRead    = sparkIceberg.with("write.delete.mode=merge-on-read", "write.update.mode=merge-on-read", "write.merge.mode=merge-on-read")
	sparkIcebergV2 = mergeOnRead.with("format-version=2")
	sparkIcebergV3 = mergeOnRead.with("format-version=3").withTypes(variantType)
	// copyOnWrite has onerow rewrite files too, which it does only if the table says so.
	copyOnWrite = sparkIceberg.with("write.delete.mode=copy-on-write")
)

var sparkDelta = format{
	engine: spark, types: slices.Concat(sparkTypes, []*columnType{byteType, shortType, variantType}), open: openDelta,
	textType: "STRING", isDelta: true,
	names: func(table string) (sql, onerow string) {
		return "delta.`" + filepath.Join(deltaRoot(), table) + "`", "delta/" + table
	},
	definition: sparkDefinition("delta"), partitionField: partitionField(""),
	notInPartitions: []string{"''", "X''", "X'7F80'", "X'80'", "X'" + strings.Repeat("FF", 17) + "'", "'-0.0'"},
	maintenance:     func(name string) []string { return []string{"OPTIMIZE " + name, "VACUUM " + name + " RETAIN 0 HOURS"} },
}

var deltaWithVectors = sparkDelta.with("delta.enableDeletionVectors=true")

var trinoIceberg = format{
	engine: trino, types: trinoTypes, textType: "VARCHAR", open: openRESTCatalog, names: icebergNames, partitionField: partitionField("%s(%s, 2)"),
	notInPartitions: []string{"'-0.0'", "'NaN'", "'Infinity'", "'-Infinity'"},
	definition: func(partitioning []string, _ map[string]string) string {
		return "WITH (partitioning = ARRAY[" + strings.Join(quoted(partitioning...), ", ") + "])"
	},
	maintenance: func(name string) []string {
		execute := "ALTER TABLE " + name + " EXECUTE "
		return []string{
			execute + "optimize",
			execute + "expire_snapshots(retention_threshold => '0s')",
			execute + "remove_orphan_files(retention_threshold => '0s')",
		}
	},
}

// canPartitionBy leaves out the values that the engine itself cannot keep in a partition.
func (f format) canPartitionBy(value string) bool {
	const longestFolderName = 60
	return len(value) <= longestFolderName && !slices.Contains(f.notInPartitions, value)
}
