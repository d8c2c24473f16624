package cli

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/config"
)

// location matches what can only be a folder or an object store's URL, and no table's name.
var location = regexp.MustCompile(`^(\.{1,2}([/\\]|$)|[/\\]|[a-zA-Z]:[/\\]|(?i:file|s3[an]?|abfss?|wasbs?|gs)://)`)

// sqlName matches table or schema.table. A part in double quotes may hold dots and slashes.
var sqlName = regexp.MustCompile(`^(?:((?:"[^"]*")+|[^"./][^./]*)\.)?((?:"[^"]*")+|[^/]+)$`)

// URLIsFolder reports whether URL is the folder of some tables, and not a PostgreSQL database.
func (s Settings) URLIsFolder() bool { return location.MatchString(s.URL) }

// tableName reads a table as it was typed: its full name, its name in SQL when --url has said
// where it is, or the folder or URL of a table, whose parent then stands in for --url.
func (a *app) tableName(typed string) (string, error) {
	switch {
	case typed == "":
		return "", nil
	case a.settings.URL == "" && plainFilesError(typed) != nil:
		return "", plainFilesError(typed)
	case location.MatchString(typed) || a.settings.URL == "" && !strings.Contains(typed, "/") && isTableFolder(typed):
		return a.tableAt(typed)
	case a.settings.URL == "":
		return typed, nil
	case a.settings.URLIsFolder():
		return config.FolderConnection + "/" + strings.TrimPrefix(typed, config.FolderConnection+"/"), nil
	}
	// The engine reads the quotes, since only the server can say whether a name exists as typed.
	if parts := sqlName.FindStringSubmatch(typed); parts != nil {
		return engines.TableName{Connection: config.URLConnection, Namespace: []string{cmp.Or(parts[1], "public")}, Name: parts[2]}.String(), nil
	}
	if strings.Count(typed, "/") == 1 {
		return config.URLConnection + "/" + typed, nil
	}
	return typed, nil
}

// plainFilesError explains why a file, or a folder of Parquet files, is no table. It is nil for anything else.
func plainFilesError(path string) error {
	info, err := os.Stat(path)
	// A table's name can also be a relative path, as when the working directory holds the warehouse.
	if err != nil || isTableFolder(path) || info.IsDir() && !location.MatchString(path) && strings.Contains(strings.Trim(path, "/"), "/") {
		return nil
	}
	const why = "onerow changes a table in one commit that can be undone, and plain files have no commits."
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case !info.IsDir() && (extension == ".jsonl" || extension == ".ndjson"):
		return engines.Invalid.Errorf("%s is a file of events, and no table. Use: onerow stream %[1]s --key FIELD", path)
	case !info.IsDir():
		return engines.Invalid.Errorf("%s is a file, and no table. %s Load it into PostgreSQL, or into a Delta table with Python: "+
			`deltalake.write_deltalake("table", pyarrow.csv.read_csv(FILE)), or pyarrow.parquet.read_table for Parquet.`, path, why)
	case location.MatchString(path) && holdsParquet(path):
		return engines.Invalid.Errorf("%s holds plain Parquet files, and no Delta or Iceberg table. %s Make it one, without copying any, "+
			"with Python's deltalake.convert_to_deltalake(FOLDER) or Spark's CONVERT TO DELTA.", path, why)
	}
	return nil
}

// holdsParquet looks in a folder, and in the first of its partition folders.
func holdsParquet(folder string) bool {
	entries, _ := os.ReadDir(folder)
	if at := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return entry.IsDir() && strings.Contains(entry.Name(), "=") }); at >= 0 {
		return holdsParquet(filepath.Join(folder, entries[at].Name()))
	}
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.HasSuffix(entry.Name(), ".parquet") })
}

func isTableFolder(path string) bool { return exists(path, "_delta_log") || exists(path, "metadata") }

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func (a *app) tableAt(typed string) (string, error) {
	if strings.Contains(typed, "://") && strings.Contains(typed, "?") {
		return "", engines.Invalid.Errorf("A table's URL takes no query, since its name is stored. Give credentials in the cloud's usual variables.")
	}
	whole, err := absolute(typed)
	if err != nil {
		return "", err
	}
	cut := strings.LastIndex(whole, "/")
	parent, name := whole[:max(cut, 1)], whole[cut+1:]
	local := !strings.Contains(whole, "://")
	switch {
	case local && !isTableFolder(whole) && !engines.IsPattern(name):
		return "", engines.Invalid.Errorf("%s is not a Delta or Iceberg table: it has no _delta_log, and no metadata folder.", typed)
	case strings.HasSuffix(parent, ":/"):
		return "", engines.Invalid.Errorf("%s is a whole bucket. Name a table's folder in it.", typed)
	case a.settings.Config != "" || a.settings.URL != "" && a.settings.URL != parent:
		return "", engines.Invalid.Errorf("%s takes the place of --config and --url, and tables named so must be in one folder. "+
			"For more, put their connections in a config.", typed)
	}
	// That connection answers to any name.
	if a.settings.URL = parent; local && exists(whole, "metadata") && !exists(whole, "_delta_log") {
		return engines.TableName{Connection: "iceberg", Name: name}.String(), nil
	}
	return engines.TableName{Connection: config.FolderConnection, Name: name}.String(), nil
}

// absolute normalizes a location, so that repeating a command finds its unfinished run.
func absolute(location string) (string, error) {
	if strings.Contains(location, "://") {
		return strings.TrimRight(location, "/"), nil
	}
	path, err := filepath.Abs(location)
	return filepath.ToSlash(path), err
}
