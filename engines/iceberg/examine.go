package iceberg

import "context"

// CheckCommit implements lake.CommitChecker.
func (t *loadedTable) CheckCommit(ctx context.Context) (string, error) {
	if pointing, points := t.connection.catalog.(*pointerCatalog); points {
		if database, isSQL := pointing.register.(*sqlRegister); isSQL {
			return "The catalog may be updated.", database.checkCommit(ctx)
		}
	}
	return "Not checked, since this catalog shows the right to commit only by a commit.", nil
}
