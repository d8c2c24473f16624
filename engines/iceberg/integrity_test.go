package iceberg_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

func TestTotalsThatHaveAlwaysBeenWrongAreNoDamage(t *testing.T) {
	f := newFixture(t, icebergtest.Options{}, orders, "1|a|1", "2|a|2", "3|b|1")
	f.python(`
path = table.metadata_location.removeprefix("file://")
metadata = json.load(open(path))
for snapshot in metadata["snapshots"]:
    snapshot["summary"]["total-data-files"] = str(int(snapshot["summary"]["total-data-files"]) + 2)
json.dump(metadata, open(path, "w"))`)
	require.EqualValues(t, 1, f.deduplicate(latestByKey).Removal.RowsToRemove)
	_, err := f.vacuumAll(30 * engines.Day)
	require.NoError(t, err)
	require.Equal(t, "2 3", idsOf(f.store.Rows(t, f.name)))
}
