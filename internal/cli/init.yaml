# onerow's connections. A table is named connection/namespace/table, such as dwh/sales/orders.
# Remove the "# " before the lines that you need. ${NAME} is replaced by an environment variable.
connections:
  # shop:
  #   engine: postgres
  #   url: postgres://onerow@localhost:5432/shop   # The password comes from PGPASSWORD or ~/.pgpass.
  #   read_only: true                              # Allows only scans, until you remove it.

  # dwh:
  #   engine: iceberg
  #   catalog:                                     # The keys of a catalog in .pyiceberg.yaml.
  #     type: rest                                 # Or sql, glue, hive or hadoop.
  #     uri: https://catalog.example.com
  #     credential: ${CATALOG_CREDENTIAL}

  # tables:
  #   engine: delta
  #   root: s3://bucket/tables                     # Or a folder.

  # events:
  #   engine: kafka
  #   brokers: [localhost:9092]

  # ops:                                           # For "notify: ops" in a job.
  #   engine: webhook
  #   url: ${SLACK_WEBHOOK_URL}

# Where a worker, or onerow serve, may write reports.
# reports: ./reports
