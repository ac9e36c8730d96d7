gpu_marketplace:
  target: dev
  outputs:
    dev: &duckdb
      type: duckdb
      path: "{{ env_var('WAREHOUSE_PATH', 'warehouse.duckdb') }}"
      # dbt does not know that the seeds back the sources. One thread loads them before any source test.
      threads: 1
    prod: *duckdb
