version: 2

models:
  - name: dim_gpus
    description: One row per GPU that a host has listed.
    config:
      meta:
        owner: fleet-operations
    columns:
      - name: gpu_id
        data_tests: [unique, not_null]
      - name: memory_gb
        data_tests:
          - accepted_values:
              arguments:
                values: ["24", "48", "80"]

  - name: fct_gpu_telemetry
    description: One row per reading.
    config:
      meta:
        owner: fleet-operations
    columns:
      - name: reading_id
        data_tests:
          - not_null
          - unique:
              config:
                where: "recorded_at >= current_date - interval 3 day"
      - name: gpu_id
        data_tests:
          - not_null
          - relationships:
              arguments:
                to: ref('dim_gpus')
                field: gpu_id
      - name: temperature_c
        data_tests:
          - within_range:
              arguments:
                min_value: 10
                max_value: 90
              config:
                severity: warn

  - name: gpu_utilization_daily
    description: One row per GPU and day.
    config:
      meta:
        owner: fleet-operations
    data_tests:
      - unique_together:
          arguments:
            columns: [gpu_id, usage_date]
    columns:
      - name: gpu_id
        data_tests:
          - not_null
          - relationships:
              arguments:
                to: ref('dim_gpus')
                field: gpu_id
      - name: usage_date
        data_tests: [not_null]

unit_tests:
  - name: readings_roll_up_by_day
    model: gpu_utilization_daily
    overrides:
      macros:
        is_incremental: false
    given:
      - input: ref('fct_gpu_telemetry')
        rows:
          - {gpu_id: 1, recorded_at: "2025-03-01 06:00:00", utilization_pct: 90, energy_wh: 600}
          - {gpu_id: 1, recorded_at: "2025-03-01 18:00:00", utilization_pct: 80, energy_wh: 500}
    expect:
      rows:
        - {gpu_id: 1, usage_date: "2025-03-01", readings: 2, energy_wh: 1100}
