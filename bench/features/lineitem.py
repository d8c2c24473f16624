"""Has Spark write TPC-H's lineitem as a Delta table, partitioned by year, and then load a fiftieth of it again."""

import os
import sys

import pyspark
from pyspark.sql import SparkSession

jars, source, table = sys.argv[1:]
settings = {
    "driver.memory": "4g",
    "driver.extraClassPath": f"{os.path.dirname(pyspark.__file__)}/jars/*:{jars}/*",
    "driver.host": "127.0.0.1",
    "ui.enabled": "false",
    "sql.warehouse.dir": os.path.dirname(source),
    "sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "sql.files.maxPartitionBytes": "32m",
    "databricks.delta.properties.defaults.enableDeletionVectors": "true",
}
spark = SparkSession.builder.master("local[*]").config(map={f"spark.{key}": value for key, value in settings.items()}).getOrCreate()
rows = spark.read.parquet(source).selectExpr("*", "year(l_shipdate) AS l_shipyear")
for batch in rows, rows.sample(0.02, seed=1):
    batch.write.format("delta").partitionBy("l_shipyear").mode("append").save(table)
spark.stop()
