package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines/internal/storage"
)

// iceberg-go parses a column default as a float64, which rounds a long beyond 2^53. This file reads such defaults
// from the raw metadata JSON, so that old rows get the exact value and a commit does not alter the schema.

// exactDefaults holds the defaults of long fields, by schema id and field id.
type exactDefaults map[[2]int]gjson.Result

func isRounded(field iceberg.NestedField) bool {
	if nested, isNested := field.Type.(iceberg.NestedType); isNested {
		return slices.ContainsFunc(nested.Fields(), isRounded)
	}
	initial, _ := field.InitialDefault.(float64)
	write, _ := field.WriteDefault.(float64)
	return field.Type.Equals(iceberg.Int64Type{}) && max(math.Abs(initial), math.Abs(write)) >= 1<<53
}

func hasDefault(field iceberg.NestedField) bool {
	nested, isNested := field.Type.(iceberg.NestedType)
	return field.InitialDefault != nil || field.WriteDefault != nil || isNested && slices.ContainsFunc(nested.Fields(), hasDefault)
}

func readExactDefaults(ctx context.Context, entry catalogEntry) (_ exactDefaults, err error) {
	hasRounded := func(schema *iceberg.Schema) bool { return slices.ContainsFunc(schema.Fields(), isRounded) }
	if !slices.ContainsFunc(entry.metadata.Schemas(), hasRounded) {
		return nil, nil
	}
	if entry.rawJSON == nil {
		if entry.rawJSON, err = storage.ReadMaybeCompressed(ctx, entry.store, entry.path); err != nil {
			return nil, err
		}
	}
	defaults := exactDefaults{}
	for _, schema := range gjson.GetBytes(entry.rawJSON, "schemas").Array() {
		defaults.collect(int(schema.Get("schema-id").Int()), schema)
	}
	return defaults, nil
}

func (d exactDefaults) collect(schemaID int, part gjson.Result) {
	if part.Get("type").Str == "long" {
		d[[2]int{schemaID, int(part.Get("id").Int())}] = part
	}
	for _, inner := range part.ForEach {
		if inner.IsObject() || inner.IsArray() {
			d.collect(schemaID, inner)
		}
	}
}

// restore returns the schema with its defaults as they were written.
func (d exactDefaults) restore(schema *iceberg.Schema) *iceberg.Schema {
	if len(d) == 0 {
		return schema
	}
	restored := d.restoreType(schema.ID, &iceberg.StructType{FieldList: schema.Fields()})
	return iceberg.NewSchemaWithIdentifiers(schema.ID, schema.IdentifierFieldIDs, restored.(*iceberg.StructType).FieldList...)
}

func (d exactDefaults) restoreType(schemaID int, of iceberg.Type) iceberg.Type {
	switch typed := of.(type) {
	case *iceberg.ListType:
		list := *typed
		list.Element = d.restoreType(schemaID, list.Element)
		return &list
	case *iceberg.MapType:
		pairs := *typed
		pairs.KeyType, pairs.ValueType = d.restoreType(schemaID, pairs.KeyType), d.restoreType(schemaID, pairs.ValueType)
		return &pairs
	case *iceberg.StructType:
		fields := slices.Clone(typed.FieldList)
		for i := range fields {
			field, written := &fields[i], d[[2]int{schemaID, fields[i].ID}]
			field.Type = d.restoreType(schemaID, field.Type)
			if initial := written.Get("initial-default"); initial.Type == gjson.Number {
				field.InitialDefault = initial.Int()
			}
			if write := written.Get("write-default"); write.Type == gjson.Number {
				field.WriteDefault = write.Int()
			}
		}
		return &iceberg.StructType{FieldList: fields}
	}
	return of
}

// preserveSchemas copies the JSON of each existing schema, unchanged, from the previous metadata into the next.
func preserveSchemas(next, previous []byte) ([]byte, error) {
	written := map[int64]string{}
	for _, schema := range gjson.GetBytes(previous, "schemas").Array() {
		written[schema.Get("schema-id").Int()] = schema.Raw
	}
	encoded := gjson.GetBytes(next, "schemas")
	var schemas []json.RawMessage
	for _, schema := range encoded.Array() {
		schemas = append(schemas, json.RawMessage(cmp.Or(written[schema.Get("schema-id").Int()], schema.Raw)))
	}
	kept, err := json.Marshal(schemas)
	return slices.Concat(next[:encoded.Index], kept, next[encoded.Index+len(encoded.Raw):]), err
}
