package postgres

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// member follows a path into a JSON value. With escape, it also reads the json documents that
// the server cannot turn into jsonb.
func (e expression) member(path []string, escape bool) expression {
	field := expression{sql: e.sql, valueType: jsonbType, deterministic: true}
	if e.base == pgtype.JSONOID {
		if escape {
			field.sql, field.escaped = escapeJSON(e.sql), true
		}
		field.sql += "::jsonb"
	}
	for _, step := range path {
		// #> takes a number as an index or as a name, but would also take "-1" as an index.
		if strings.Trim(step, "0123456789") == "" {
			field.sql += " #> '{" + step + "}'"
		} else {
			field.sql += " -> " + quoteText(field.escapeLiteral(step))
		}
	}
	field.sql = "nullif(" + field.sql + ", 'null')"
	return field
}

// A json column may contain \u0000 and lone surrogates, which jsonb and text cannot. Each of those,
// and \u0001 itself, is rewritten as \u0001 followed by three control characters that encode its last
// three hex digits. Different strings therefore stay different, whatever the letter case of the
// digits.
const (
	unstorableEscape = `\\u(?=000[01]|d[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\u)d[c-f]).(.)(.)(.)`
	storableEscapes  = `\\u0001\\u001\1\\u001\2\\u001\3`
)

func escapeJSON(document string) string {
	// With the escaped backslashes out of the way, each backslash begins an escape.
	unambiguous := fmt.Sprintf("replace(%s::text, %s, %s)", document, quoteText(`\\`), quoteText(`\u005c`))
	return fmt.Sprintf(`regexp_replace(%s COLLATE "C", %s, %s, 'gi')`, unambiguous, quoteText(unstorableEscape), quoteText(storableEscapes))
}

// escapeLiteral applies the field's escaping to a member name or a filter value, so that the two can
// be compared.
func (e expression) escapeLiteral(text string) string {
	if !e.escaped {
		return text
	}
	return strings.ReplaceAll(text, "\x01", "\x01\x10\x10\x11")
}

// isUnstorableJSON reports whether escapeJSON may get a statement past this error.
func isUnstorableJSON(code string) bool {
	return code == invalidText || code == untranslatableCharacter
}
