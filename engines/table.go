package engines

import (
	"net/url"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/nearest"
)

// TableName is connection/namespace/table. In its text form a "/" inside a name is written %2F.
type TableName struct {
	Connection string   `json:"connection"`
	Namespace  []string `json:"namespace"`
	Name       string   `json:"name"`
}

// Only these two escapes are read, so that a name such as "100%" can be typed as it is.
var (
	escapeSegment   = strings.NewReplacer("/", url.PathEscape("/"), "*", "%2A", "%2A", "%252A", "%2F", "%252F", "%25", "%2525")
	unescapeSegment = strings.NewReplacer("%2A", "*", "%2F", "/", "%25", "%")
)

// ParseTableName parses a name such as dwh/sales/orders. It accepts a name without a namespace; the engine
// decides whether that is valid.
func ParseTableName(text string) (TableName, error) {
	if text == "**" { // The pattern for every table.
		text = "**/*"
	}
	segments := strings.Split(text, "/")
	if len(segments) < 2 || slices.Contains(segments, "") {
		return TableName{}, Invalid.Errorf(
			"%q is not a table name. Write connection/namespace/table, such as dwh/sales/orders.", text)
	}
	for i, segment := range segments {
		segments[i] = unescapeSegment.Replace(segment)
	}
	last := len(segments) - 1
	return TableName{Connection: segments[0], Namespace: segments[1:last:last], Name: segments[last]}, nil
}

func (t TableName) String() string { return escapeSegment.Replace(t.Connection) + "/" + t.Path() }

// Path is the name without its connection.
func (t TableName) Path() string {
	segments := slices.Concat(t.Namespace, []string{t.Name})
	for i, segment := range segments {
		segments[i] = escapeSegment.Replace(segment)
	}
	return strings.Join(segments, "/")
}

// Sibling names another table in the same namespace.
func (t TableName) Sibling(name string) TableName {
	t.Name = name
	return t
}

// NotFound returns the error for a table that does not exist. It suggests the closest existing names.
func (t TableName) NotFound(existing []TableName) error {
	names := make([]string, len(existing))
	for i, table := range existing {
		names[i] = table.String()
	}
	return Invalid.Errorf("%s: no such table. Tables in %s: %s.", t, t.Connection, nearest.List(t.String(), names))
}

// Page implements the paging of Engine.ListTables, given all of a connection's tables.
func Page(tables []TableName, after string, limit int) []TableName {
	tables = slices.DeleteFunc(tables, func(t TableName) bool { return t.Path() <= after })
	slices.SortFunc(tables, func(a, b TableName) int { return strings.Compare(a.Path(), b.Path()) })
	return tables[:min(limit, len(tables))]
}

// Description is a table's definition.
type Description struct {
	Table string `json:"table"`
	// Engine is the name by which a config selects the engine. It is for display: see Capabilities.
	Engine       string       `json:"engine"`
	Capabilities Capabilities `json:"capabilities"`
	// ID identifies the physical table, even after a rename: a UUID, or a cluster and an OID.
	ID      string            `json:"id"`
	Columns []datatype.Column `json:"columns"`
	// Identifier holds the fields that the table declares as its key, nested ones as a.b.
	Identifier []string `json:"identifier,omitempty"`
	// PrimaryKey is enforced by the database, so it is never the key of duplicates.
	PrimaryKey []string `json:"primary_key,omitempty"`
	// Partitioning has an entry for each partition field, such as day(loaded_at).
	Partitioning []string `json:"partitioning,omitempty"`
	// Estimate is set where the table has no Health, once the database has statistics for it.
	Estimate *Estimate `json:"estimate,omitempty"`
}

// Estimate is a table's size according to its database's statistics.
type Estimate struct {
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// Is returns a Refused error unless the table has the given ID, which is the one that the run began with.
func (d Description) Is(id string) error {
	if d.ID == id {
		return nil
	}
	return Refused.Errorf("%s is not the table that this run began with (it was %s, and is now %s): "+
		"it was replaced, or the connection leads elsewhere. Use the config that the run had, or start a new run.",
		d.Table, id, d.ID)
}
