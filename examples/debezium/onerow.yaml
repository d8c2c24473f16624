connections:
  dwh:
    engine: iceberg
    catalog:
      name: dwh
      type: sql
      uri: sqlite:///${PWD}/catalog.db
