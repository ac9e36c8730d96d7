version: 2

models:
  - name: stg_customers
    columns:
      - name: customer_id
        data_tests: [unique, not_null]

  - name: stg_gpus
    columns:
      - name: gpu_id
        data_tests: [unique, not_null]
      - name: model_name
        data_tests: [not_null]

  - name: stg_rentals
    columns:
      - name: rental_id
        data_tests: [unique, not_null]
      - name: gpu_id
        data_tests:
          - not_null
          - relationships:
              arguments:
                to: ref('stg_gpus')
                field: gpu_id
      - name: status
        data_tests:
          - not_null
          - accepted_values:
              arguments:
                values: [running, completed, refunded]

  - name: stg_gpu_telemetry
    columns:
      - name: reading_id
        data_tests: [unique, not_null]
