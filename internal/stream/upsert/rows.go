package upsert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/internal/stream"
)

// row is an event, as a JSON object whose fields are the table's columns.
type row struct {
	event   *stream.Event
	columns []int
	object  []byte
	// occurrence is the number of earlier rows in the batch that have its key.
	occurrence int
}

func (s *Sink) rowsOf(events []*stream.Event) (rows []row, err error) {
	occurrences := map[xxh3.Uint128]int{}
	for _, event := range events {
		values, reason := s.valuesOf(event)
		if reason != "" {
			event.Reject(reason)
			err = stream.ErrRejected
			continue
		}
		next := row{event: event, occurrence: occurrences[event.Hash]}
		occurrences[event.Hash]++
		for i, value := range values {
			if value != nil {
				next.columns = append(next.columns, i)
				next.object = append(append(append(append(next.object, ','), quote(s.table.columns[i].Name)...), ':'), value...)
			}
		}
		next.object[0] = '{'
		next.object = append(next.object, '}')
		rows = append(rows, next)
	}
	return rows, err
}

// valuesOf returns the JSON text for each column, or nil where the event has nothing.
func (s *Sink) valuesOf(event *stream.Event) (values [][]byte, reason string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(event.Value, &fields) != nil || fields == nil {
		return nil, "it is not a JSON object, which a table needs"
	}
	t := s.table
	values = make([][]byte, len(t.columns))
	for name, value := range fields {
		if column := t.column(name); column != none && (t.columns[column].Name == name || fields[t.columns[column].Name] == nil) {
			values[column] = value
		} else if t.whole == none && !s.warned {
			s.warned = true
			s.job.Watcher.Say(fmt.Sprintf("Some fields have no column in %s, and are left out. A jsonb column named %s would keep each event whole.", t.name, wholeEvent))
		}
	}
	if t.whole != none && values[t.whole] == nil {
		values[t.whole] = event.Value
	}
	if t.time != none {
		values[t.time] = quote(time.Unix(0, event.Time).UTC().Format(time.RFC3339Nano))
	}
	reread := *event
	s.reader.Read(&reread)
	for part, column := range t.keys {
		value, isJSON := s.reader.KeyPart(event, part)
		if value == nil || !utf8.Valid(value) {
			return nil, "its key is not text, which a table needs"
		} else if !isJSON {
			value = quote(string(value))
		}
		if column != t.time {
			values[column] = value
		}
	}
	return values, ""
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // Marshalling a string cannot fail.
	return quoted
}

// groups splits rows into groups that can share a statement: they have the same columns, and no key
// twice. The rows of one key stay in order.
func groups(rows []row) (groups [][]row) {
	compare := func(a, b row) int {
		return cmp.Or(cmp.Compare(a.occurrence, b.occurrence), slices.Compare(a.columns, b.columns))
	}
	rows = slices.SortedStableFunc(slices.Values(rows), compare)
	for start, i := 0, 1; i <= len(rows); i++ {
		if i == len(rows) || compare(rows[start], rows[i]) != 0 {
			groups, start = append(groups, rows[start:i]), i
		}
	}
	return groups
}

func jsonArray(rows []row) string {
	var list strings.Builder
	separator := byte('[')
	for _, row := range rows {
		list.WriteByte(separator)
		list.Write(row.object)
		separator = ','
	}
	return list.String() + "]"
}
