package iceberg

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/twmb/avro"
)

// A partition field may have any name, but in a manifest it is a field of an Avro record, whose names
// have only ASCII letters, digits and underscores. Readers find the field by its id.

// avroName escapes a name as Iceberg Java does, and also escapes the non-ASCII letters that Java allows. The
// result differs from every name in taken.
func avroName(name string, taken []string) string {
	var escaped strings.Builder
	for i, letter := range name {
		isDigit := '0' <= letter && letter <= '9'
		switch {
		case isDigit && i == 0:
			fmt.Fprintf(&escaped, "_%c", letter)
		case isDigit || letter == '_' || 'a' <= letter && letter <= 'z' || 'A' <= letter && letter <= 'Z':
			escaped.WriteRune(letter)
		default:
			fmt.Fprintf(&escaped, "_x%X", letter)
		}
	}
	for slices.Contains(taken, escaped.String()) {
		escaped.WriteByte('_')
	}
	return escaped.String()
}

// withAvroNames returns the spec to write a manifest with, since iceberg-go escapes no names.
func withAvroNames(spec *iceberg.PartitionSpec) iceberg.PartitionSpec {
	var fields []iceberg.PartitionField
	var names []string
	for _, field := range spec.Fields() {
		field.Name = avroName(field.Name, names)
		fields, names = append(fields, field), append(names, field.Name)
	}
	return iceberg.NewPartitionSpecID(spec.ID(), fields...)
}

// readManifest returns a manifest's live entries, whatever its partition fields are called.
func readManifest(file iceberg.ManifestFile, stored *bytes.Reader) ([]iceberg.ManifestEntry, error) {
	entries, err := iceberg.ReadManifest(file, stored, true)
	if err == nil {
		return entries, nil
	}
	whole, _ := io.ReadAll(io.NewSectionReader(stored, 0, stored.Size())) // It is in memory.
	renamed, renameErr := renamePartitionFields(whole)
	if renameErr != nil {
		return nil, err
	}
	return iceberg.ReadManifest(file, bytes.NewReader(renamed), true)
}

// avroHeader is the start of an Avro file, up to its sync marker.
type avroHeader struct {
	Magic [4]byte           `avro:"magic"`
	Meta  map[string][]byte `avro:"meta"`
}

const avroHeaderSchema = `{"type": "record", "name": "header", "fields": [
	{"name": "magic", "type": {"type": "fixed", "name": "magic", "size": 4}},
	{"name": "meta", "type": {"type": "map", "values": "bytes"}}]}`

// renamePartitionFields rewrites a manifest's Avro header so that iceberg-go accepts its schema. iceberg-go
// rejects the names that Java and PyIceberg write for a field such as "größe". Avro records contain no field
// names, so they stay unchanged.
func renamePartitionFields(manifest []byte) ([]byte, error) {
	const schemaKey = "avro.schema"
	var header avroHeader
	headerSchema := avro.MustParse(avroHeaderSchema)
	records, err := headerSchema.Decode(manifest, &header)
	if err != nil {
		return nil, err
	}
	schema, err := avro.Parse(string(header.Meta[schemaKey]), avro.WithLaxNames(nil))
	if err != nil {
		return nil, err
	}
	root := schema.Root()
	var names []string
	fields := fieldsOf(fieldsOf(root.Fields, "data_file"), "partition")
	for i := range fields {
		fields[i].Name = avroName(fields[i].Name, names)
		names = append(names, fields[i].Name)
	}
	if schema, err = root.Schema(); err != nil {
		return nil, err
	}
	header.Meta[schemaKey] = []byte(schema.String())
	renamed, err := headerSchema.Encode(header)
	return append(renamed, records...), err
}

// fieldsOf returns the fields of the record with this name.
func fieldsOf(fields []avro.SchemaField, name string) []avro.SchemaField {
	for _, field := range fields {
		if field.Name == name {
			return field.Type.Fields
		}
	}
	return nil
}
