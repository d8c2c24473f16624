package engines

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/internal/nearest"
)

// maxNesting bounds the functions around a column, and the steps into it.
const maxNesting = 32

// Func is a function that may stand around a column.
type Func string

const (
	// Lower maps letters to lower case.
	Lower Func = "lower"
	// Upper maps letters to upper case.
	Upper Func = "upper"
	// Trim takes spaces, tabs and line ends off both ends.
	Trim Func = "trim"
	// AsText orders a column by its bytes.
	AsText Func = "text"
)

// TrimmedCharacters are those that Trim takes off.
const TrimmedCharacters = " \t\r\n"

// Term is a value that a rule takes from each row.
type Term struct {
	// Path is a column's exact name, followed by those of struct fields within it.
	Path []string
	// JSONPath goes on into the JSON held at Path. A missing field and a JSON null are NULL.
	// As an order the field must be a number, unless Funcs holds AsText.
	JSONPath []string
	// Leaf is the column or field at the end of Path, or one of KindJSON after a JSONPath.
	Leaf Column
	// Funcs are applied in this order, innermost first.
	Funcs []Func
}

// InJSON reports whether the term is a field inside JSON.
func (t Term) InJSON() bool { return len(t.JSONPath) > 0 }

func (t Term) String() string {
	text := strings.Join(slices.Concat(t.Path, t.JSONPath), ".")
	for _, function := range t.Funcs {
		text = string(function) + "(" + text + ")"
	}
	return text
}

func termNames(terms []Term) []string {
	var names []string
	for _, term := range terms {
		names = append(names, term.String())
	}
	return names
}

// bindTerm tries the text as a name before it looks for a function, so a column called
// "lower(x)" stays within reach.
func bindTerm(text string, columns []Column, allowed ...Func) (Term, error) {
	var funcs []Func
	for range maxNesting {
		function, argument, isCall := cutCall(text, allowed)
		if !isCall || len(matchColumns(text, columns)) > 0 {
			term, err := bindPath(text, columns)
			slices.Reverse(funcs)
			term.Funcs = funcs
			return term, err
		}
		funcs, text = append(funcs, function), argument
	}
	return Term{}, fmt.Errorf("functions are nested more than %d deep", maxNesting)
}

func cutCall(text string, allowed []Func) (function Func, argument string, isCall bool) {
	name, rest, opened := strings.Cut(strings.TrimSpace(text), "(")
	argument, closed := strings.CutSuffix(rest, ")")
	function = Func(strings.ToLower(strings.TrimSpace(name)))
	return function, strings.TrimSpace(argument), opened && closed && slices.Contains(allowed, function)
}

// bindPath takes the longest name that exists at each level, so a column called "a.b" wins
// over the field b of a.
func bindPath(text string, columns []Column) (Term, error) {
	steps := strings.Split(text, ".")
	if len(steps) > maxNesting {
		return Term{}, fmt.Errorf("a name has more than %d parts", maxNesting)
	}
	var term Term
	for len(steps) > 0 {
		taken := len(steps)
		for taken > 0 && len(matchColumns(strings.Join(steps[:taken], "."), columns)) == 0 {
			taken--
		}
		if taken == 0 {
			taken = len(steps)
		}
		column, err := findColumn(strings.Join(steps[:taken], "."), columns)
		if err != nil && len(term.Path) > 0 {
			return Term{}, fmt.Errorf("in %s: %w", term, err)
		} else if err != nil {
			return Term{}, err
		}
		term.Path, term.Leaf, steps = append(term.Path, column.Name), column, steps[taken:]
		if len(steps) > 0 && column.Kind != KindStruct {
			return intoJSON(term, steps)
		}
		columns = column.Fields
	}
	return term, nil
}

func intoJSON(term Term, steps []string) (Term, error) {
	if term.Leaf.Kind != KindJSON && !term.Leaf.MayHoldJSON {
		return Term{}, fmt.Errorf("%s is neither a struct nor JSON, so it has no field %q", term.Leaf, steps[0])
	}
	if slices.Contains(steps, "") {
		return Term{}, errors.New("a field's name is empty")
	}
	term.JSONPath = steps
	term.Leaf = Column{Name: term.String(), Type: "JSON field", Kind: KindJSON}
	return term, nil
}

func findColumn(name string, columns []Column) (Column, error) {
	switch matches := matchColumns(name, columns); len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		return Column{}, fmt.Errorf("there is no column %q. Columns: %s", name, listColumns(name, columns))
	default:
		return Column{}, fmt.Errorf("%q could be any of %s. Write it in its exact letter case", name, listColumns(name, matches))
	}
}

// matchColumns returns the column of exactly this name, or else all that differ from it only
// by letter case or by spaces typed around it.
func matchColumns(name string, columns []Column) []Column {
	var matches []Column
	for _, column := range columns {
		if column.Name == name {
			return []Column{column}
		}
		if strings.EqualFold(column.Name, strings.TrimSpace(name)) {
			matches = append(matches, column)
		}
	}
	return matches
}

func listColumns(typed string, columns []Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return nearest.List(typed, names)
}
