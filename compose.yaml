# Fanline on one machine. See docs/deploy.md.
name: fanline

x-fanline: &fanline
  build: .
  env_file: .env # any setting may go there
  environment:
    FANLINE_POSTGRES_URL: postgres://fanline:${STORE_PASSWORD:?make one with openssl rand -hex 32}@postgres:5432/fanline
    FANLINE_REDIS_URL: redis://default:${STORE_PASSWORD}@redis:6379/0
    FANLINE_API_KEYS: ${FANLINE_API_KEYS:?make one with openssl rand -hex 32}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  api:
    <<: *fanline
    command: [api]
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *fanline
    command: [worker]

  scheduler:
    <<: *fanline
    command: [scheduler]

  migrate:
    <<: *fanline
    command: [fanline, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:18
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: fanline
      POSTGRES_PASSWORD: ${STORE_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    restart: unless-stopped
    healthcheck: # over TCP, because the first start runs a temporary server on the socket alone
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fanline]
      interval: 2s
      retries: 30

  redis: # nothing here needs saving; it holds the queues, and an evicted job is late
    image: redis:8
    command: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, noeviction, --requirepass, "${STORE_PASSWORD}"]
    restart: unless-stopped

volumes:
  postgres:
