package app

import (
	"context"
	"os"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/cli"
	"github.com/onerow/onerow/internal/config"
	"github.com/onerow/onerow/internal/connections"
	"github.com/onerow/onerow/internal/console"
	"github.com/onerow/onerow/worker"
)

var _ cli.SetupProvider = Backend{}

// Setup implements cli.SetupProvider. It offers the demo table only without a config and a cluster.
func (Backend) Setup(settings cli.Settings, demoTable engines.TableName) console.Setup {
	setup := console.Setup{ConfigFile: config.File(settings.Config)}
	_, err := os.Stat(setup.ConfigFile)
	setup.Configured = err == nil || settings.URL != ""
	if setup.Configured || !settings.Embedded {
		return setup
	}
	setup.DemoTable = demoTable.String()
	setup.MakeDemo = func(ctx context.Context) error {
		home, err := worker.OpenHome()
		if err != nil {
			return err
		}
		_, release, err := connections.MakeDemo(ctx, home, demoTable)
		if err == nil {
			release()
		}
		return err
	}
	return setup
}
