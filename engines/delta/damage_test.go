package delta_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
)

// The history has the versions 0 to 6, of which onerow commits 3 and 5.
func kindOfFile(path string) string {
	switch name := filepath.Base(path); {
	case name == "_last_checkpoint":
		return "last checkpoint"
	case strings.HasSuffix(name, ".checkpoint.parquet"):
		return "checkpoint"
	case strings.HasSuffix(name, "3.json"), strings.HasSuffix(name, "5.json"):
		return "our commit"
	case strings.HasSuffix(name, ".json"):
		return "their commit"
	case strings.HasSuffix(name, ".bin"):
		return "deletion vector"
	case strings.Contains(path, "_change_data"):
		return "change data"
	case strings.HasPrefix(name, "onerow-"):
		return "our data"
	}
	return "their data"
}

// isLostEnd reports whether the newest commit is lost with no checksum file or checkpoint to show that it existed.
func isLostEnd(file enginetest.DamagedFile) bool {
	return file.Kind == "their commit" && file.Newest && file.Damage == enginetest.Removed
}

// isUndetectable adds a flipped bit where there is no checksum: in another writer's commit, in our
// own commit's first line, in a Parquet footer or page header, or in a page that delta-rs wrote.
func isUndetectable(file enginetest.DamagedFile) bool {
	if file.Damage == enginetest.Flipped {
		return file.Kind != "deletion vector" && file.Kind != "last checkpoint"
	}
	return isLostEnd(file) || file.Damage == enginetest.FlippedInPage && file.Kind == "their data"
}

func TestDamageGivesTheRightResultOrNamesTheFile(t *testing.T) {
	for name, property := range map[string]string{"deletion vectors": deltatest.DeletionVectors, "rewriting": deltatest.ChangeDataFeed} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := deltatest.NewStore(t, deltatest.Options{Properties: map[string]string{property: "true", "delta.checkpointInterval": "5"}})
			enginetest.RunDamage(t, store, enginetest.Format{
				Root: store.Root, KindOf: kindOfFile, Undetectable: isUndetectable, LosesFiles: isLostEnd,
			}, uint64(len(name)))
		})
	}
}

func TestFilesThatAnotherWriterCleanedUpAreNoDamage(t *testing.T) {
	enginetest.RunCleanUpMeanwhile(t, deltatest.NewStore(t, deltatest.Options{}))
}
