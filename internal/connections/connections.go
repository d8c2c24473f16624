// Package connections opens what a config names. It is the one place that knows every engine.
package connections

import (
	"context"
	"sync"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/kafka"
	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/internal/config"
	"github.com/onerow/onerow/internal/home"
	"github.com/onerow/onerow/internal/nearest"
)

// Set holds the connections of one process. It opens each engine on first use, so one that is down does not
// block the others.
type Set struct {
	Config    config.Config
	Resources engines.Resources

	home   home.Home
	mutex  sync.Mutex
	opened map[string]engines.Engine
}

// New returns a set that must be closed.
func New(configured config.Config, dir home.Home, resources engines.Resources) *Set {
	return &Set{Config: configured, Resources: resources, home: dir, opened: map[string]engines.Engine{}}
}

// List implements activities.Connections.
func (s *Set) List() []activities.Connection {
	listed := []activities.Connection{}
	add := func(entry config.Connection) {
		listed = append(listed, activities.Connection{
			Name: entry.Name, Engine: entry.Engine, Capabilities: kinds[entry.Engine].capabilities, ReadOnly: entry.IsReadOnly(),
		})
	}
	for _, name := range s.Config.Names() {
		add(s.Config.Connections[name])
	}
	if _, taken := s.Config.Connections[DemoConnection]; !taken && s.Config.IsDefault && hasDemo(s.home) {
		add(demoLakehouse)
	}
	return listed
}

// Find returns the config's entry for a name.
func (s *Set) Find(name string) (config.Connection, error) {
	entry, found := s.Config.Connections[name]
	switch {
	case found:
		return entry, entry.Err
	case s.Config.AnyName:
		entry = s.Config.Connections[s.Config.Names()[0]]
		entry.Name = name
		return entry, nil
	case name == DemoConnection && hasDemo(s.home):
		return demoLakehouse, nil
	}
	known := nearest.List(name, s.Config.Names())
	if s.Config.IsDefault {
		return entry, engines.Invalid.Errorf("There is no connection %q, and no %s here. Without one, the connections are: %s. "+
			"Name a config with --config, a PostgreSQL database or a folder of Delta tables with --url, or a Delta table by its folder, as in ./tables/orders.", name, config.DefaultFile, known)
	}
	return entry, engines.Invalid.Errorf("There is no connection %q. Connections in %s: %s.", name, s.Config.Source, known)
}

// Engine implements activities.Connections.
func (s *Set) Engine(ctx context.Context, name string) (engines.Engine, error) {
	s.mutex.Lock()
	engine := s.opened[name]
	s.mutex.Unlock()
	if engine != nil {
		return engine, nil
	}
	engine, err := s.openTables(ctx, name)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if first := s.opened[name]; first != nil {
		_ = engine.Close() // Another step opened it meanwhile.
		return first, nil
	}
	s.opened[name] = engine
	return engine, nil
}

func (s *Set) openTables(ctx context.Context, name string) (engines.Engine, error) {
	entry, err := s.Find(name)
	switch {
	case err != nil:
		return nil, err
	case entry.HomeFolder != "":
		return openLakehouse(ctx, s.home, entry, s.Resources)
	case s.isWebhook(name):
		return nil, engines.Invalid.Errorf("Connection %s is a webhook, which has no tables. Name it in a pipeline's notify.", name)
	case s.HasTopics(name):
		return nil, engines.Invalid.Errorf("Connection %s is Kafka, which has topics and no tables. Use onerow stream --from %[1]s/TOPIC.", name)
	}
	return kinds[entry.Engine].openTables(ctx, entry, s.Resources)
}

// Checker implements activities.Connections.
func (s *Set) Checker(ctx context.Context, name string) (engines.Checker, error) {
	if s.HasTopics(name) {
		return s.Cluster(name)
	} else if s.isWebhook(name) {
		return s.webhook(name)
	}
	engine, err := s.Engine(ctx, name)
	if err != nil {
		return nil, err
	}
	checker, ok := engine.(engines.Checker)
	if !ok {
		return nil, engines.Failed.Errorf("This engine has no checks. Try: onerow tables %s", name)
	}
	return checker, nil
}

// HasTopics reports whether the config has a connection of this name that holds topics.
func (s *Set) HasTopics(name string) bool {
	return kinds[s.Config.Connections[name].Engine].capabilities.Topics
}

// Cluster returns the brokers of a connection that holds topics.
func (s *Set) Cluster(name string) (*kafka.Cluster, error) {
	entry, err := s.Find(name)
	if err != nil {
		return nil, err
	} else if !s.HasTopics(name) {
		return nil, engines.Invalid.Errorf("Connection %s is not Kafka. A stream reads stdin or a Kafka topic, "+
			"and writes stdout, a Kafka topic or a PostgreSQL table.", name)
	}
	return kinds[entry.Engine].openTopics(entry)
}

// TakesUpserts reports whether a stream can write to the connection's tables.
func (s *Set) TakesUpserts(name string) bool {
	entry, err := s.Find(name)
	return err == nil && kinds[entry.Engine].openUpsert != nil
}

// OpenUpsert returns the database of a table that a stream is to write to. TakesUpserts must be true of its connection.
func (s *Set) OpenUpsert(ctx context.Context, table engines.TableName) (*postgres.Engine, error) {
	entry, err := s.Find(table.Connection)
	if err != nil {
		return nil, err
	} else if entry.IsReadOnly() {
		return nil, activities.ReadOnlyRefusal(table)
	}
	return kinds[entry.Engine].openUpsert(ctx, entry, s.Resources)
}

// Close closes the engines that were opened.
func (s *Set) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, engine := range s.opened {
		_ = engine.Close() // Whatever was committed is safe, and the process is ending.
	}
}
