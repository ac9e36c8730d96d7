name: Nightly warehouse build

on:
  schedule:
    - cron: "30 2 * * *"
  workflow_dispatch:

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install dbt
        run: pip install "dbt-core>=1.11,<1.12" dbt-duckdb
      - name: Land the raw tables
        run: dbt seed --target prod
      - name: Check the feeds
        run: dbt source freshness --target prod
      - name: Build and test
        run: dbt build --target prod --exclude tag:finance
      - name: Finance controls
        run: dbt test --target prod --select tag:finance | tee finance-controls.log
