"""Writes remedies in a dbt project's own syntax."""
