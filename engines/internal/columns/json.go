package columns

import (
	"bytes"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/jsonkey"
)

// jsonField takes one field out of a text column that holds JSON.
type jsonField struct {
	column    Column
	scanner   *jsonkey.Scanner
	canonical jsonkey.Canonicalizer
}

func newJSONField(column Column) *jsonField {
	return &jsonField{column: column, scanner: jsonkey.NewScanner([]string{strings.Join(column.JSONPath, ".")})}
}

// appendValue appends the field's sortable form. If the column is read AsText, it appends the field's text
// instead.
func (f *jsonField) appendValue(to, document []byte) (_ []byte, present bool, err error) {
	columnName, field := f.column.Path.Leaf().Name, f.column.JSONPath
	if !f.scanner.Scan(document) {
		return nil, false, engines.Invalid.Errorf("The column %q holds text that is not JSON, or is nested over %d deep, so it has no field %q. "+
			"Check the name, or leave those rows out with --where.", columnName, jsonkey.MaxDepth, field[0])
	}
	switch value := f.scanner.Values[0]; {
	case value == nil || value[0] == 'n':
		return to, false, nil
	case f.column.AsText && value[0] == '"':
		return jsonkey.AppendUnescaped(to, value[1:len(value)-1]), true, nil
	case f.column.AsText:
		return append(to, value...), true, nil
	case f.column.Numeric && !jsonkey.IsNumber(value):
		name := columnName + "." + strings.Join(field, ".")
		return nil, false, engines.Invalid.Errorf("%s is not a number in every row. Write text(%s) to order by its bytes.", name, name)
	default:
		return f.canonical.AppendSortable(to, value), true, nil
	}
}

var emptyJSONString = jsonkey.AppendSortableText(nil, "")

// IsEmptyText reports whether a row of the column, which must be text, is empty and not NULL.
func (c *Column) IsEmptyText(values *Vector, row int) bool {
	if c.HoldsJSON() {
		return bytes.Equal(values.Bytes(row), emptyJSONString)
	}
	return len(values.Bytes(row)) == 0 && !values.IsNull(row)
}
