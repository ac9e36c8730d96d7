"""Runs an `expectations.yaml` against a real database and profiles the data."""
