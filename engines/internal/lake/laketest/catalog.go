// Package laketest is a minimal table format, on which tests run the lake packages with Go alone.
//
// A table is a folder of Parquet files and position deletes, and a log that is kept in memory. The Store
// writes and reads the data files with arrow-go's pqarrow, and so does not rely on our own reader.
package laketest

import (
	"context"
	"crypto/rand"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake"
)

// Interceptor stands between onerow and the catalog for one commit, and returns the reply that onerow gets.
// It may call land at once, later or never.
type Interceptor func(land func() error) error

// catalog implements lake.Catalog.
type catalog struct {
	root     string
	rewrites bool
	files    *fileStore

	mutex        sync.Mutex
	tables       map[string]metadata
	interceptors []Interceptor
}

// Tables implements lake.Catalog.
func (c *catalog) Tables(context.Context) ([]engines.TableName, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var names []engines.TableName
	for _, each := range c.tables {
		names = append(names, each.name)
	}
	return names, nil
}

// Load implements lake.Catalog.
func (c *catalog) Load(_ context.Context, name engines.TableName) (lake.Table, error) {
	loaded, exists := c.find(name)
	if !exists {
		return nil, lake.ErrNoTable
	}
	return &table{catalog: c, metadata: loaded}, nil
}

// Close implements lake.Catalog. The tables outlive an engine.
func (c *catalog) Close() error { return nil }

func (c *catalog) find(name engines.TableName) (metadata, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, exists := c.tables[name.Path()]
	return found, exists
}

// create adds an empty table unless the name is taken, and returns the table that then has the name.
func (c *catalog) create(name engines.TableName, layout enginetest.Layout, backupOfRun string) metadata {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, exists := c.tables[name.Path()]; !exists {
		c.tables[name.Path()] = metadata{
			name: name, id: rand.Text(), layout: layout, backupOfRun: backupOfRun,
			folder: filepath.ToSlash(filepath.Join(c.root, url.PathEscape(name.Path()))),
			states: []state{{committed: time.Now()}},
		}
	}
	return c.tables[name.Path()]
}

func (c *catalog) drop(name engines.TableName) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.tables, name.Path())
}

// swap stores a table's next metadata, unless another commit came first.
func (c *catalog) swap(next metadata) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if stored := c.tables[next.name.Path()]; stored.id != next.id || stored.revision != next.revision {
		return lake.ErrConflict
	}
	next.revision++
	c.tables[next.name.Path()] = next
	return nil
}

// sender is swap for onerow's own commits, which a test can intercept.
func (c *catalog) sender(next metadata) lake.Send {
	return func(context.Context) error {
		return c.nextInterceptor()(func() error { return c.swap(next) })
	}
}

func (c *catalog) nextInterceptor() Interceptor {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.interceptors) == 0 {
		return func(land func() error) error { return land() }
	}
	next := c.interceptors[0]
	c.interceptors = c.interceptors[1:]
	return next
}
