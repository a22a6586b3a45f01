# Towpath on one host, for Kafka clusters of your own. docs/local-stack.md says how to start it.

x-towpath: &towpath
  build: .
  restart: unless-stopped
  environment:
    DATABASE_URL: postgresql://towpath:${POSTGRES_PASSWORD:?set it in .env}@postgres/towpath
    CELERY_BROKER_URL: redis://valkey:6379/0
    TOWPATH_SECRET_KEY: ${TOWPATH_SECRET_KEY:?set it in .env}
    TOWPATH_URL: ${TOWPATH_URL:-http://localhost:8000}
    TOWPATH_HEARTBEAT_URL: ${TOWPATH_HEARTBEAT_URL:-}
  depends_on:
    migrate: { condition: service_completed_successfully }
    valkey: { condition: service_healthy }

services:
  web:
    <<: *towpath
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *towpath
    command: [worker]
  beat:
    <<: *towpath
    command: [beat]
  watcher:
    <<: *towpath
    command: [watcher]
  migrate:
    <<: *towpath
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: towpath
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, towpath]
      interval: 5s
  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, ""]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s

volumes:
  postgres:
