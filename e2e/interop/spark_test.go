package interop

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/onerow/onerow/internal/testbed"
)

var sparkServer = &jvm{
	name: "spark",
	arguments: func(t *testing.T, folder, port string) []string {
		oldIceberg.url(t)
		var arguments []string
		for _, name := range strings.Fields("java.lang java.lang.invoke java.io java.net java.nio java.util java.util.concurrent " +
			"java.util.concurrent.atomic sun.nio.ch sun.nio.cs sun.util.calendar") {
			arguments = append(arguments, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
		}
		for _, setting := range sparkSettings(t, folder) {
			arguments = append(arguments, "-Dspark."+setting)
		}
		jars := testbed.Installed(t, "spark/lib/python3.13/site-packages/pyspark/jars") + "/*" + ":" + testbed.Installed(t, "spark-formats/jars") + "/*"
		return append(arguments, "-Dlog4j2.configurationFile="+javaSource("log4j2.properties"), "-cp", jars, javaSource("SparkServer.java"), port)
	},
	prepare: func(ctx context.Context, url string) error {
		_, err := askSpark(ctx, url, sparkRequest{SQL: "SHOW NAMESPACES IN " + catalogName})
		return err
	},
}

func sparkSettings(t *testing.T, folder string) []string {
	catalog := "sql.catalog." + catalogName
	return []string{
		"master=local[2]", "driver.host=127.0.0.1", "driver.bindAddress=127.0.0.1", "ui.enabled=false", "sql.warehouse.dir=" + folder,
		"sql.session.timeZone=UTC", "sql.datetime.java8API.enabled=true",
		"sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension",
		"sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
		catalog + "=org.apache.iceberg.spark.SparkCatalog", catalog + ".type=jdbc", catalog + ".jdbc.schema-version=V1",
		catalog + ".uri=" + jdbcURI(t), catalog + ".warehouse=file://" + warehouse(), catalog + ".cache-enabled=false",
		"sql.catalog.hive=org.apache.iceberg.spark.SparkCatalog", "sql.catalog.hive.uri=" + hiveURI(t), "sql.catalog.hive.cache-enabled=false",
		"sql.catalog.hadoop=org.apache.iceberg.spark.SparkCatalog", "sql.catalog.hadoop.type=hadoop", "sql.catalog.hadoop.cache-enabled=false",
		"sql.catalog.hadoop.warehouse=" + hadoopWarehouse(),

		// Dates before 1582 are stored as they are.
		"sql.parquet.datetimeRebaseModeInWrite=CORRECTED", "sql.parquet.int96RebaseModeInWrite=CORRECTED",
		// Maintenance may delete files of any age.
		"databricks.delta.retentionDurationCheck.enabled=false",

		// The tables are tiny, so what counts is the fixed cost of a job.
		"default.parallelism=1", "sql.shuffle.partitions=1", "databricks.delta.snapshotPartitions=1",
		"sql.sources.parallelPartitionDiscovery.parallelism=1", "sql.adaptive.enabled=false",
		"sql.codegen.wholeStage=false", "sql.codegen.factoryMode=NO_CODEGEN", "sql.constraintPropagation.enabled=false",
		"sql.ui.explainMode=simple", "sql.maxPlanStringLength=200", "ui.retainedJobs=1", "ui.retainedStages=1", "sql.ui.retainedExecutions=1",
		"shuffle.compress=false", "broadcast.compress=false", "broadcast.checksum=false", "sql.artifact.isolation.enabled=false",
		"buffer.pageSize=256k",
	}
}

// sparkRequest is the Request of SparkServer.java.
type sparkRequest struct {
	SQL        string            `json:"sql,omitempty"`
	Format     string            `json:"format,omitempty"`
	Stream     string            `json:"stream,omitempty"`
	Options    map[string]string `json:"options,omitzero"`
	Checkpoint string            `json:"checkpoint,omitempty"`
}

func askSpark(ctx context.Context, url string, request sparkRequest) ([]row, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, err := call[[][]*string](ctx, http.MethodPost, url, string(body), http.Header{})
	rows := make([]row, len(reply))
	for i, values := range reply {
		for _, value := range values {
			switch {
			case value == nil:
				rows[i] = append(rows[i], null)
			case *value == null:
				rows[i] = append(rows[i], strconv.Quote(*value))
			default:
				rows[i] = append(rows[i], *value)
			}
		}
	}
	return rows, err
}

var spark = &sqlEngine{run: func(t *testing.T, statement string) ([]row, error) {
	return askSpark(t.Context(), sparkServer.url(t), sparkRequest{SQL: statement})
}}
