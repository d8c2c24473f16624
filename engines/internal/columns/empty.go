package columns

import (
	"bytes"

	"github.com/tidwall/gjson"
)

var emptyJSONString = appendJSON(nil, gjson.Parse(`""`), 0)

// IsEmptyText reports whether a row of the column, which must be text, is empty and not NULL.
func (c *Column) IsEmptyText(values *Vector, row int) bool {
	if len(c.JSONPath) > 0 && len(c.Funcs) == 0 {
		return bytes.Equal(values.Bytes(row), emptyJSONString)
	}
	return len(values.Bytes(row)) == 0 && !values.IsNull(row)
}
