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

// selectStatsColumns follows the table's data skipping properties. Users also set those to keep a column's values
// out of the log.
func (s *Schema) selectStatsColumns(state *State) {
	s.hasStats = map[int]bool{}
	named, count := state.Property("delta.dataSkippingStatsColumns"), state.number("delta.dataSkippingNumIndexedCols", 32)
	listed, clustered := columnList(named), state.clusteringColumns()
	for i, leaf := range s.leaves {
		byCount := named == "" && (count < 0 || int64(i) < count)
		s.hasStats[leaf.ID] = byCount || isUnder(leaf.Logical, listed) || isUnder(leaf.Physical, clustered)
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

// ClusterBy returns the ids of the table's clustering columns.
func (s *Schema) ClusterBy(state *State) (ids []int) {
	for _, path := range state.clusteringColumns() {
		if at := slices.IndexFunc(s.leaves, func(leaf Column) bool { return slices.EqualFunc(leaf.Physical, path, strings.EqualFold) }); at >= 0 {
			ids = append(ids, s.leaves[at].ID)
		}
	}
	return ids
}

func isUnder(path []string, tops [][]string) bool {
	return slices.ContainsFunc(tops, func(top []string) bool {
		return len(top) <= len(path) && slices.EqualFunc(top, path[:len(top)], strings.EqualFold)
	})
}

// jsonNode is a JSON object under construction, or a leaf if value is set.
type jsonNode struct {
	value  json.RawMessage
	fields map[string]*jsonNode
}

func (o *jsonNode) set(path []string, value json.RawMessage) {
	if value == nil {
		return
	}
	for _, name := range path {
		if o.fields == nil {
			o.fields = map[string]*jsonNode{}
		}
		if o.fields[name] == nil {
			o.fields[name] = new(jsonNode)
		}
		o = o.fields[name]
	}
	o.value = value
}

func (o *jsonNode) MarshalJSON() ([]byte, error) {
	if o.value != nil {
		return o.value, nil
	}
	return json.Marshal(o.fields)
}

// asJSON encodes a value whose encoding cannot fail.
func asJSON[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

// Stats returns the statistics for a new file.
func (s *Schema) Stats(file *columns.Summary) string {
	stats := new(jsonNode)
	stats.set([]string{"numRecords"}, asJSON(file.Rows))
	for _, summary := range file.Columns {
		column := s.byID[summary.ID]
		if !s.hasStats[summary.ID] {
			continue
		}
		under := func(group string) []string { return append([]string{group}, column.Physical...) }
		stats.set(under("nullCount"), asJSON(summary.Nulls))
		if !summary.HasBounds || summary.Type != column.Type {
			continue
		}
		stats.set(under("minValues"), formatBound(summary.Min, column.Type, -1))
		// Omit the maximum if there are NaNs: Spark sorts NaN above every other value, and JSON cannot represent
		// it.
		if summary.NaNs == 0 {
			stats.set(under("maxValues"), formatBound(summary.Max, column.Type, +1))
		}
	}
	return string(asJSON(stats))
}

// formatBound formats a safe lower bound (side -1) or upper bound (side +1) for the value, or returns nil.
func formatBound(value columns.Value, as columns.Type, side int64) json.RawMessage {
	switch as.Kind {
	case columns.Int, columns.Decimal:
		return json.RawMessage(as.Format(value))
	case columns.Float32, columns.Float64:
		return formatFloatBound(value, as, side)
	case columns.Date, columns.Timestamp, columns.TimestampTZ:
		return formatTimeBound(as.Instant(value), as.Kind, side)
	case columns.Text:
		return formatTextBound(string(value.Bytes), side)
	}
	return nil
}

// formatFloatBound always writes a decimal point or an exponent, because Trino casts what it parses to a Double.
func formatFloatBound(value columns.Value, as columns.Type, side int64) json.RawMessage {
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

// formatTimeBound rounds a maximum up to the millisecond, because not every reader allows for truncated
// microseconds.
func formatTimeBound(instant time.Time, kind columns.Kind, side int64) json.RawMessage {
	const lastYear = 9999
	if side > 0 {
		instant = instant.Add(time.Millisecond - 1)
	}
	if instant.Year() < minReliableYear || instant.Year() > lastYear {
		return nil
	}
	return asJSON(instant.Format(timeLayouts[kind]))
}

func formatTextBound(text string, side int64) json.RawMessage {
	const maxLength = 32
	if !utf8.ValidString(text) {
		return nil
	}
	switch letters := []rune(text); {
	case len(letters) <= maxLength:
		return asJSON(text)
	case side < 0:
		return asJSON(string(letters[:maxLength]))
	case letters[maxLength] < utf8.MaxRune:
		return asJSON(string(append(letters[:maxLength], utf8.MaxRune)))
	}
	return nil
}

// CopiedStats returns the statistics for a byte-for-byte copy of a file, without the bounds that may be wrong.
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

func parseStats(stored string) *jsonNode {
	stats := &jsonNode{fields: map[string]*jsonNode{}}
	for name, value := range gjson.Parse(stored).Map() {
		// Some writers leave a bare NaN, which is not JSON.
		if json.Valid([]byte(value.Raw)) {
			stats.set([]string{name}, json.RawMessage(value.Raw))
		}
	}
	return stats
}

// WithDeletionVector returns the action that adds the same file with a new deletion vector. Its numRecords counts
// all rows, including deleted ones, and tightBounds is false because the minimum or maximum may belong to a
// deleted row.
func (a Add) WithDeletionVector(vector *DeletionVector, rows int64) *Add {
	stats := parseStats(a.Stats)
	stats.set([]string{"numRecords"}, strconv.AppendInt(nil, rows, 10))
	stats.set([]string{"tightBounds"}, asJSON(false))
	a.Stats, a.DeletionVector, a.DataChange = string(asJSON(stats)), vector, true
	return &a
}
