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

// Rows returns a file's row count, including deleted rows. It reads the Parquet footer if the file has no
// statistics.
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

// Bounds returns a field's bounds from a file's statistics, widened so that they are correct whichever engine
// wrote them.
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
	bounds.Min = column.parseBound(column.statistic(file.Stats, "minValues"), -1)
	bounds.Max = column.parseBound(column.statistic(file.Stats, "maxValues"), +1)
	return bounds
}

// StatedBounds is like Bounds, but returns string bounds exactly as written, which is how other engines use them.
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

// writerFileName matches the names of files that Spark and delta-rs wrote, whose statistics were computed from the
// rows.
var writerFileName = regexp.MustCompile(`(^|/)part-[0-9a-f]{5,}-[^/]*$`)

// hasReliableTextBounds is false if the statistics may be derived from a Parquet footer that omits bounds of over
// 4,096 bytes. That happens when delta-rs converts PyArrow's files, and in onerow's first release. The footer
// shows which bounds are missing, so such a file is opened rather than skipped.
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

// parseBound converts a statistic to a safe lower bound (side -1) or upper bound (side +1). It returns nil if the
// statistic is unreliable.
func (c Column) parseBound(stored gjson.Result, side int64) *columns.Value {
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
		// After widening, a float's shortest decimal form parses to a different double. If the file has a NaN, the
		// minimum may be wrong.
		if value := parseValue(text, c.Type); value != nil && !c.Widened && value.Int != columns.NaN {
			return value
		}
	case columns.Decimal:
		if precision, _ := decimalDigits(c.Type.Name); precision <= exactDigits {
			return parseValue(text, c.Type)
		}
	case columns.Date, columns.Timestamp, columns.TimestampTZ:
		return timeBound(text, c.Type, side)
	case columns.Text:
		return textBound(text, side)
	}
	return nil
}

// minReliableYear is the first year for which files and statistics cannot be in different calendars (Julian and
// Gregorian).
const minReliableYear = 1900

func timeBound(text string, as columns.Type, side int64) *columns.Value {
	value := parseValue(text, as)
	switch {
	case value == nil || as.Instant(*value).Year() < minReliableYear:
		return nil
	case as.Kind == columns.TimestampTZ && !strings.HasSuffix(text, "Z"):
		value.Int += side * time.Minute.Microseconds() // Spark drops the seconds of a zone's offset.
	case as.Kind != columns.Date:
		value.Int += side * time.Millisecond.Microseconds()
	}
	return value
}

// textBound assumes that every string statistic is truncated. Writers append a high character of their own choice
// to a truncated maximum, and may corrupt a character that they cut in the middle.
func textBound(text string, side int64) *columns.Value {
	text, _, _ = strings.Cut(text, string(utf8.RuneError))
	text = strings.TrimRight(text, "?\x7f"+string(utf8.MaxRune))
	if side > 0 {
		text += "\xff"
	}
	return &columns.Value{Bytes: []byte(text)}
}
