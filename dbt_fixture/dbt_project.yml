name: gpu_marketplace
version: "1.0.0"
profile: gpu_marketplace
require-dbt-version: ">=1.10.5"

flags:
  send_anonymous_usage_stats: false

models:
  gpu_marketplace:
    staging:
      +materialized: view
    marts:
      +materialized: table

# The seeds stand in for the tables that the loaders land, so each load stamps its rows as a loader would.
seeds:
  gpu_marketplace:
    +schema: raw
    landed:
      +post-hook: "update {{ this }} set _loaded_at = now() at time zone 'utc'"
