package main

import (
	"context"
	"os"

	"github.com/onerow/onerow/client/cli"
	"github.com/onerow/onerow/client/console"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/worker"
)

var _ cli.Guide = backend{}

func (backend) Setup(settings cli.Settings, demoTable engines.TableName) console.Setup {
	setup := console.Setup{ConfigFile: worker.ConfigFile(settings.Config)}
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
		_, release, err := home.MakeDemo(ctx, demoTable)
		if err == nil {
			release()
		}
		return err
	}
	return setup
}
