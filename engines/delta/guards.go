package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// setGuards records which operations the table's features and properties forbid, and why.
func (t *table) setGuards(badRetention error) {
	t.info.Guards, t.info.OptimizeGuards = slices.Clone(t.catalog.guards), slices.Clone(t.catalog.guards)
	removing, optimizing, vacuuming := &t.info.Guards, &t.info.OptimizeGuards, &t.info.VacuumGuards
	forbid := func(code, message string, operations ...*[]engines.Warning) {
		for _, guards := range operations {
			*guards = append(*guards, engines.Warning{Code: code, Refuses: true, Message: message})
		}
	}
	if features := t.state.Protocol.UnsupportedWriterFeatures(); len(features) > 0 {
		forbid("table_feature", notImplemented("change", features), removing, optimizing, vacuuming)
	}
	if badRetention != nil {
		forbid("retention", badRetention.Error(), removing, vacuuming)
	}
	if t.state.AppendOnly() {
		forbid("append_only", "The table has appendOnly on, so no row may be removed. Set delta.appendOnly to false first.", removing)
	}
	if !t.state.DeletionVectorsEnabled() {
		forbid("delete_mode", "The table has deletion vectors off, and merge-on-read needs them. "+
			"Leave out --delete-mode, or set delta.enableDeletionVectors to true first.", &t.info.DeletesGuards)
	}
	if t.state.RowTrackingEnabled() {
		forbid("row_tracking", "The table has rowTracking on, and rewriting its files would give rows new ids. "+
			"Set delta.enableDeletionVectors to true, and leave out --delete-mode.", &t.info.RewriteGuards)
		forbid("row_tracking", "The table has rowTracking on, and rewriting its files would give rows new ids. "+
			"Optimize it with an engine that keeps them, such as Spark.", optimizing)
	}
	if t.state.Clustered() {
		forbid("clustering", "The table has liquid clustering, which packing its files would undo. "+
			"Optimize it with the engine that clusters it.", optimizing)
	}
}

func notImplemented(verb string, features []string) string {
	return fmt.Sprintf("To %s this table takes %s, which onerow does not implement. "+
		"Drop the feature from the table, or use an engine that has it.", verb, strings.Join(features, " and "))
}
