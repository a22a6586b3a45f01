# Towpath on one host. docs/deploying.md says how to make ./secrets and start it.
name: towpath

x-image: &image
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  DATABASE_URL: postgresql://towpath@postgres/towpath
  DATABASE_PASSWORD_FILE: /run/secrets/postgres-password
  CELERY_BROKER_URL: redis://valkey/0
  TOWPATH_SECRET_KEY_FILE: /run/secrets/secret-key
  TOWPATH_ENCRYPTION_KEYS_FILE: /run/secrets/encryption-keys
  TOWPATH_AUDIT_HEADS: ${TOWPATH_AUDIT_HEADS:-file:/home/towpath/audit-heads}

x-towpath: &towpath
  <<: *image
  restart: unless-stopped
  environment: *environment
  env_file: [{ path: towpath.env, required: false }] # Any other setting, such as TOWPATH_URL.
  secrets: [postgres-password, secret-key, encryption-keys]
  networks: [default, private]
  volumes: ["heads:/home/towpath"]
  depends_on:
    migrate: { condition: service_completed_successfully }
    valkey: { condition: service_healthy }

x-health: &health
  interval: 10s
  timeout: 10s
  start_period: 60s

services:
  web:
    <<: *towpath
    command: [web]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck: { <<: *health, test: [CMD, towpath-server, health, web] }
  worker:
    <<: *towpath
    command: [worker]
    stop_grace_period: 30s
    healthcheck: { <<: *health, test: [CMD, towpath-server, health, worker] }
  beat:
    <<: *towpath
    command: [beat]
    healthcheck: { <<: *health, test: [CMD, towpath-server, health, beat] }
  watcher:
    <<: *towpath
    command: [watcher]
    healthcheck: { <<: *health, test: [CMD, towpath-server, health, watcher] }

  migrate:
    <<: *towpath
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }
  first-admin:
    <<: *towpath
    command: [create_admin, admin, --password-file, /run/secrets/admin-password]
    restart: "no"
    secrets: [postgres-password, secret-key, encryption-keys, admin-password]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: towpath
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres-password
    secrets: [postgres-password]
    networks: [private]
    shm_size: 256mb
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, towpath]
  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, ""]
    networks: [private]
    healthcheck: { <<: *health, test: [CMD, valkey-cli, -e, ping] }

  # One broker to try Towpath on: kafka:9092 for the containers, localhost:9094 for the host.
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093,HOST://0.0.0.0:9094
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092,HOST://localhost:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9094:9094"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "127.0.0.1:9092"]

  # A shop on live traffic: docker compose up demo. Any of its logins can become any other, so it
  # has a database of its own, in its volume, and none of the secrets.
  demo:
    <<: *image
    profiles: [demo]
    command: [demo]
    environment:
      KAFKA_BOOTSTRAP_SERVERS: kafka:9092
      PORT: 8001
      TOWPATH_HOME: /home/towpath/demo
    ports: ["127.0.0.1:8001:8001"]
    volumes: ["demo:/home/towpath"]
    stop_grace_period: 40s
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck: { <<: *health, start_period: 10m, test: [CMD, towpath-server, health, web] }

networks:
  default:
  private: { internal: true }

secrets:
  admin-password: { file: secrets/admin-password }
  encryption-keys: { file: secrets/encryption-keys }
  postgres-password: { file: secrets/postgres-password }
  secret-key: { file: secrets/secret-key }

volumes:
  demo:
  heads:
  kafka:
  postgres:
