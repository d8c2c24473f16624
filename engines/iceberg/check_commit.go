package iceberg

import "context"

// CheckCommit implements lake.CommitChecker.
func (t *loadedTable) CheckCommit(ctx context.Context) (string, error) {
	if pointerBased, isPointerBased := t.connection.catalog.(*pointerCatalog); isPointerBased {
		if database, isSQL := pointerBased.pointerStore.(*sqlPointerStore); isSQL {
			return "The catalog may be updated.", database.checkCommit(ctx)
		}
	}
	return "Not checked, since this catalog shows the right to commit only by a commit.", nil
}
