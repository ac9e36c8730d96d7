"""Real dbt repeats an experiment, as a check on the in-process verdict."""
