storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

concurrency:
  runs:
    max_concurrent_runs: 4
    # One audit of a repository at a time, so that its history stays in order.
    tag_concurrency_limits:
      - key: dq-scan/repository
        value: {applyLimitPerUniqueValue: true}
        limit: 1

# Fails a run that outlasts its time limit, as one whose container died does, after which
# the commit sensor tries the commit again.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30

retention:
  sensor:
    purge_after_days: 7

telemetry:
  enabled: false
nux:
  enabled: false
