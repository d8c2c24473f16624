package lake

import (
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
)

// Info is what a table's metadata says.
type Info struct {
	// Format is the engine's name.
	Format       string
	Capabilities engines.Capabilities
	ID           string
	Schema       columns.Schema
	Identifier   []string
	// Current is the id of the newest state, or "" for a table that was never written to.
	Current string

	Store    storage.Store
	Location string
	// New files go straight into these two folders, which may be the same.
	DataFolder, MetadataFolder string
	// MetadataPrefix, if set, turns the start of a name that we give into the start of the one that
	// the file has in MetadataFolder. A prefix of a name must become a prefix of the other.
	MetadataPrefix func(namePrefix string) string
	// DeletesPrefix, if set, does the same for what WriteDeletes writes under DataFolder.
	DeletesPrefix func(namePrefix string) string
	// ScratchParent is the folder under which runs keep their scratch files, if that is not Location.
	ScratchParent string

	// Rewrites means that rows are removed by writing their files anew, unless the run says otherwise.
	Rewrites bool
	// RewriteGuards are the reasons for which rows must not be removed in that way, and DeletesGuards
	// those for which they must not be removed with WriteDeletes.
	RewriteGuards, DeletesGuards []engines.Warning
	// RemovedLabel is set where the table keeps a feed of its changes. Rows that are removed are
	// then also copied to MetadataFolder, with this column.
	RemovedLabel *columns.Label
	// Retention is how long the state before a run is kept by default, and FileRetention how long
	// vacuum leaves a file that the table no longer has.
	Retention, FileRetention time.Duration
	// Guards are the reasons for which rows must not be removed or put back, and the other two
	// those for which the table must not be optimized, or vacuumed.
	Guards, OptimizeGuards, VacuumGuards []engines.Warning

	// TargetSize is the table's own setting for the size of a data file, or 0.
	TargetSize int64
	// Codec is the name of the table's own Parquet compression, or "".
	Codec string
	// SortOrder is the order in which the table wants each file's rows.
	SortOrder []columns.SortField
}
