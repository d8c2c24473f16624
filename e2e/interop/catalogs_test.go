package interop

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/folder"
	"github.com/onerow/onerow/engines/iceberg"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
	"github.com/onerow/onerow/internal/testbed"
)

var hiveServer = &jvm{
	name: "hive",
	arguments: func(t *testing.T, folder, port string) []string {
		return []string{
			"--add-opens=java.base/java.net=ALL-UNNAMED", "-Dlog4j2.configurationFile=" + javaSource("log4j2.properties"),
			"-Djavax.jdo.option.ConnectionURL=jdbc:derby:memory:hive;create=true", "-Dhive.metastore.warehouse.dir=file://" + folder,
			"-Ddatanucleus.schema.autoCreateAll=true", "-Ddatanucleus.connectionPoolingType=HikariCP", "-Dhive.metastore.schema.verification=false",
			"-Dhive.metastore.disallow.incompatible.col.type.changes=false",
			"-cp", testbed.Installed(t, "spark/lib/python3.13/site-packages/pyspark/jars") + "/*", javaSource("HiveServer.java"), port,
		}
	},
	prepare: func(ctx context.Context, url string) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(url, "http://"))
		if err == nil {
			err = conn.Close()
		}
		return err
	},
}

func hiveURI(t *testing.T) string { return strings.Replace(hiveServer.url(t), "http", "thrift", 1) }

func hadoopWarehouse() string { return filepath.Join(home, "hadoop") }

// in returns the format whose tables are in another of Spark's catalogs.
func (f format) in(catalog string, open func(*testing.T) engines.Engine) format {
	f.open, f.names = open, func(table string) (sql, onerow string) {
		return catalog + ".default." + table, catalog + "/default/" + table
	}
	return f
}

func openHive(t *testing.T) engines.Engine {
	engine, err := iceberg.Open(t.Context(), iceberg.Config{Name: "hive", Catalog: map[string]string{"uri": hiveURI(t)}}, resources(t))
	return closeAfter(t, engine, err)
}

func openHadoop(t *testing.T) engines.Engine {
	engine, err := folder.Open(t.Context(), delta.Config{Name: "hadoop", Root: hadoopWarehouse()}, resources(t))
	return closeAfter(t, engine, err)
}

func TestConformanceOnAHiveMetastore(t *testing.T) {
	t.Parallel()
	enginetest.Run(t, icebergtest.NewStore(t, icebergtest.Options{Catalog: map[string]string{"type": "hive", "name": "test", "uri": hiveURI(t)}}))
}

func TestSparkLosesNoCommitInARaceOnAHiveMetastore(t *testing.T) {
	locking := sparkIcebergV2.in("hive", openHive).with("commit.retry.num-retries=50", "commit.retry.min-wait-ms=5")
	eachFormat(t, map[string]format{"with locks": locking, "without": locking.with("engine.hive.lock-enabled=false")}, func(t *testing.T, f format) {
		const commits = 12
		tb, url := f.create(t, "id INT, k INT"), sparkServer.url(t)
		var writer errgroup.Group
		var done atomic.Bool
		writer.Go(func() (err error) {
			defer done.Store(true)
			for i := 0; err == nil && i < commits; i++ {
				_, err = askSpark(t.Context(), url, sparkRequest{SQL: fmt.Sprintf("INSERT INTO %s VALUES (%d, %[2]d), (100 + %[2]d, %[2]d)", tb.sqlName(), i)})
			}
			return err
		})
		action, removals := latest("k"), 0
		action.Table = tb.onerowName()
		for isLast := false; !isLast; {
			isLast = done.Load()
			run, err := enginetest.Deduplicate(t.Context(), tb.onerow, action)
			require.NoError(t, err)
			if run.Removal != nil {
				removals++
			}
			_, err = enginetest.Optimize(t.Context(), tb.onerow, engines.Optimize{Table: action.Table, RewriteAll: true})
			require.NoError(t, err)
		}
		require.NoError(t, writer.Wait())
		require.Greater(t, removals, 1)
		tb.expect("SELECT count(*), count(DISTINCT k), min(id) FROM $t", "12 12 100")
		tb.expect("SELECT count(*) FROM $t.history h JOIN $t.snapshots USING (snapshot_id) WHERE h.is_current_ancestor AND operation = 'append'", "12")
	})
}

func TestIcebergTableIsNamedByItsFolder(t *testing.T) {
	byFolder := sparkIcebergV2.in("hadoop", openHadoop)
	eachFormat(t, map[string]format{"plain": byFolder, "gzip": byFolder.with("write.metadata.compression-codec=gzip")}, func(t *testing.T, f format) {
		tb, action := withOneDuplicate(t, f), latest("k")
		action.Backup = true
		run := tb.dedup(action)
		tb.exec("INSERT INTO $t VALUES (9, 9)")
		tb.expect("SELECT id FROM $t", "2", "3", "9")
		tb.sibling(run.Backup.Table.Name).expect("SELECT id FROM $t", "1", "2", "3")
		tb.undo(run)
		tb.optimize(engines.Optimize{})
		require.Positive(t, tb.vacuum(engines.Vacuum{}, pastRetention).FilesDeleted)
		tb.expect("SELECT id FROM $t", "1", "2", "3", "9")

		original := filepath.Join(hadoopWarehouse(), "default", tb.name)
		require.NoError(t, os.CopyFS(original+"_copy", os.DirFS(original)))
		_, err := tb.onerow.Describe(t.Context(), run.Job.Table.Sibling(tb.name+"_copy"))
		enginetest.RequireKind(t, engines.Refused, err, "says that its files are in")
		require.NoError(t, os.WriteFile(filepath.Join(original, "metadata", "00000-a.metadata.json"), nil, 0o600))
		_, err = tb.onerow.Describe(t.Context(), run.Job.Table)
		enginetest.RequireKind(t, engines.Refused, err, "that a catalog keeps")
	})
}
