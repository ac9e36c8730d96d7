"""Renders the Jinja of a dbt project: confined, and lenient about what it cannot know."""
