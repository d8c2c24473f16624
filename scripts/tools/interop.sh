#!/usr/bin/env bash
# Installs the Java engines that e2e/interop runs against. docs/storage.md lists these versions.
set -euo pipefail
source "$(dirname "$0")/common.sh"

# Trino brings the JDK that all the engines run on.
conda trino trino-server=434
conda spark python=3.13 pyspark=4.1.2
maven spark-formats \
  org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0 \
  io.delta:delta-spark_4.1_2.13:4.4.1 \
  org.postgresql:postgresql:42.7.7
maven iceberg-1.8 \
  org.apache.iceberg:iceberg-core:1.8.1 \
  org.apache.iceberg:iceberg-core:1.8.1:tests \
  org.eclipse.jetty:jetty-servlet:11.0.24 \
  org.apache.hadoop:hadoop-client-api:3.4.1 \
  org.apache.hadoop:hadoop-client-runtime:3.4.1 \
  org.postgresql:postgresql:42.7.7
