package schemas_test

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/internal/connections"
	"github.com/onerow/onerow/internal/strictjson"
	"github.com/onerow/onerow/schemas"
	"github.com/onerow/onerow/workflows"
)

var update = flag.Bool("update", false, "write the schemas anew")

func TestSchemasAreThoseOfTheGoTypes(t *testing.T) {
	for name, schema := range map[string]*jsonschema.Schema{
		"action": jsonFile[engines.Action](t), "pipeline": pipeline(t), "jobs": jsonFile[client.Jobs](t), "config": config(t),
	} {
		schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "onerow "+name
		made, err := json.MarshalIndent(schema, "", "  ")
		require.NoError(t, err)
		if *update {
			require.NoError(t, os.WriteFile(name+".schema.json", append(made, '\n'), 0o644))
			continue
		}
		stored, err := schemas.For(name)
		require.NoError(t, err)
		assert.JSONEq(t, string(made), string(stored), "run: go test ./schemas -update")
	}
}

// descriptions are what an editor shows for each field.
var descriptions = map[string]string{
	"table":                "connection/namespace/table, such as dwh/sales/orders. In a step it may be a pattern, with * and **.",
	"name":                 "A name for results and lists.",
	"keys":                 `Columns, fields (a.b), functions of them such as lower() and coalesce(), or "*" for the whole row. By default the table's identifier fields.`,
	"except":               `Columns that the key "*" leaves out.`,
	"survivor":             "Which of a key's rows stays.",
	"mode":                 "any, the row with the highest or the lowest order_by, or prefer.",
	"order_by":             "Columns that have an order, or text(column). With prefer, values with asc or desc, and conditions. Each later one breaks ties.",
	"also_repoint":         "PostgreSQL: columns, as schema.table.column, that reference the primary key without a foreign key.",
	"fill_nulls":           `PostgreSQL: columns, or "*", in which a survivor's NULL takes a removed row's value.`,
	"report":               "A .csv or .parquet file that lists every row of every duplicated key.",
	"scan":                 "An action whose duplicates are only counted.",
	"check":                "Take duplicates for an error.",
	"on_error":             "Whether to stop or to continue after a step or a table has failed.",
	"notify":               "A webhook connection that is told how each run ended.",
	"jobs":                 "A schedule for each name.",
	"cron":                 "A crontab's five fields, a word such as @daily, or @every and a duration.",
	"tz":                   "A time zone, such as Europe/Berlin. By default UTC.",
	"delete_when":          "Conditions, such as op = 'd'. A key whose winning row meets them loses all of its rows.",
	"remember_deletes":     "How long a late, older row of a deleted key is removed too. By default 7d.",
	"backup":               "First copy the table to <table>_backup_<run id>.",
	"keep_removed":         "PostgreSQL: true keeps the removed rows for good, and false keeps none. By default they are kept for undo_for.",
	"undo_for":             "How long onerow keeps what the undo needs, such as 1h or 0. By default the table's retention, else 14d, or 7d on Delta.",
	"delete_mode":          "Lakehouse: rewrite the files that lose rows, or write deletes. By default the table's setting.",
	"rewrite_all":          "Rewrite good files too, which renews their statistics.",
	"release_undo":         "Give up the undo of earlier runs, so that what it needs can go.",
	"as_of":                "From a dry run's result: the time that the retention counts back from.",
	"plan":                 "From a dry run's result: the vacuum is refused unless it deletes just what that listed.",
	"null_keys":            "Whether NULL matches NULL in a key. Left out, a run for which it matters is refused.",
	"max_removed_fraction": "A run that would remove more than this share of the rows is refused.",
	"where":                "Conditions joined by AND, such as loaded_at >= now() - 3d.",
	"references":           "PostgreSQL: what to do about rows that reference a removed row.",
	"steps":                "Run in turn.",
	"deduplicate":          "An action.",
	"optimize":             "Compact a lakehouse table's small files.",
	"target_size":          "How large to make the files, such as 512MB.",
	"read_order":           "Sort and encode the rows for the fastest reads. By default the connection's choice.",
	"zorder":               "Columns to cluster the rows by.",
	"vacuum":               "Delete the files that a lakehouse table no longer needs.",
	"retain":               "How much history to keep, such as 14d.",
	"dry_run":              "List the files, and delete none.",
	"force":                "Allow a retain shorter than the table's own.",
	"workflow":             "A Temporal workflow of your own, run as a child.",
	"type":                 "The name under which the workflow is registered.",
	"task_queue":           "The task queue of its worker.",
	"input":                "Its one argument.",
	"timeout":              "A duration, such as 2h, after which the step fails.",
}

func choice[T ~string](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

// byType has the types that decode themselves.
var byType = &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[engines.Names]():      {Types: []string{"string", "array"}, Items: &jsonschema.Schema{Type: "string"}},
	reflect.TypeFor[engines.Size]():       {Types: []string{"string", "integer"}},
	reflect.TypeFor[engines.Mode]():       choice(engines.Any, engines.Latest, engines.Earliest, engines.Prefer),
	reflect.TypeFor[workflows.OnError]():  choice(workflows.StopOnError, workflows.ContinueOnError),
	reflect.TypeFor[engines.NullKeys]():   choice(engines.NullsEqual, engines.NullsDistinct),
	reflect.TypeFor[engines.References](): choice(engines.RefuseReferences, engines.RepointReferences, engines.MergeReferences),
	reflect.TypeFor[engines.DeleteMode](): choice(engines.CopyOnWrite, engines.MergeOnRead),
	reflect.TypeFor[json.RawMessage]():    {},
	// A config may give these as nested keys or as one text.
	reflect.TypeFor[map[string]string](): {},
	reflect.TypeFor[[]string]():          {},
	reflect.TypeFor[kafka.TLS]():         {},
	reflect.TypeFor[kafka.SASL]():        {},
}}

func jsonFile[T any](t *testing.T) *jsonschema.Schema {
	schema, err := jsonschema.For[T](byType)
	require.NoError(t, err)
	describe(t, schema)
	schema.Properties[strictjson.SchemaField] = &jsonschema.Schema{Type: "string"}
	return schema
}

func describe(t *testing.T, schema *jsonschema.Schema) {
	for name, field := range schema.Properties {
		require.Contains(t, descriptions, name)
		if field.Description = descriptions[name]; name == "max_removed_fraction" {
			field.Minimum, field.Maximum = new(0.0), new(1.0)
		}
		describe(t, field)
	}
	for _, inner := range []*jsonschema.Schema{schema.Items, schema.AdditionalProperties} {
		if inner != nil {
			describe(t, inner)
		}
	}
}

func pipeline(t *testing.T) *jsonschema.Schema {
	schema := jsonFile[workflows.PipelineRequest](t)
	steps := schema.Properties["steps"]
	steps.MinItems, steps.MaxItems = new(1), new(workflows.MaxSteps)
	steps.Items.MinProperties, steps.Items.MaxProperties = new(1), new(1)
	return schema
}

func config(t *testing.T) *jsonschema.Schema {
	kinds, connection := connections.Kinds(), &jsonschema.Schema{}
	for _, engine := range slices.Sorted(maps.Keys(kinds)) {
		schema, err := jsonschema.ForType(kinds[engine].Settings, byType)
		require.NoError(t, err)
		for _, key := range schema.Properties {
			if key.Type == "boolean" { // It may come from a variable.
				key.Type, key.Types = "", []string{"boolean", "string"}
			}
		}
		schema.Title, schema.Properties["engine"], schema.Required = engine, choice(engine), append(schema.Required, "engine")
		connection.OneOf = append(connection.OneOf, schema)
	}
	return &jsonschema.Schema{
		Type: "object", Required: []string{"connections"}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		Properties: map[string]*jsonschema.Schema{"connections": {
			Type: "object", Description: "Each connection's name is the first part of its tables' names.", AdditionalProperties: connection,
		}, "reports": {Type: "string", Description: "The folder or URL under which a worker may write reports."}},
	}
}
