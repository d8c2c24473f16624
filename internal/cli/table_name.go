package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/config"
)

// location matches what can only be a folder or an object store's URL, and no table's name.
var location = regexp.MustCompile(`^(\.{1,2}([/\\]|$)|[/\\]|[a-zA-Z]:[/\\]|(?i:file|s3[an]?|abfss?|wasbs?|gs)://)`)

// sqlName matches table or schema.table. A part in double quotes may hold dots and slashes.
var sqlName = regexp.MustCompile(`^(?:((?:"[^"]*")+|[^"./][^./]*)\.)?((?:"[^"]*")+|[^/]+)$`)

// URLIsFolder reports whether URL is the folder of some Delta tables, and not a PostgreSQL database.
func (s Settings) URLIsFolder() bool { return location.MatchString(s.URL) }

// tableName reads a table as it was typed: its full name, its name in SQL when --url has said
// where it is, or the folder or URL of a Delta table, whose parent then stands in for --url.
func (a *app) tableName(typed string) (string, error) {
	switch {
	case typed == "":
		return "", nil
	case location.MatchString(typed) || a.settings.URL == "" && !strings.Contains(typed, "/") && isDeltaFolder(typed):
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

func isDeltaFolder(path string) bool {
	_, err := os.Stat(filepath.Join(path, "_delta_log"))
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
	case local && !isDeltaFolder(whole):
		return "", engines.Invalid.Errorf("%s is not a Delta table: it has no _delta_log. An Iceberg table is reached through its catalog.", typed)
	case strings.HasSuffix(parent, ":/"):
		return "", engines.Invalid.Errorf("%s is a whole bucket. Name a table's folder in it.", typed)
	case a.settings.Config != "" || a.settings.URL != "" && a.settings.URL != parent:
		return "", engines.Invalid.Errorf("%s takes the place of --config and --url, and tables named so must be in one folder. "+
			"For more, put their connections in a config.", typed)
	}
	a.settings.URL = parent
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
