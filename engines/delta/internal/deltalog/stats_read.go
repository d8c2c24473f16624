package deltalog

import (
	"context"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
)

// Rows counts a file's rows, dead ones too. Without statistics that takes a read of its footer.
func (l Log) Rows(ctx context.Context, file *File) (int64, error) {
	if known := file.rows.Load(); known > 0 {
		return known - 1, nil
	}
	rows, recorded := file.recordedRows()
	if !recorded {
		opened, err := pqfile.Open(ctx, l.Store, file.Location)
		if err != nil {
			return 0, err
		}
		defer opened.Close()
		rows = opened.Rows()
	}
	file.rows.Store(rows + 1)
	return rows, nil
}

func (a Add) recordedRows() (rows int64, recorded bool) {
	count := gjson.Get(a.Stats, "numRecords")
	return count.Int(), count.Type == gjson.Number && count.Int() >= 0
}

// Bounds is what a file's statistics say of a field, made wide enough to be true whoever wrote them.
func (s *Schema) Bounds(file Add, id int) columns.Bounds {
	column, exists := s.byID[id]
	if !exists || column.Kind > columns.UUID {
		return columns.Bounds{}
	}
	var bounds columns.Bounds
	if nulls := column.statistic(file.Stats, "nullCount"); nulls.Type == gjson.Number {
		rows, recorded := file.recordedRows()
		bounds.NoNulls, bounds.AllNull = nulls.Int() == 0, recorded && nulls.Int() == rows
	}
	if column.Kind == columns.Text && !hasReliableTextBounds(file) {
		return bounds
	}
	bounds.Min = column.limit(column.statistic(file.Stats, "minValues"), -1)
	bounds.Max = column.limit(column.statistic(file.Stats, "maxValues"), +1)
	return bounds
}

// StatedBounds is Bounds with those of text as they are written, which is how other engines take them.
func (s *Schema) StatedBounds(file Add, id int) columns.Bounds {
	bounds := s.Bounds(file, id)
	if column := s.byID[id]; column.Kind == columns.Text {
		bounds.Min, bounds.Max = statedText(column.statistic(file.Stats, "minValues")), statedText(column.statistic(file.Stats, "maxValues"))
	}
	return bounds
}

func statedText(stored gjson.Result) *columns.Value {
	if stored.Type != gjson.String {
		return nil
	}
	return &columns.Value{Bytes: []byte(stored.Str)}
}

// writerFileName matches the names that Spark and delta-rs give to files whose rows they have measured.
var writerFileName = regexp.MustCompile(`(^|/)part-[0-9a-f]{5,}-[^/]*$`)

// hasReliableTextBounds is false where the statistics may have been made from a footer that lacks the
// bounds of over 4,096 bytes, as when delta-rs converts PyArrow's files, or in onerow's first release.
// The footer itself shows what it lacks, so such a file is opened.
func hasReliableTextBounds(file Add) bool { return writerFileName.MatchString(file.Path) }

func (c Column) statistic(stats, group string) gjson.Result {
	found := gjson.Get(stats, group)
	for _, name := range c.Physical {
		found = found.Get(gjson.Escape(name))
	}
	return found
}

// literal returns a number as it was written, since a float64 may not hold it.
func literal(stored gjson.Result) (text string, present bool) {
	if stored.Type == gjson.Number {
		return stored.Raw, true
	}
	return stored.Str, stored.Type == gjson.String
}

// limit returns a value at or beyond a statistic, on the side of the sign, or nil.
func (c Column) limit(stored gjson.Result, side int64) *columns.Value {
	// delta-rs passes decimals through a float64, which holds this many digits.
	const exactDigits = 15
	text, present := literal(stored)
	if !present {
		return nil
	}
	switch c.Kind {
	case columns.Int:
		return parseValue(text, c.Type)
	case columns.Float32, columns.Float64:
		// The shortest spelling of a float is another number as a double. With a NaN, the least may be wrong.
		if value := parseValue(text, c.Type); value != nil && !c.Widened && value.Int != columns.NaN {
			return value
		}
	case columns.Decimal:
		if precision, _ := decimalDigits(c.Type.Name); precision <= exactDigits {
			return parseValue(text, c.Type)
		}
	case columns.Date, columns.Timestamp, columns.TimestampTZ:
		return timeLimit(text, c.Type, side)
	case columns.Text:
		return textLimit(text, side)
	}
	return nil
}

// firstPlainYear ends the age in which files and statistics may be in different calendars.
const firstPlainYear = 1900

func timeLimit(text string, as columns.Type, side int64) *columns.Value {
	value := parseValue(text, as)
	switch {
	case value == nil || as.Instant(*value).Year() < firstPlainYear:
		return nil
	case as.Kind == columns.TimestampTZ && !strings.HasSuffix(text, "Z"):
		value.Int += side * time.Minute.Microseconds() // Spark drops the seconds of a zone's offset.
	case as.Kind != columns.Date:
		value.Int += side * time.Millisecond.Microseconds()
	}
	return value
}

// textLimit takes every text as cut short. Writers end a greatest value that they cut with a high
// character of their own choice, and may spoil a character that they cut through.
func textLimit(text string, side int64) *columns.Value {
	text, _, _ = strings.Cut(text, string(utf8.RuneError))
	text = strings.TrimRight(text, "?\x7f"+string(utf8.MaxRune))
	if side > 0 {
		text += "\xff"
	}
	return &columns.Value{Bytes: []byte(text)}
}
