package worker

import (
	"context"
	"sync"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka"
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
		entry := c.config.connections[name]
		listed = append(listed, activities.Connection{Name: name, Engine: entry.engine, ReadOnly: entry.isOn("read_only")})
	}
	if _, taken := c.config.connections[DemoConnection]; !taken && c.config.isDefault && c.home.hasDemo() {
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

func (c *connections) Examiner(ctx context.Context, name string) (engines.Examiner, error) {
	if entry, err := c.find(name); err == nil && entry.engine == "kafka" {
		return kafka.NewCluster(name, entry.settings)
	}
	engine, err := c.Engine(ctx, name)
	if err != nil {
		return nil, err
	}
	examiner, ok := engine.(engines.Examiner)
	if !ok {
		return nil, engines.Failed.Errorf("This engine has no checks. Try: onerow tables %s", name)
	}
	return examiner, nil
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
	resources.ReadOrder = entry.isOn("read_order")
	return engineKinds[entry.engine].open(ctx, name, entry, resources)
}

func (c *connections) find(name string) (connection, error) {
	entry, found := c.config.connections[name]
	switch {
	case found:
		return entry, entry.mistake
	case c.config.anyName:
		return c.config.connections[c.config.names()[0]], nil
	case name == DemoConnection && c.home.hasDemo():
		return demoLakehouse, nil
	}
	known := nearest.List(name, c.config.names())
	if c.config.isDefault {
		return entry, engines.Invalid.Errorf("There is no connection %q, and no %s here. Without one, the connections are: %s. "+
			"Name a config with --config, a PostgreSQL database with --url, or a Delta table by its folder, as in ./tables/orders.", name, defaultConfigFile, known)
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
