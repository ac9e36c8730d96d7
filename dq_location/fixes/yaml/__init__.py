"""Edits YAML as text, so that all else in a file stays as it was written."""
