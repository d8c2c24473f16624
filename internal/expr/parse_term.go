package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines/datatype"
)

// ParseTerm parses a key or an order term that may use the given functions.
//
// Unlike a filter, a term takes a column's name without quotes, whatever characters it has. That is
// why it needs the table's columns: a column called "lower(x)" wins over the function.
func ParseTerm(text string, columns []datatype.Column, functions ...Op) (Expr, error) {
	return parseTerm(text, columns, functions, 1)
}

func parseTerm(text string, columns []datatype.Column, functions []Op, depth int) (Expr, error) {
	if depth > maxNesting {
		return Expr{}, fmt.Errorf("functions are nested more than %d deep", maxNesting)
	}
	name, rest, opened := strings.Cut(strings.TrimSpace(text), "(")
	inside, closed := strings.CutSuffix(rest, ")")
	function := Op(strings.ToLower(strings.TrimSpace(name)))
	if !opened || !closed || !slices.Contains(functions, function) || len(matchColumns(text, columns)) > 0 {
		return columnNamed(text), nil
	}
	argument, err := parseTerm(strings.TrimSpace(inside), columns, functions, depth+1)
	return Expr{Op: function, Args: []Expr{argument}}, err
}

func columnNamed(name string) Expr { return Expr{Op: Column, Ref: &ColumnRef{written: name}} }
