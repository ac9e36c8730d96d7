# Needs a .env file beside it: see docs/deployment.md.
x-dagster: &dagster
  build: .
  init: true
  restart: unless-stopped
  environment:
    # SQLAlchemy 2.1 defaults to psycopg 3, on which dagster-postgres cannot store an event.
    DAGSTER_POSTGRES_URL: postgresql+psycopg2://dagster:${POSTGRES_PASSWORD:?set it in .env}@postgres/dagster
  volumes:
    - storage:/opt/dagster/storage
  depends_on:
    code: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: dagster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dagster]
      interval: 5s

  # Sensors and audits run here, so only this service is given tokens.
  code:
    <<: *dagster
    env_file: .env
    volumes:
      - ./deploy/dq-platform.toml:/opt/dagster/dq-platform.toml:ro
      - storage:/opt/dagster/storage
      - reports:/opt/dagster/reports
    depends_on:
      postgres: {condition: service_healthy}

  # Dagster has no login, so both ports stay on loopback until a proxy that has one stands in front.
  webserver:
    <<: *dagster
    command: [dagster-webserver, --host, 0.0.0.0, --port, "3000"]
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/server_info')"]

  daemon:
    <<: *dagster
    command: [dagster-daemon, run]
    # It waits for the webserver, so that one process alone creates the tables.
    depends_on:
      webserver: {condition: service_healthy}
    healthcheck:
      test: [CMD, dagster-daemon, liveness-check]

  reports:
    build: .
    init: true
    restart: unless-stopped
    command: [python, -m, http.server, --directory, /opt/dagster/reports, "3001"]
    ports: ["127.0.0.1:3001:3001"]
    volumes:
      - reports:/opt/dagster/reports:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3001/')"]

volumes:
  postgres:
  reports:
  storage:
