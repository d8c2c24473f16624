package iceberg_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

func kindOfFile(path string) string {
	switch name := filepath.Base(path); {
	case strings.HasSuffix(name, ".json"):
		return "metadata"
	case strings.HasPrefix(name, "snap-"):
		return "manifest list"
	case strings.HasSuffix(name, ".avro"):
		return "manifest"
	case strings.HasSuffix(name, ".puffin"):
		return "deletion vector"
	case strings.Contains(name, "deletes"):
		return "position deletes"
	case strings.HasPrefix(name, "onerow-"):
		return "our data"
	}
	return "their data"
}

// isUndetectable is a flipped bit where there is no checksum: in the JSON of the metadata, in Avro's
// deflated blocks, in a Parquet footer or page header, or in a page that the other writer wrote.
func isUndetectable(file enginetest.DamagedFile) bool {
	return file.Damage == enginetest.Flipped && file.Kind != "deletion vector" || file.Damage == enginetest.FlippedInPage && file.Kind == "their data"
}

// uncachedStore reconnects to the catalog for each read, since SQLite's cache does not expect its file to be set back.
type uncachedStore struct{ *icebergtest.Store }

func (s uncachedStore) Rows(t testing.TB, table engines.TableName) []enginetest.Row {
	s.Run(t, engines.TableName{Namespace: table.Namespace, Name: "none"}, "catalog.engine.dispose()")
	return s.Store.Rows(t, table)
}

func TestDamageGivesTheRightResultOrNamesTheFile(t *testing.T) {
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			store := icebergtest.NewStore(t, icebergtest.Options{FormatVersion: version, Properties: mergeOnRead, Catalog: map[string]string{
				"type": "sql", "name": "test", "uri": "sqlite:///" + filepath.Join(root, "catalog.db"), "warehouse": "file://" + root,
			}})
			enginetest.RunDamage(t, uncachedStore{store}, enginetest.Format{Root: root, KindOf: kindOfFile, Undetectable: isUndetectable}, uint64(version))
		})
	}
}

func TestFilesThatAnotherWriterCleanedUpAreNoDamage(t *testing.T) {
	enginetest.RunCleanUpMeanwhile(t, icebergtest.NewStore(t, icebergtest.Options{}))
}
