// Command onerow leaves exactly one row per key in a table. Run "onerow --help".
package main

import (
	"context"
	"os"
	_ "time/tzdata" // Windows and small containers have no time zones for a schedule.

	"github.com/onerow/onerow/internal/app"
	"github.com/onerow/onerow/internal/cli"
)

func main() { os.Exit(cli.Run(context.Background(), os.Args[1:], app.Backend{})) }
