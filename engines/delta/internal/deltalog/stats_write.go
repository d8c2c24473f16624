package deltalog

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines/internal/columns"
)

// chooseMeasured follows the table's settings, by which people also keep a column's values out of the log.
func (s *Schema) chooseMeasured(state *State) {
	s.measured = map[int]bool{}
	named, count := state.Property("delta.dataSkippingStatsColumns"), state.number("delta.dataSkippingNumIndexedCols", 32)
	listed, clustered := columnList(named), state.clusteringColumns()
	for i, leaf := range s.leaves {
		byCount := named == "" && (count < 0 || int64(i) < count)
		s.measured[leaf.ID] = byCount || isUnder(leaf.Logical, listed) || isUnder(leaf.Physical, clustered)
	}
}

var columnListPart = regexp.MustCompile("`(?:[^`]|``)*`|[^`.,\\s]+|,")

// columnList reads names such as a, b.c, `d,e`.
func columnList(text string) (paths [][]string) {
	var path []string
	for _, part := range columnListPart.FindAllString(text+",", -1) {
		if part != "," {
			path = append(path, strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(part, "`"), "`"), "``", "`"))
		} else if path != nil {
			paths, path = append(paths, path), nil
		}
	}
	return paths
}

func (s *State) clusteringColumns() (paths [][]string) {
	for _, name := range []string{"delta.clustering", "delta.liquid"} {
		if s.domains[name] == nil {
			continue
		}
		for _, column := range gjson.Get(s.domains[name].Configuration, "clusteringColumns").Array() {
			if column.IsObject() {
				column = column.Get("physicalName")
			}
			var path []string
			for _, part := range column.Array() {
				path = append(path, part.String())
			}
			paths = append(paths, path)
		}
	}
	return paths
}

func isUnder(path []string, tops [][]string) bool {
	return slices.ContainsFunc(tops, func(top []string) bool {
		return len(top) <= len(path) && slices.EqualFunc(top, path[:len(top)], strings.EqualFold)
	})
}

// object is a JSON object that is being put together, or, with a value, a leaf of one.
type object struct {
	value  json.RawMessage
	fields map[string]*object
}

func (o *object) set(path []string, value json.RawMessage) {
	if value == nil {
		return
	}
	for _, name := range path {
		if o.fields == nil {
			o.fields = map[string]*object{}
		}
		if o.fields[name] == nil {
			o.fields[name] = new(object)
		}
		o = o.fields[name]
	}
	o.value = value
}

func (o *object) MarshalJSON() ([]byte, error) {
	if o.value != nil {
		return o.value, nil
	}
	return json.Marshal(o.fields)
}

// asJSON is for values that always encode.
func asJSON[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

// Stats returns the statistics for a new file.
func (s *Schema) Stats(file *columns.Summary) string {
	stats := new(object)
	stats.set([]string{"numRecords"}, asJSON(file.Rows))
	for _, summary := range file.Columns {
		column := s.byID[summary.ID]
		if !s.measured[summary.ID] {
			continue
		}
		under := func(group string) []string { return append([]string{group}, column.Physical...) }
		stats.set(under("nullCount"), asJSON(summary.Nulls))
		if !summary.Bounded || summary.Type != column.Type {
			continue
		}
		stats.set(under("minValues"), spellLimit(summary.Min, column.Type, -1))
		// To Spark NaN is the greatest value of all, and JSON has no such number.
		if summary.NaNs == 0 {
			stats.set(under("maxValues"), spellLimit(summary.Max, column.Type, +1))
		}
	}
	return string(asJSON(stats))
}

// spellLimit returns a statistic at or beyond the value, on the side of the sign, or nil.
func spellLimit(value columns.Value, as columns.Type, side int64) json.RawMessage {
	switch as.Kind {
	case columns.Int, columns.Decimal:
		return json.RawMessage(as.Format(value))
	case columns.Float32, columns.Float64:
		return spellFloatLimit(value, as, side)
	case columns.Date, columns.Timestamp, columns.TimestampTZ:
		return spellTime(as.Instant(value), as.Kind, side)
	case columns.Text:
		return spellText(string(value.Bytes), side)
	}
	return nil
}

// spellFloatLimit always writes a point or an exponent, since Trino casts what it parses to a Double.
func spellFloatLimit(value columns.Value, as columns.Type, side int64) json.RawMessage {
	switch text := as.Format(value); {
	case math.IsInf(value.Float(), 0):
		return nil
	case value.Int == 0 && side < 0:
		return json.RawMessage("-0.0") // Some readers put it below 0.0.
	case strings.ContainsAny(text, ".e"):
		return json.RawMessage(text)
	default:
		return json.RawMessage(text + ".0")
	}
}

var timeLayouts = map[columns.Kind]string{
	columns.Date: time.DateOnly, columns.Timestamp: "2006-01-02T15:04:05.000", columns.TimestampTZ: "2006-01-02T15:04:05.000Z",
}

// spellTime rounds a greatest value up, since not every reader allows for its lost microseconds.
func spellTime(instant time.Time, kind columns.Kind, side int64) json.RawMessage {
	const lastYear = 9999
	if side > 0 {
		instant = instant.Add(time.Millisecond - 1)
	}
	if instant.Year() < firstPlainYear || instant.Year() > lastYear {
		return nil
	}
	return asJSON(instant.Format(timeLayouts[kind]))
}

func spellText(text string, side int64) json.RawMessage {
	const longest = 32
	if !utf8.ValidString(text) {
		return nil
	}
	switch letters := []rune(text); {
	case len(letters) <= longest:
		return asJSON(text)
	case side < 0:
		return asJSON(string(letters[:longest]))
	case letters[longest] < utf8.MaxRune:
		return asJSON(string(append(letters[:longest], utf8.MaxRune)))
	}
	return nil
}

// CopiedStats returns the statistics for a byte-for-byte copy of a file, less the bounds that may not hold.
func (s *Schema) CopiedStats(source Add) string {
	if source.Stats == "" || hasReliableTextBounds(source) {
		return source.Stats
	}
	stats := parseStats(source.Stats)
	for _, group := range []string{"minValues", "maxValues"} {
		delete(stats.fields, group)
		for _, column := range s.leaves {
			if bound := column.statistic(source.Stats, group); column.Kind != columns.Text && json.Valid([]byte(bound.Raw)) {
				stats.set(append([]string{group}, column.Physical...), json.RawMessage(bound.Raw))
			}
		}
	}
	return string(asJSON(stats))
}

func parseStats(stored string) *object {
	stats := &object{fields: map[string]*object{}}
	for name, value := range gjson.Parse(stored).Map() {
		// Some writers leave a bare NaN, which is not JSON.
		if json.Valid([]byte(value.Raw)) {
			stats.set([]string{name}, json.RawMessage(value.Raw))
		}
	}
	return stats
}

// WithVector returns the action that adds the same file with other dead rows. The statistics then
// count all of its rows, and no longer promise that a row has the least or greatest value.
func (a Add) WithVector(vector *Vector, rows int64) *Add {
	stats := parseStats(a.Stats)
	stats.set([]string{"numRecords"}, strconv.AppendInt(nil, rows, 10))
	stats.set([]string{"tightBounds"}, asJSON(false))
	a.Stats, a.Vector, a.DataChange = string(asJSON(stats)), vector, true
	return &a
}
