package delta

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"
	"weak"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/internal/deltalog"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

const (
	// maxListDepth is how many levels below the root Tables searches. A deeper table can still be loaded by name.
	maxListDepth       = 5
	requestConcurrency = 16
)

// catalog implements lake.Catalog.
type catalog struct {
	*root
	connection string
	// states caches each location's latest state through a weak pointer, so that the steps of a run do not each
	// replay the log.
	states sync.Map
}

func (c *catalog) Close() error { return c.close() }

func (c *catalog) Tables(ctx context.Context) (tables []engines.TableName, err error) {
	folders, err := c.store.Folders(ctx, c.location+"/")
	for level := 1; err == nil && len(folders) > 0 && level <= maxListDepth; level++ {
		isTable, below := make([]bool, len(folders)), make([][]string, len(folders))
		err = parallel.Each(ctx, requestConcurrency, parallel.Indexes(len(folders)), func(ctx context.Context, i int) (err error) {
			if isTable[i], below[i], err = c.inspectFolder(ctx, folders[i]); errors.Is(err, fs.ErrPermission) {
				return nil // Such as lost+found.
			}
			return err
		})
		for i, folder := range folders {
			if isTable[i] {
				tables = append(tables, c.nameOf(folder))
			}
		}
		folders = slices.Concat(below...)
	}
	return tables, err
}

// inspectFolder reports whether a folder is a table, and otherwise returns its subfolders. It does not descend
// into a table, or into what looks like a Hive-style partition of plain Parquet files.
func (c *catalog) inspectFolder(ctx context.Context, folder string) (isTable bool, below []string, err error) {
	name, log := storage.Base(folder), storage.Join(folder, deltalog.Folder)
	if strings.HasPrefix(name, ".") {
		return false, nil, nil
	}
	logs, err := c.store.Folders(ctx, log)
	isTable = slices.Contains(logs, log)
	if err != nil || isTable || strings.Contains(name, "=") {
		return isTable, nil, err
	}
	below, err = c.store.Folders(ctx, folder+"/")
	return false, below, err
}

func (c *catalog) nameOf(folder string) engines.TableName {
	segments := strings.Split(strings.TrimPrefix(folder, c.location+"/"), "/")
	last := len(segments) - 1
	return engines.TableName{Connection: c.connection, Namespace: segments[:last:last], Name: segments[last]}
}

// logOf returns a table's log. It rejects a name that would escape the root.
func (c *catalog) logOf(name engines.TableName) (deltalog.Log, error) {
	segments := slices.Concat(name.Namespace, []string{name.Name})
	for _, segment := range segments {
		if strings.Trim(segment, ".") == "" || strings.ContainsAny(segment, "/\\\x00") {
			return deltalog.Log{}, lake.ErrNoTable
		}
	}
	return deltalog.Log{Store: c.store, Location: storage.Join(c.location, segments...)}, nil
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
