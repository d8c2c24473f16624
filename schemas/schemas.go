// Package schemas holds the JSON Schemas of onerow's files. They are made from the Go types by
// "go test ./schemas -update".
package schemas

import "embed"

// Names are the kinds of file that have a schema.
var Names = []string{"action", "pipeline", "jobs", "config"}

//go:embed *.schema.json
var files embed.FS

// For returns the schema of one of Names.
func For(name string) ([]byte, error) { return files.ReadFile(name + ".schema.json") }
