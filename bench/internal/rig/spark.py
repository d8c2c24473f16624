"""Times one Spark job on an Iceberg table of these Parquet files, without Spark's start or the making of the table."""

import json
import os
import sys
import tempfile
import time

import pyspark
from pyspark.sql import SparkSession

STATEMENTS = {
    "dedup": """MERGE INTO lake.bench.t t
        USING (SELECT {keys} AS k, max(updated_at) AS latest FROM lake.bench.t GROUP BY 1 HAVING count(*) > 1) d
        ON t.{keys} = d.k AND t.updated_at < d.latest WHEN MATCHED THEN DELETE""",
    "merge": """MERGE INTO lake.bench.t t USING parquet.`{batch}` b ON t.{keys} = b.{keys}
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
    "optimize": "CALL lake.system.rewrite_data_files('bench.t')",
}

jars, job, keys, batch, *files = sys.argv[1:]
with tempfile.TemporaryDirectory(dir=os.path.dirname(os.path.dirname(files[0]))) as scratch:
    os.mkdir(f"{scratch}/files")
    for number, path in enumerate(files):
        os.link(path, f"{scratch}/files/{number}.parquet")
    settings = {
        "driver.memory": "8g",
        # Spark's own libraries come first, because the formats bring other versions of some.
        "driver.extraClassPath": f"{os.path.dirname(pyspark.__file__)}/jars/*:{jars}/*",
        "driver.host": "127.0.0.1",
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "local.dir": scratch,
        "sql.warehouse.dir": scratch,
        "sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
        "sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "sql.catalog.lake.type": "hadoop",
        "sql.catalog.lake.warehouse": scratch,
    }
    spark = SparkSession.builder.master("local[*]").config(map={f"spark.{key}": value for key, value in settings.items()}).getOrCreate()
    source = f"parquet.`{scratch}/files`"
    properties = "'write.merge.mode' = 'merge-on-read'"
    spark.sql(f"CREATE TABLE lake.bench.t USING iceberg TBLPROPERTIES ({properties}) AS SELECT * FROM {source} LIMIT 0")
    spark.sql(f"CALL lake.system.add_files('bench.t', '{source}')")
    began = time.perf_counter()
    spark.sql(STATEMENTS[job].format(keys=keys, batch=batch)).collect()
    seconds = time.perf_counter() - began
    summary = spark.sql("SELECT summary FROM lake.bench.t.snapshots ORDER BY committed_at DESC").first()[0]
    spark.stop()
print(json.dumps({"seconds": seconds, "rows": int(summary.get("added-position-deletes", 0)), "bytes": int(summary["added-files-size"])}))
