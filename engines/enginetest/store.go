// Package enginetest is the conformance suite that every table engine runs. To test a new engine, implement
// Store for it and call Run. A lakehouse engine also implements LakeStore and calls RunMaintenance and
// RunDamage.
package enginetest

import (
	"testing"

	"github.com/onerow/onerow/engines"
)

// Store reads and writes tables without going through the engine under test. The suite uses it to set up
// tables, to act as a concurrent writer, and to check results. Its methods fail the test on any error.
type Store interface {
	// Engine opens the engine under test on this store, and closes it when the test ends.
	Engine(t testing.TB) engines.Engine
	// Connection is the store's entry under "connections" in onerow.yaml, as one line of YAML.
	Connection() string
	Traits() Traits

	// Create makes an empty table, and its namespace if need be.
	Create(t testing.TB, table engines.TableName, layout Layout)
	Drop(t testing.TB, table engines.TableName)
	// Append adds the rows in this order, in one commit.
	Append(t testing.TB, table engines.TableName, rows []Row)
	// DeleteWhere removes the rows in which an Int or Text column has the value.
	DeleteWhere(t testing.TB, table engines.TableName, match Cell)
	// UpdateWhere sets one column in the rows that DeleteWhere would remove.
	UpdateWhere(t testing.TB, table engines.TableName, match, set Cell)
	// Compact moves the rows without changing them.
	Compact(t testing.TB, table engines.TableName)

	// Rows reads the whole table, in no particular order.
	Rows(t testing.TB, table engines.TableName) []Row
	// Tables lists the names in a namespace.
	Tables(t testing.TB, namespace []string) []string
	// Version is a text that changes whenever the table's rows are written to.
	Version(t testing.TB, table engines.TableName) string
}

// Traits are the ways in which engines are allowed to differ.
type Traits struct {
	// Lakehouse engines know in which order rows were written, and can always undo.
	Lakehouse bool
	// Identifiers means that a table can declare identifier fields.
	Identifiers bool
	// PlainNames means that the catalog allows only letters, digits and underscores in a table's name.
	PlainNames bool
	// StateDir is that of the engine's resources, if it keeps any state.
	StateDir string
}

// Layout is a table's definition.
type Layout struct {
	Columns []Column
	// Identifier columns are required; all others take NULL.
	Identifier []string
	// PartitionBy names an Int or Text column whose values go to different partitions.
	PartitionBy string
}

// Column is a column of a test table.
type Column struct {
	Name string
	Type Type
}

// Type is a column type that every store can make.
type Type string

// The column types, each with the text format in which a Store returns its values. As input, a Store also
// accepts any number of decimal places and any time zone.
const (
	Int       Type = "int"       // 64 bits: -12
	Float     Type = "float"     // 64 bits, as strconv.FormatFloat(f, 'g', -1, 64): 1.5, -0, NaN
	Decimal   Type = "decimal"   // without trailing zeros: 1.5, 2; up to four decimals
	Text      Type = "text"      //
	Bool      Type = "bool"      // true
	Date      Type = "date"      // 2026-03-04
	Timestamp Type = "timestamp" // an instant, as time.RFC3339Nano in UTC; up to microseconds
	JSON      Type = "json"      // stored verbatim: PostgreSQL's json, a lakehouse's string
	Struct    Type = "struct"    // of an Int n and a Text s: {"n":1,"s":null}
	IntList   Type = "int-list"  // [1,null,2]
	// NoEquality is a type that cannot be a key, holding text-to-number pairs: {"a":1}.
	// It is a map in a lakehouse, and json in PostgreSQL.
	NoEquality Type = "no-equality"
)

// Null stands for NULL in a Row or Cell.
const Null = "␀"

// Row holds a value for each column of the Layout.
type Row []string

// Cell is a value in a named column.
type Cell struct{ Column, Value string }
