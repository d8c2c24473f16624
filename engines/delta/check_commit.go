package delta

import "context"

// CheckCommit implements lake.CommitChecker.
func (t *table) CheckCommit(ctx context.Context) (string, error) {
	return "Conditional writes work, so no commit overwrites another.", t.catalog.ProbeConditionalWrites(ctx, t.info.Location)
}
