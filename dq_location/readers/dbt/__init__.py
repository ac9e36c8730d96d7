"""Reads dbt projects from their files, without running or importing dbt."""
