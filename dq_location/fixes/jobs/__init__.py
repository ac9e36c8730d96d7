"""Edits the automation that runs tests, or hides their failure."""
