package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
)

// Before 1.10, Java's expiry takes a snapshot that main's parent links do not reach for one that was
// rolled back, and deletes the files that it added. So nothing that onerow does may leave an old
// snapshot behind a gap in the history.

const allIDs = "SELECT id FROM $t"

// withHistory returns a table in which a run removed row 1, and two appends followed.
func withHistory(t *testing.T) (*table, *enginetest.Driver) {
	// Java deletes by manifest, so the fault shows once a file has moved to a merged one.
	tb := sparkIcebergV2.with("commit.manifest.min-count-to-merge=2").create(t, "id INT, k INT")
	tb.exec("INSERT INTO $t VALUES (1, 1), (2, 1), (3, 3)")
	run := tb.dedup(latest("k"))
	tb.exec("INSERT INTO $t VALUES (4, 4)", "INSERT INTO $t VALUES (5, 5)")
	return tb, run
}

// dropTags does what time does to tags that have a maximum age, and returns their names.
func (tb *table) dropTags() []string {
	tags := lines(tb.query("SELECT name FROM $t.refs WHERE name <> 'main'"))
	for _, tag := range tags {
		tb.exec("ALTER TABLE $t DROP TAG `" + tag + "`")
	}
	return tags
}

func TestOldJavaExpiryKeepsLiveFilesAfterARun(t *testing.T) {
	t.Parallel()
	tb, _ := withHistory(t)

	tb.expireInOldIceberg()
	tags := tb.dropTags()
	tb.expireInOldIceberg()

	tb.expect(allIDs, "2", "3", "4", "5")
	require.Empty(t, tags)
}

func TestOldJavaExpiryKeepsLiveFilesAfterAVacuumThatKeptAnUndo(t *testing.T) {
	t.Parallel()
	tb, _ := withHistory(t)

	tb.vacuum(engines.Vacuum{Retain: "0s", Force: true}, 0)
	tb.dropTags()
	tb.expireInOldIceberg()

	tb.expect(allIDs, "2", "3", "4", "5")
}

// Up to 1.8, Java's REST catalog takes only one snapshot in each update that removes some.
func TestVacuumExpiresManySnapshotsThroughJavasRESTCatalog(t *testing.T) {
	t.Parallel()
	tb, _ := withHistory(t)
	tb.onerow = openRESTCatalog(t)

	require.Equal(t, 3, tb.vacuum(engines.Vacuum{ReleaseUndo: true}, pastRetention).SnapshotsExpired)

	tb.expect("SELECT count(*) FROM $t.snapshots", "1")
	tb.expect(allIDs, "2", "3", "4", "5")
}

// The first release tagged a run's snapshot and its parent, which lets Java's expiry leave a gap after them.
func TestOldJavaExpiryKeepsLiveFilesAfterVacuumRemovedOldTags(t *testing.T) {
	t.Parallel()
	tb, run := withHistory(t)
	tag := "ALTER TABLE $t CREATE TAG `onerow-" + run.Job.RunID
	tb.exec(tag+"-before` AS OF VERSION "+run.Removal.PreviousSnapshot, tag+"-after` AS OF VERSION "+run.Removal.Snapshot)
	tb.expireInOldIceberg()

	require.Equal(t, 2, tb.vacuum(engines.Vacuum{ReleaseUndo: true}, 0).TagsRemoved)
	tb.expireInOldIceberg()

	tb.expect(allIDs, "2", "3", "4", "5")
}
