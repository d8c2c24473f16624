# The worker's connections in docker-compose.yml.
connections:
  shop:
    engine: postgres
    url: ${SHOP_URL}
  dwh:
    engine: iceberg
    catalog:
      type: rest
      uri: http://catalog:8181
      s3:
        endpoint: http://storage:8333
        region: ${AWS_REGION}
        access-key-id: ${AWS_ACCESS_KEY_ID}
        secret-access-key: ${AWS_SECRET_ACCESS_KEY}
  bus:
    engine: kafka
    brokers: ["kafka:19092"]
