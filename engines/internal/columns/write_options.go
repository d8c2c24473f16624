package columns

// Label is a text column with the same value in every row.
type Label struct{ Name, Value string }

// Inherited is an integer column that reads as First + Step × position where a file has no value.
type Inherited struct {
	// ID is negative for a column that is known only by its name.
	ID          int
	Name        string
	First, Step int64
}

// SortField is one field of the order that a table declares for its rows.
type SortField struct {
	Path                  Path
	Descending, NullsLast bool
	// Name is the table format's name for the transform.
	Name string
	// Transform, if set, returns the value to sort by, whose kind is TransformedKind.
	Transform       func(Value) Value
	TransformedKind Kind
}

// AppendKey appends a row's sort key for this field. Keys are compared as bytes.
func (f SortField) AppendKey(to []byte, vector *Vector, row int) []byte {
	if vector.IsNull(row) {
		return append(to, 2*byte(BoolAsInt(f.NullsLast)))
	}
	value, kind := vector.Value(row), f.Path.Leaf().Kind
	if f.Transform != nil {
		value, kind = f.Transform(value), f.TransformedKind
	}
	return appendSortable(append(to, 1), kind, value, f.Descending)
}
