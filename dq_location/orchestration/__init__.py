"""The Dagster shell: assets, checks, sensors and schedules."""
