package activities

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// MaxMatches keeps the names that a pattern matches, and a line for each in a result, within Temporal's limit for a payload.
const MaxMatches = 10_000

// Matches are the tables of one connection that a pattern matches.
type Matches struct {
	Connection Connection `json:"connection"`
	Tables     []string   `json:"tables,omitempty"`
	// Error says why the connection's tables could not be listed.
	Error string `json:"error,omitempty"`
}

// ExpandPattern lists the tables that a pattern matches, other than onerow's own. It is an error if there are none.
func (a *Activities) ExpandPattern(ctx context.Context, pattern string) (all []Matches, _ error) {
	first, _, _ := strings.Cut(pattern, "/")
	connections, matchesConnection := a.Connections.List(), engines.CompilePattern(first)
	if !engines.IsPattern(first) && !slices.ContainsFunc(connections, func(c Connection) bool { return c.Name == first }) {
		// Listing reports an unknown name, unless the only connection answers to every name.
		connections = append(connections, Connection{})[:1]
		connections[0].Name = first
	}
	matched := 0
	for _, connection := range connections {
		if !matchesConnection.MatchString(connection.Name) || !connection.HasTables() && engines.IsPattern(first) {
			continue
		}
		tables, err := a.listMatches(ctx, connection.Name, engines.CompilePattern(pattern))
		if err != nil && (!engines.IsPattern(first) || ctx.Err() != nil) {
			return nil, err
		} else if err != nil {
			all = append(all, Matches{Connection: connection, Error: Cause(err).Error()})
		} else if matched += len(tables); len(tables) > 0 {
			all = append(all, Matches{Connection: connection, Tables: tables})
		}
	}
	if len(all) == 0 {
		return nil, Failure(engines.Invalid.Errorf("%s matches no table. * is part of one segment, and ** any number of segments. onerow tables lists them.", pattern))
	} else if matched > MaxMatches {
		return nil, Failure(engines.Invalid.Errorf("%s matches %d tables, and may match %d. Use narrower patterns in several jobs.", pattern, matched, MaxMatches))
	}
	return all, nil
}

func (a *Activities) listMatches(ctx context.Context, connection string, pattern *regexp.Regexp) (matches []string, _ error) {
	tables, err := a.ListTables(ctx, connection, "", math.MaxInt32)
	for _, table := range tables {
		if pattern.MatchString(table.String()) && !table.IsOwnTable() {
			matches = append(matches, table.String())
		}
	}
	return matches, err
}
