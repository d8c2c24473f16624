package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/datatype"
	"github.com/onerow/onerow/internal/nearest"
)

// ColumnRef is a column, a field of a struct, or a field inside JSON.
type ColumnRef struct {
	// Path is a column's exact name, followed by those of struct fields within it.
	Path []string
	// JSONPath continues into the JSON that is stored at Path. A missing field and a JSON null are NULL.
	JSONPath []string
	// Leaf is the column or field at the end of Path. After a JSONPath its kind is JSON.
	Leaf datatype.Column

	// written is the name as the user wrote it. It is the only field that is set before Bind.
	written string
}

// InJSON reports whether the reference is to a field inside JSON.
func (r ColumnRef) InJSON() bool { return len(r.JSONPath) > 0 }

func (r ColumnRef) String() string { return strings.Join(slices.Concat(r.Path, r.JSONPath), ".") }

// Resolve finds what a dotted name refers to. It takes the longest name that exists at each level, so a column called "a.b" wins
// over the field b of a.
func Resolve(text string, columns []datatype.Column) (ColumnRef, error) {
	steps := strings.Split(text, ".")
	if len(steps) > maxNesting {
		return ColumnRef{}, fmt.Errorf("a name has more than %d parts", maxNesting)
	}
	var ref ColumnRef
	for len(steps) > 0 {
		taken := len(steps)
		for taken > 0 && len(matchColumns(strings.Join(steps[:taken], "."), columns)) == 0 {
			taken--
		}
		if taken == 0 {
			taken = len(steps)
		}
		column, err := FindColumn(strings.Join(steps[:taken], "."), columns)
		if err != nil && len(ref.Path) > 0 {
			return ColumnRef{}, fmt.Errorf("in %s: %w", ref, err)
		} else if err != nil {
			return ColumnRef{}, err
		}
		ref.Path, ref.Leaf, steps = append(ref.Path, column.Name), column, steps[taken:]
		if len(steps) > 0 && column.Kind != datatype.Struct {
			return intoJSON(ref, steps)
		}
		columns = column.Fields
	}
	return ref, nil
}

func intoJSON(ref ColumnRef, steps []string) (ColumnRef, error) {
	if ref.Leaf.Kind != datatype.JSON && !ref.Leaf.MayHoldJSON {
		return ColumnRef{}, fmt.Errorf("%s is neither a struct nor JSON, so it has no field %q", ref.Leaf, steps[0])
	}
	if slices.Contains(steps, "") {
		return ColumnRef{}, errors.New("a field's name is empty")
	}
	ref.JSONPath = steps
	ref.Leaf = datatype.Column{Name: ref.String(), Type: "JSON field", Kind: datatype.JSON}
	return ref, nil
}

// FindColumn returns the column of this name. Letter case matters only where it tells two columns apart.
func FindColumn(name string, columns []datatype.Column) (datatype.Column, error) {
	switch matches := matchColumns(name, columns); len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		return datatype.Column{}, fmt.Errorf("there is no column %q. Columns: %s", name, ListColumns(name, columns))
	default:
		return datatype.Column{}, fmt.Errorf("%q could be any of %s. Write it in its exact letter case", name, ListColumns(name, matches))
	}
}

// matchColumns returns the column of exactly this name, or else all that differ from it only
// by letter case or by spaces typed around it.
func matchColumns(name string, columns []datatype.Column) []datatype.Column {
	var matches []datatype.Column
	for _, column := range columns {
		if column.Name == name {
			return []datatype.Column{column}
		}
		if strings.EqualFold(column.Name, strings.TrimSpace(name)) {
			matches = append(matches, column)
		}
	}
	return matches
}

// ListColumns names some of the columns for an error message, those most like the typed name first.
func ListColumns(typed string, columns []datatype.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return nearest.List(typed, names)
}
