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
	// mostLevels is how far below the root a listing looks. A table can be named at any depth.
	mostLevels     = 5
	requestsAtOnce = 16
)

// catalog implements lake.Catalog.
type catalog struct {
	*root
	connection string
	// states holds each location's last state, weakly, which spares a run's steps a replay each.
	states sync.Map
}

func (c *catalog) Close() error { return c.close() }

func (c *catalog) Tables(ctx context.Context) (tables []engines.TableName, err error) {
	folders, err := c.store.Folders(ctx, c.location+"/")
	for level := 1; err == nil && len(folders) > 0 && level <= mostLevels; level++ {
		isTable, below := make([]bool, len(folders)), make([][]string, len(folders))
		err = parallel.Each(ctx, requestsAtOnce, parallel.Indexes(len(folders)), func(ctx context.Context, i int) (err error) {
			if isTable[i], below[i], err = c.lookInto(ctx, folders[i]); errors.Is(err, fs.ErrPermission) {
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

// lookInto looks neither below a table, nor below what seems to be a partition of plain Parquet files.
func (c *catalog) lookInto(ctx context.Context, folder string) (isTable bool, below []string, err error) {
	name, log := storage.Base(folder), storage.Join(folder, deltalog.Folder)
	if strings.HasPrefix(name, ".") {
		return false, nil, nil
	}
	logs, err := c.store.Folders(ctx, log)
	if isTable = slices.Contains(logs, log); err != nil || isTable || strings.Contains(name, "=") {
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

// logOf refuses a name that would lead out of the root.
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
