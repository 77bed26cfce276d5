# The whole stack on one machine. It is not built or run in CI. Put a proxy that speaks HTTPS in front of port 8000.
#   cp deploy/env.example deploy/.env    # and fill it in
#   docker compose -f deploy/compose.yaml up --build -d
name: propflow

x-image: &image
  build: {context: .., dockerfile: deploy/Dockerfile}
  env_file: .env
  environment:
    PUBLIC_URL: ${PUBLIC_URL:?Set PUBLIC_URL in deploy/.env}
    SECRET_KEY: ${SECRET_KEY:?Set SECRET_KEY in deploy/.env}
    DATABASE_URL: postgres://propflow:${POSTGRES_PASSWORD}@postgres/propflow
    REDIS_URL: redis://redis/0
    TEMPORAL_ADDRESS: ${TEMPORAL_ADDRESS:-temporal:7233}
    ACCESS_LOG: "true"
  volumes: ["data:/data"]

x-process: &process
  <<: *image
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  migrate:
    <<: *image
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *process
    command: [web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s

  worker:
    <<: *process
    command: [worker]

  reserved:
    <<: *process
    command: [worker, --reserved]

  sweep:
    <<: *process
    command: [sweep]

  maestro:
    <<: *process
    command: [maestro]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: propflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, propflow]
      interval: 2s
      retries: 30

  # It holds only wake-ups, which the sweep replaces, so it needs no volume.
  redis:
    image: redis:7
    restart: unless-stopped

  # Temporal's development server, with no published port. For a cluster or Temporal Cloud, set TEMPORAL_ADDRESS
  # and remove this service.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command: [server, start-dev, --headless, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.sqlite3]
    volumes: ["temporal:/home/temporal"]

volumes:
  data:
  postgres:
  temporal:
