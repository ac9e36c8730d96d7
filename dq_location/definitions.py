"""Dagster's entry point: `dq_location.definitions:defs`."""

from dq_location.orchestration.deployment import configured, deployment

defs = deployment(*configured())
