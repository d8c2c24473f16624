package delta

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync"
	"syscall"
	"weak"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/internal/deltalog"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/folders"
	"github.com/onerow/onerow/engines/internal/storage"
)

const requestConcurrency = 16

// catalog implements lake.Catalog.
type catalog struct {
	*folders.Root
	connection string
	stores     *storage.Opener
	// states caches each location's latest state through a weak pointer, so that the steps of a run do not each
	// replay the log.
	states sync.Map
}

// OpenCatalog returns the tables under config.Root.
func OpenCatalog(config Config, resources engines.Resources) (lake.Catalog, error) {
	if config.Root == "" {
		return nil, engines.Invalid.Errorf(`The root is empty. Set "root:" to the folder that holds the tables.`)
	}
	stores := storage.NewOpener(resources.Memory)
	root, err := folders.Open(config.Root, stores, config.Storage, config.AllowS3Writes)
	if err != nil {
		return nil, err
	} else if storage.IsLocal(root.Location) {
		root.Store = localStore{}
	}
	return &catalog{Root: root, connection: config.Name, stores: stores}, nil
}

// localStore also removes a run's deletion vector folder once it is empty.
type localStore struct{ storage.Local }

func (s localStore) Remove(ctx context.Context, file string) error {
	err := s.Local.Remove(ctx, file)
	if folder := path.Dir(file); isVectorFolder(folder) {
		_ = s.Local.Remove(ctx, folder) // This fails, harmlessly, if the folder is not empty.
	}
	return err
}

func (c *catalog) Close() error { return c.stores.Close() }

func (c *catalog) Tables(ctx context.Context) (tables []engines.TableName, _ error) {
	paths, err := c.Root.Tables(ctx, deltalog.Folder)
	for _, segments := range paths {
		last := len(segments) - 1
		tables = append(tables, engines.TableName{Connection: c.connection, Namespace: segments[:last:last], Name: segments[last]})
	}
	return tables, err
}

func (c *catalog) logOf(name engines.TableName) (deltalog.Log, error) {
	folder, err := c.Folder(slices.Concat(name.Namespace, []string{name.Name}))
	return deltalog.Log{Store: c.Store, Location: folder}, err
}

func (c *catalog) Load(ctx context.Context, name engines.TableName) (lake.Table, error) {
	return c.load(ctx, name)
}

func (c *catalog) load(ctx context.Context, name engines.TableName) (*table, error) {
	log, err := c.logOf(name)
	if err != nil {
		return nil, err
	}
	var earlier *deltalog.State
	if known, cached := c.states.Load(log.Location); cached {
		earlier = known.(weak.Pointer[deltalog.State]).Value()
	}
	state, err := log.Latest(ctx, earlier)
	if errors.Is(err, deltalog.ErrNoLog) || errors.Is(err, syscall.ENOTDIR) {
		return nil, lake.ErrNoTable
	} else if err != nil {
		return nil, err
	}
	c.states.Store(log.Location, weak.Make(state))
	return newTable(c, name, state)
}
