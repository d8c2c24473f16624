package expr

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/onerow/onerow/engines/datatype"
)

var (
	callPattern = regexp.MustCompile(`(?s)^(\w+)\s*\((.*)\)$`)
	textPattern = regexp.MustCompile(`^'(?:[^']|'')*'`)
	// openingPattern matches the start of a call, at the end of some text.
	openingPattern = regexp.MustCompile(`(?i)\b(?:` + functionNames("|") + `|in|now)\s*\($`)
)

func functionNames(separator string) string {
	names := make([]string, len(Functions))
	for i, function := range Functions {
		names[i] = string(function)
	}
	return strings.Join(names, separator)
}

// ParseTerm parses a key or an order term.
//
// Unlike a filter, a term takes a column's name without quotes, whatever characters it has. That is
// why it needs the table's columns: a column called "lower(x)" wins over the function.
func ParseTerm(text string, columns []datatype.Column) (Expr, error) {
	return parseTerm(text, columns, 1)
}

func parseTerm(text string, columns []datatype.Column, depth int) (Expr, error) {
	if depth > maxNesting {
		return Expr{}, fmt.Errorf("functions are nested more than %d deep", maxNesting)
	}
	call := callPattern.FindStringSubmatch(strings.TrimSpace(text))
	if call == nil || len(matchColumns(text, columns)) > 0 {
		return columnNamed(text), nil
	}
	parsed, arguments := Expr{Op: Op(strings.ToLower(call[1]))}, []string{call[2]}
	if !parsed.IsCall() {
		return Expr{}, fmt.Errorf("there is no function %s(). Functions: %s", call[1], functionNames(", "))
	}
	if usage[parsed.Op] != "" {
		arguments = SplitList(call[2])
	}
	for _, argument := range arguments {
		next, err := parseArgument(strings.TrimSpace(argument), columns, depth)
		if err != nil {
			return Expr{}, err
		}
		parsed.Args = append(parsed.Args, next)
	}
	return parsed, nil
}

func parseArgument(text string, columns []datatype.Column, depth int) (Expr, error) {
	whole, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text == "" || len(matchColumns(text, columns)) > 0:
	case err == nil:
		return Expr{Op: Constant, Value: &Literal{Kind: datatype.Decimal, Text: strconv.FormatInt(whole, 10), Number: big.NewRat(whole, 1)}}, nil
	case textPattern.FindString(text) == text:
		return Expr{Op: Constant, Value: &Literal{Kind: datatype.Text, Text: unquote(text)}}, nil
	}
	return parseTerm(text, columns, depth+1)
}

// SplitList splits a list of terms at its commas, except those inside a call or a 'text'. Any other parenthesis or
// quote is taken for a part of a column's name.
func SplitList(list string) (terms []string) {
	const longestOpening = 16
	start, depth := 0, 0
	for at := 0; at < len(list); at++ {
		switch letter := list[at]; {
		case letter == '\'' && (at == 0 || strings.ContainsRune(" (,=<>", rune(list[at-1]))):
			at += max(len(textPattern.FindString(list[at:]))-1, 0)
		case letter == '(' && (depth > 0 || openingPattern.MatchString(list[max(start, at-longestOpening):at+1])):
			depth++
		case letter == ')' && depth > 0:
			depth--
		case letter == ',' && depth == 0:
			terms, start = append(terms, list[start:at]), at+1
		}
	}
	return append(terms, list[start:])
}

func columnNamed(name string) Expr { return Expr{Op: Column, Ref: &ColumnRef{written: name}} }
