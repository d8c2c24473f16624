package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
)

// setGuards records which operations the table's features and properties forbid, and why.
func (t *table) setGuards(badRetention error) {
	t.info.Guards, t.info.OptimizeGuards = slices.Clone(t.catalog.Guards), slices.Clone(t.catalog.Guards)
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
	if _, _, canKeepIDs := t.state.RowTrackingColumns(); t.state.RowTrackingEnabled() && !canKeepIDs {
		forbid("row_tracking", "The table has rowTracking on, but names no columns in which a rewritten file could keep its row ids. "+
			"Set delta.enableRowTracking to true again with Spark, which names them.", &t.info.RewriteGuards, optimizing)
	}
}

func notImplemented(verb string, features []string) string {
	return fmt.Sprintf("To %s this table takes %s, which onerow does not implement. "+
		"Drop the feature from the table, or use an engine that has it.", verb, strings.Join(features, " and "))
}
