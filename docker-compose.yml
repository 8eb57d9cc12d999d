# Distributed mode on one machine: `docker compose up --build`. See docs/deploying.md.
# The stores publish no port. Set the variables below in .env.
name: fleetwatch

x-stores: &stores
  FLEETWATCH_KAFKA_BROKERS: kafka:9092
  FLEETWATCH_DATABASE_URL: postgres://fleetwatch:${STORE_PASSWORD:?set it in .env}@postgres/fleetwatch
  FLEETWATCH_CLICKHOUSE_URL: http://fleetwatch:${STORE_PASSWORD:?set it in .env}@clickhouse:8123/fleetwatch
  FLEETWATCH_EXTERNAL_URL: ${EXTERNAL_URL:-http://localhost:8080}
  FLEETWATCH_INGEST_URL: ${INGEST_URL:-https://localhost:4318}

x-role: &role
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: *stores
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}
    # Faults page without it, so no role waits for it to be ready.
    clickhouse: {condition: service_started}
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  gateway:
    <<: *role
    command: [serve, --roles=gateway]
    environment:
      <<: *stores
      FLEETWATCH_TLS_CERT: /tls/cert.pem
      FLEETWATCH_TLS_KEY: /tls/key.pem
    volumes: ["${TLS_DIR:?set it in .env to a folder with cert.pem and key.pem}:/tls:ro"]
    # IPv4 only: Docker forwards IPv6 through a proxy, which hides the sender's address from the allowlist.
    ports: ["0.0.0.0:4318:4318", "0.0.0.0:4317:4317"]
  writer:
    <<: *role
    command: [serve, --roles=writer]
  triage:
    <<: *role
    command: [serve, --roles=triage]
  alerting:
    <<: *role
    command: [serve, --roles=alerting]
  api:
    <<: *role
    command: [serve, --roles=api]
    ports: ["127.0.0.1:8080:8080"]

  kafka:
    image: docker.io/apache/kafka:4.0.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # With one broker, only its disk makes an acknowledged message durable.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 15s
      start_period: 1m
    restart: unless-stopped

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: fleetwatch
      POSTGRES_PASSWORD: ${STORE_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fleetwatch]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  clickhouse:
    image: docker.io/clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_DB: fleetwatch
      CLICKHOUSE_USER: fleetwatch
      CLICKHOUSE_PASSWORD: ${STORE_PASSWORD:?set it in .env}
    volumes: ["clickhouse:/var/lib/clickhouse"]
    ulimits: {nofile: 262144}
    restart: unless-stopped

  # Issues Grafana's token, once.
  grafana-token:
    build: {context: ., dockerfile: deploy/Dockerfile, target: shell}
    environment: *stores
    # Root owns a new volume.
    user: "0"
    entrypoint: [sh, -ec]
    command: ["[ -s /token/viewer ] || fleetwatch token create --role viewer --name Grafana >/token/viewer"]
    volumes: ["grafana-token:/token"]
    depends_on:
      postgres: {condition: service_healthy}

  grafana:
    image: docker.io/grafana/grafana:12.2.0
    entrypoint: [sh, -ec, 'FLEETWATCH_TOKEN=$$(cat /token/viewer) exec /run.sh']
    environment:
      FLEETWATCH_URL: http://api:8080
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
    volumes:
      - grafana:/var/lib/grafana
      - grafana-token:/token:ro
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      grafana-token: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  kafka:
  postgres:
  clickhouse:
  grafana:
  grafana-token:
