package engines

import "context"

// Watcher is an engine whose tables have commits that can be followed.
type Watcher interface {
	// Watch returns a function that gives the id of the table's current snapshot or version. Calling that costs one
	// check of the table's metadata.
	Watch(ctx context.Context, run Run) (current func(context.Context) (string, error), err error)
}
