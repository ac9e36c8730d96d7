"""What each dbt command of a job builds and tests."""
