"""Experiments: plant a violation in scratch data and watch what the tests and jobs do."""
