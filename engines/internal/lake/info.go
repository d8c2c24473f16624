package lake

import (
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/storage"
)

// Info holds a table's properties, as read from its metadata.
type Info struct {
	// Format is the engine's name.
	Format       string
	Capabilities engines.Capabilities
	ID           string
	Schema       columns.Schema
	Identifier   []string
	// Partitioning is as in engines.Description.
	Partitioning []string
	// Current is the id of the current snapshot, or "" for a table that was never written to.
	Current string

	Store    storage.Store
	Location string
	// New files are written directly into DataFolder and MetadataFolder, which may be the same folder.
	DataFolder, MetadataFolder string
	// MetadataPrefix, if set, maps one of onerow's name prefixes to the prefix that its files have in
	// MetadataFolder. The mapping must preserve prefixes: if a starts with b, the result for a must start with the
	// result for b.
	MetadataPrefix func(namePrefix string) string
	// DeletesPrefix, if set, does the same for what WriteDeletes writes under DataFolder.
	DeletesPrefix func(namePrefix string) string
	// ScratchParent is the folder under which runs keep their scratch files, if that is not Location.
	ScratchParent string

	// CopyOnWrite means that rows are removed by rewriting their files (copy-on-write), unless the run sets a delete
	// mode.
	CopyOnWrite bool
	// RewriteGuards are the reasons why rows must not be removed by rewriting files, and DeletesGuards the reasons
	// why they must not be removed with WriteDeletes.
	RewriteGuards, DeletesGuards []engines.Warning
	// ChangeFeedLabel is set if the table has a change data feed. Removed rows are then also copied to
	// MetadataFolder, with this extra column.
	ChangeFeedLabel *columns.Label
	// Retention is how long the snapshot before a run is kept by default. FileRetention is how long vacuum keeps a
	// file after it was removed from the table.
	Retention, FileRetention time.Duration
	// Guards are the reasons why rows must not be removed or restored. OptimizeGuards and VacuumGuards are the
	// reasons why the table must not be optimized or vacuumed.
	Guards, OptimizeGuards, VacuumGuards []engines.Warning

	// TargetSize is the table's own setting for the size of a data file, or 0.
	TargetSize int64
	// Codec is the name of the table's own Parquet compression, or "".
	Codec string
	// ZstdLevel is the table's own level of compression, or 0.
	ZstdLevel int
	// SortOrder is the table's declared order for the rows within each file.
	SortOrder []columns.SortField
	// ClusterBy holds the ids of the fields by which the table asks to be clustered.
	ClusterBy []int
}
