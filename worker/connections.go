package worker

import (
	"cmp"
	"context"
	"strconv"
	"sync"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/nearest"
)

// connections opens each engine when it is first needed, so one that is down holds up no other.
type connections struct {
	config    Config
	home      Home
	resources engines.Resources

	mutex  sync.Mutex
	opened map[string]engines.Engine
}

func newConnections(config Config, home Home, resources engines.Resources) *connections {
	return &connections{config: config, home: home, resources: resources, opened: map[string]engines.Engine{}}
}

func (c *connections) List() []activities.Connection {
	listed := []activities.Connection{}
	for _, name := range c.config.names() {
		listed = append(listed, activities.Connection{Name: name, Engine: c.config.connections[name].engine})
	}
	if _, taken := c.config.connections[DemoConnection]; !taken && c.config.source == "" && c.home.hasDemo() {
		listed = append(listed, activities.Connection{Name: DemoConnection, Engine: "iceberg"})
	}
	return listed
}

func (c *connections) Engine(ctx context.Context, name string) (engines.Engine, error) {
	c.mutex.Lock()
	engine := c.opened[name]
	c.mutex.Unlock()
	if engine != nil {
		return engine, nil
	}
	engine, err := c.open(ctx, name)
	if err != nil {
		return nil, err
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()
	if first := c.opened[name]; first != nil {
		_ = engine.Close()
		return first, nil
	}
	c.opened[name] = engine
	return engine, nil
}

func (c *connections) open(ctx context.Context, name string) (engines.Engine, error) {
	entry, err := c.find(name)
	if err != nil {
		return nil, err
	}
	if entry.lakehouse != "" {
		return c.home.openLakehouse(ctx, name, entry.lakehouse, c.resources)
	}
	resources := c.resources
	if resources.ReadOrder, err = strconv.ParseBool(cmp.Or(entry.settings["read_order"], "false")); err != nil {
		return nil, engines.Invalid.Errorf("Connection %s: read_order must be true or false.", name)
	}
	return engineKinds[entry.engine].open(ctx, name, entry, resources)
}

func (c *connections) find(name string) (connection, error) {
	entry, found := c.config.connections[name]
	switch {
	case found:
		return entry, entry.mistake
	case c.config.anyName:
		return c.config.connections[URLConnection], nil
	case name == DemoConnection && c.home.hasDemo():
		return demoLakehouse, nil
	}
	known := nearest.List(name, c.config.names())
	if c.config.source == "" {
		return entry, engines.Invalid.Errorf("There is no connection %q, and no %s here. Without one there is only %s. "+
			"Name a config with --config, or a PostgreSQL database with --url.", name, defaultConfigFile, known)
	}
	return entry, engines.Invalid.Errorf("There is no connection %q. Connections in %s: %s.", name, c.config.source, known)
}

func (c *connections) close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, engine := range c.opened {
		_ = engine.Close() // Whatever was committed is safe, and the process is ending.
	}
}
