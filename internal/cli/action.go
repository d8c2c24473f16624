package cli

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/expr"
)

// actionFlags are the flags that define an action, or override the one in a file.
type actionFlags struct {
	flags *pflag.FlagSet
	file  string
	// source is the action's file, for line numbers in errors. It is empty if flags changed the action.
	source jsonFile

	name, where, nullKeys, references string
	deleteWhen, rememberDeletes       string
	undoFor, deleteMode, report       string
	prefer, fillNulls, alsoRepoint    []string
	keys, except, latest, earliest    []string
	backup, keepRemoved               bool
	maxRemovedFraction                float64
}

func addActionFlags(command *cobra.Command) *actionFlags {
	flags := command.Flags()
	flags.SortFlags = false
	f := &actionFlags{flags: flags}
	flags.StringVarP(&f.file, "file", "f", "", "read the action from this YAML or JSON `file` (- for stdin); flags override it")
	flags.StringArrayVar(&f.keys, "keys", nil, "`columns` that make the key, or '*' for the whole row (default: the identifier fields)")
	flags.StringArrayVar(&f.except, "except", nil, "`columns` that '*' leaves out")
	flags.StringArrayVar(&f.latest, "latest", nil, "keep the row with the highest values in these `columns`")
	flags.StringArrayVar(&f.earliest, "earliest", nil, "keep the row with the lowest values in these `columns`")
	flags.StringArrayVar(&f.prefer, "prefer", nil, "keep the row that wins on these `terms`: values with asc or desc, or conditions")
	flags.StringVar(&f.where, "where", "", "compare and touch only the rows that meet this `condition`")
	flags.StringVar(&f.deleteWhen, "delete-when", "", "remove all rows of a key whose winning row meets this `condition`")
	flags.StringVar(&f.rememberDeletes, "remember-deletes", "", "for this `duration`, also remove a deleted key's older rows that arrive late (default 7d)")
	flags.StringVar(&f.nullKeys, "null-keys", "", "`choice` for NULL in a key: equal (NULL matches NULL) or distinct (such rows stay)")
	flags.BoolVar(&f.backup, "backup", false, "first copy the table to <table>_backup_<run id>")
	flags.BoolVar(&f.keepRemoved, "keep-removed", false, "PostgreSQL: keep the removed rows for good; =false keeps none, and gives up the undo")
	flags.StringVar(&f.undoFor, "undo-for", "", "keep what the undo needs for this `duration` (default: the table's retention, else 14d, or 7d on Delta)")
	flags.StringVar(&f.deleteMode, "delete-mode", "", "lakehouse: `mode` of removal, copy-on-write or merge-on-read (default: the table's setting)")
	flags.Float64Var(&f.maxRemovedFraction, "max-removed-fraction", 1, "refuse to remove more than this `fraction` of the rows")
	flags.StringVar(&f.references, "references", "", "PostgreSQL: `choice` for rows that point at a removed one: refuse, repoint or merge")
	flags.StringArrayVar(&f.alsoRepoint, "also-repoint", nil, "PostgreSQL: move these `columns` too, as schema.table.column, which have no foreign key")
	flags.StringArrayVar(&f.fillNulls, "fill-nulls", nil, "PostgreSQL: fill NULLs in these `columns`, or '*', from the removed rows")
	flags.StringVar(&f.report, "report", "", "list every row of every duplicated key in this .csv or .parquet `file`")
	flags.StringVar(&f.name, "name", "", "`text` that names the action in results")
	command.MarkFlagsMutuallyExclusive("latest", "earliest", "prefer")
	return f
}

// action puts together the file or the table argument, and the flags.
func (a *app) action(f *actionFlags, args []string) (action engines.Action, err error) {
	switch {
	case len(args) == 0 && f.file == "":
		return action, engines.Invalid.Errorf("Name a table, such as dwh/sales/orders, or an action file with -f. onerow tables lists the tables.")
	case len(args) > 0 && f.file != "":
		return action, engines.Invalid.Errorf("Both a table and -f are given, and the action file names its own table. Leave one out.")
	case f.file != "":
		if f.source, err = readJSONFile(f.file, a.in); err == nil {
			action, err = a.actionIn(f.source)
		}
	default:
		action.Table, err = a.tableName(args[0])
	}
	if err != nil {
		return action, err
	}
	written := action
	f.apply(&action)
	if !reflect.DeepEqual(action, written) {
		f.source = jsonFile{}
	}
	return action, cmp.Or(f.source.withLine(action.Validate()), locateReport(&action))
}

// locateReport makes a report's path relative to the working directory, unless a cluster's worker will write it.
func locateReport(action *engines.Action) (err error) {
	if action != nil && action.Report != "" && !client.ClusterIsSet() {
		action.Report, err = absolute(action.Report)
	}
	return err
}

func (a *app) actionIn(file jsonFile) (engines.Action, error) {
	if file.isPipeline() {
		return engines.Action{}, engines.Invalid.Errorf("%s has steps, and so is a pipeline. Run it with onerow pipeline.", file.path)
	}
	action, err := decode[engines.Action](file)
	if err != nil {
		return action, err
	}
	action.Table, err = a.tableName(action.Table)
	return action, file.withLine(err)
}

func (f *actionFlags) apply(action *engines.Action) {
	f.flags.Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "name":
			action.Name = f.name
		case "keys":
			action.Keys = splitNames(f.keys)
		case "except":
			action.Except = splitNames(f.except)
		case "latest":
			action.Survivor = engines.Survivor{Mode: engines.Latest, OrderBy: splitNames(f.latest)}
		case "earliest":
			action.Survivor = engines.Survivor{Mode: engines.Earliest, OrderBy: splitNames(f.earliest)}
		case "prefer":
			action.Survivor = engines.Survivor{Mode: engines.Prefer, OrderBy: splitNames(f.prefer)}
		case "fill-nulls":
			action.FillNulls = splitNames(f.fillNulls)
		case "also-repoint":
			action.AlsoRepoint = splitNames(f.alsoRepoint)
		case "report":
			action.Report = f.report
		case "where":
			action.Where = f.where
		case "delete-when":
			action.DeleteWhen = f.deleteWhen
		case "remember-deletes":
			action.RememberDeletes = f.rememberDeletes
		case "null-keys":
			action.NullKeys = engines.NullKeys(strings.ToLower(f.nullKeys))
		case "backup":
			action.Backup = f.backup
		case "keep-removed":
			action.KeepRemoved = &f.keepRemoved
		case "undo-for":
			action.UndoFor = f.undoFor
		case "delete-mode":
			action.DeleteMode = engines.DeleteMode(strings.ToLower(f.deleteMode))
		case "max-removed-fraction":
			action.MaxRemovedFraction = &f.maxRemovedFraction
		case "references":
			action.References = engines.References(strings.ToLower(f.references))
		}
	})
}

// splitNames splits at commas, except those inside a call or escaped as \,. It keeps quotes, which can be part of a name.
func splitNames(lists []string) (names engines.Names) {
	const kept = "\x00" // No argument can hold it.
	for _, list := range lists {
		for _, name := range expr.SplitList(strings.ReplaceAll(list, `\,`, kept)) {
			names = append(names, strings.ReplaceAll(name, kept, ","))
		}
	}
	return names
}
