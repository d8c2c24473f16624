package cli

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/config"
)

//go:embed init.yaml
var configTemplate string

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a commented config, and check it",
		Long: `Write onerow.yaml, or the file that --config names, with an example of each kind of connection.
With --url it also has that database or folder of Delta tables as a connection. A password is left
out of the file. If the config exists already, it is only checked.`,
		Example: `  onerow init
  onerow init --url postgres://me@localhost/shop`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			path := config.File(a.settings.Config)
			if _, err := os.Stat(path); err == nil {
				a.err.printf("%s exists, and is left as it is.\n", oneLine(path))
			} else if err := a.writeConfig(path); err != nil {
				return err
			}
			if a.settings.URL = ""; !client.ClusterIsSet() {
				a.settings.Config = path
			}
			return a.doctor(command.Context(), nil, true)
		},
	}
}

func (a *app) writeConfig(path string) error {
	var connection string
	switch parsed, err := url.Parse(a.settings.URL); {
	case a.settings.URL == "":
	case a.settings.URLIsFolder():
		root, err := absolute(a.settings.URL)
		if err != nil {
			return err
		}
		connection = fmt.Sprintf("  lake:\n    engine: delta\n    root: %q\n\n", root)
	case err != nil || !strings.HasPrefix(parsed.Scheme, "postgres"):
		return engines.Invalid.Errorf("--url must be a postgres:// URL, or a folder of Delta tables.")
	default:
		query := parsed.Query()
		password, hasPassword := parsed.User.Password()
		if hasPassword {
			parsed.User = url.User(parsed.User.Username())
		}
		if password = cmp.Or(password, query.Get("password")); password != "" {
			query.Del("password")
			parsed.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
			_ = os.Setenv("PGPASSWORD", password) // Only for the check that follows. It fails only for a NUL.
			a.err.printf("The password is not in the file. Put it in PGPASSWORD or ~/.pgpass.\n")
		}
		connection = fmt.Sprintf("  db:\n    engine: postgres\n    url: %q\n\n", parsed)
	}
	err := writeNewFile(path, strings.Replace(configTemplate, "\nconnections:\n", "\nconnections:\n"+connection, 1), 0o600)
	if err == nil {
		a.err.printf("Wrote %s. After you edit it, check it with: onerow doctor\n", oneLine(path))
	}
	return err
}
