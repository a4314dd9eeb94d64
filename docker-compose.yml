name: softgauge

x-lasting: &lasting
  restart: unless-stopped
  stop_grace_period: 30s
  logging:
    driver: local
    options: { max-size: 20m, max-file: "5" }

x-softgauge: &softgauge
  <<: *lasting
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Any SOFTGAUGE_* setting can go in this file.
  env_file:
    - { path: .env, required: false }
  environment:
    SOFTGAUGE_DATABASE_URL: ${SOFTGAUGE_DATABASE_URL:-postgresql://softgauge@postgres/softgauge}
    PGPASSFILE: /secrets/pgpass
  depends_on:
    postgres: { condition: service_healthy }

services:
  # Makes the database's password at the first start, and ends.
  setup:
    build: .
    network_mode: none
    healthcheck: { disable: true }
    volumes: ["secrets:/secrets"]
    command:
      - sh
      - -ec
      - |
        umask 077
        cd /secrets
        [ -s password ] || python -c "import secrets; print(secrets.token_hex(32))" > password
        echo "postgres:*:*:softgauge:$$(cat password)" > pgpass
        echo "Once the API is ready, this prints the admin key: docker compose exec api cat admin.key"

  postgres:
    <<: *lasting
    image: postgres:17-bookworm
    environment:
      POSTGRES_USER: softgauge
      POSTGRES_PASSWORD_FILE: /secrets/password
    # An API process or a worker holds up to 15.
    command: ["postgres", "-c", "max_connections=300"]
    volumes: ["database:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    healthcheck:
      # Over TCP, which the server that only sets the database up does not answer.
      test: ["CMD", "pg_isready", "-q", "-h", "127.0.0.1", "-U", "softgauge"]
      interval: 2s
      start_period: 120s
    depends_on:
      setup: { condition: service_completed_successfully }

  api:
    <<: *softgauge
    command: ["softgauge", "serve", "--host", "0.0.0.0", "--workers", "0"]
    ports: ["${LISTEN_ON:-127.0.0.1}:${PORT:-8000}:8000"]
    volumes: ["home:/data", "secrets:/secrets:ro"]

  worker:
    <<: *softgauge
    command: ["softgauge", "worker", "--workers", "1"]
    # Workers with one host name share that host's cores.
    hostname: workers
    deploy: { replicas: 2 }
    healthcheck: { disable: true }
    volumes: ["secrets:/secrets:ro"]

volumes:
  database:
  home:
  secrets:
