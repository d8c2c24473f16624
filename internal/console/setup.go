package console

import (
	"context"
	"net/http"
	"slices"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// Setup is what a first visitor needs in order to reach a table.
type Setup struct {
	// ConfigFile is the full path at which the config is, or was looked for.
	ConfigFile string `json:"config_file"`
	// Configured means that there is such a file, or a --url in its place.
	Configured bool `json:"configured"`
	// DemoTable is the table that MakeDemo makes. Both are left out where the workers would not see it.
	DemoTable string                      `json:"demo_table,omitempty"`
	MakeDemo  func(context.Context) error `json:"-"`
}

func (c *Console) getSetup(*http.Request) (Setup, error) { return c.options.Setup, nil }

// makeDemo leaves alone a demo that is there, which its user may have changed.
func (c *Console) makeDemo(r *http.Request, _ nothing) (nothing, error) {
	setup := c.options.Setup
	if setup.MakeDemo == nil {
		return nothing{}, engines.Invalid.Errorf("The demo table can be made only when there is no config and no Temporal cluster.")
	}
	table, err := engines.ParseTableName(setup.DemoTable)
	if err != nil {
		return nothing{}, err
	}
	connections, err := c.client.Connections(r.Context())
	if err != nil || slices.ContainsFunc(connections, func(each activities.Connection) bool { return each.Name == table.Connection }) {
		return nothing{}, err
	}
	return nothing{}, setup.MakeDemo(r.Context())
}
