version: 2

sources:
  - name: marketplace
    description: Replica of the marketplace application's database.
    schema: "{{ target.schema }}_raw"
    config:
      meta:
        owner: data-platform
      loaded_at_field: _loaded_at
      freshness:
        warn_after: {count: 12, period: hour}
        error_after: {count: 24, period: hour}
    tables:
      - name: customers
        columns:
          - name: id
            data_tests: [unique, not_null]
      - name: gpus
        columns:
          - name: id
            data_tests: [unique, not_null]
      - name: rentals
        columns:
          - name: id
            data_tests: [unique, not_null]
      - name: gpu_models
        description: Static catalogue of the GPU models that can be listed.
        config:
          freshness: null
        data_tests: [has_rows]
        columns:
          - name: model_code
            data_tests: [unique, not_null]

  - name: fleet
    description: Readings that the agent on each host sends in.
    schema: "{{ target.schema }}_raw"
    config:
      meta:
        owner: fleet-operations
    tables:
      - name: gpu_telemetry
        config:
          loaded_at_field: _loaded_at
          freshness:
            warn_after: {count: 6, period: hour}
        columns:
          - name: id
            data_tests: [not_null]
