# A stack to try onerow on. Its passwords are public, and its ports are on loopback only.
#
#   docker compose up --wait
#   TEMPORAL_ADDRESS=localhost:7233 onerow dedup shop/public/orders --keys order_id --latest updated_at
#
# Temporal's UI is at http://localhost:8233.
name: onerow

x-s3-credentials: &s3-credentials
  AWS_ACCESS_KEY_ID: onerow
  AWS_SECRET_ACCESS_KEY: onerow-secret
  AWS_REGION: us-east-1

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 24

services:
  temporal:
    image: temporalio/temporal:1.7.0
    command: [server, start-dev, --ip, 0.0.0.0, --db-filename, /home/temporal/history.db]
    ports: ["127.0.0.1:7233:7233", "127.0.0.1:8233:8233"]
    volumes: ["temporal:/home/temporal"]
    healthcheck:
      <<: *health
      test: [CMD, temporal, operator, namespace, describe, --namespace, default]

  postgres:
    image: postgres:15.18
    environment:
      POSTGRES_USER: onerow
      POSTGRES_PASSWORD: onerow
      POSTGRES_DB: shop
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./examples/compose/orders.sql:/docker-entrypoint-initdb.d/orders.sql:ro
    healthcheck:
      <<: *health
      # Over TCP, since the server that runs the first SQL listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, onerow, --dbname, shop]

  storage:
    image: chrislusf/seaweedfs:4.18
    # SeaweedFS has a catalog too, but that loses commits which arrive together.
    command: [server, -s3, -s3.port.iceberg=0, -ip=storage, -ip.bind=0.0.0.0]
    environment: *s3-credentials
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["storage:/data"]
    healthcheck:
      <<: *health
      # Healthy means that the bucket is there, so the check makes it.
      test:
        - CMD-SHELL
        - >-
          wget -q -O /dev/null http://127.0.0.1:8333/healthz &&
          { wget -q -O /dev/null http://127.0.0.1:8888/buckets/lake/ ||
          { echo 's3.bucket.create -name lake' | weed shell -master=127.0.0.1:9333; false; }; }

  catalog:
    image: apache/iceberg-rest-fixture:1.10.1
    environment:
      <<: *s3-credentials
      CATALOG_URI: jdbc:sqlite:/home/iceberg/catalog.db?journal_mode=WAL
      CATALOG_WAREHOUSE: s3://lake/
      CATALOG_IO__IMPL: org.apache.iceberg.aws.s3.S3FileIO
      CATALOG_S3_ENDPOINT: http://storage:8333
      CATALOG_S3_PATH__STYLE__ACCESS: "true"
    ports: ["127.0.0.1:8181:8181"]
    volumes: ["catalog:/home/iceberg"]
    depends_on:
      storage: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8181/v1/config"]

  kafka:
    image: apache/kafka:4.0.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      # One broker can hold only one replica.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:19092", --list]

  worker:
    build: .
    environment:
      <<: *s3-credentials
      TEMPORAL_ADDRESS: temporal:7233
      ONEROW_CONFIG: /etc/onerow.yaml
      SHOP_URL: postgres://onerow:onerow@postgres/shop
    volumes: ["./examples/compose/onerow.yaml:/etc/onerow.yaml:ro"]
    stop_grace_period: 30s
    depends_on:
      temporal: {condition: service_healthy}
      postgres: {condition: service_healthy}
      catalog: {condition: service_healthy}
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *health
      # A round trip through Temporal and a worker. Each one leaves a workflow in the history.
      test: [CMD, onerow, tables, shop]
      interval: 10m
      start_period: 2m
      start_interval: 3s
      retries: 2

volumes:
  temporal:
  postgres:
  storage:
  catalog:
