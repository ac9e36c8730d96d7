FROM python:3.11-slim-bookworm AS build

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY dq_location dq_location
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt ".[deploy]"


FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 dagster \
    && install --directory --owner dagster /opt/dagster /opt/dagster/reports /opt/dagster/storage

COPY --from=build /opt/venv /opt/venv
COPY dbt_fixture /opt/example/dbt_fixture
COPY deploy/ /opt/dagster/

ENV PATH=/opt/venv/bin:$PATH \
    DAGSTER_HOME=/opt/dagster \
    DQ_SCAN_PLATFORM=/opt/dagster/dq-platform.toml
USER 10001
WORKDIR /opt/dagster

# The image is a code server. compose.yaml runs the webserver and the daemon from it too.
EXPOSE 4000
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s \
    CMD ["dagster", "api", "grpc-health-check", "--port", "4000"]
CMD ["dagster", "code-server", "start", "--host", "0.0.0.0", "--port", "4000", "--module-name", "dq_location.definitions"]
