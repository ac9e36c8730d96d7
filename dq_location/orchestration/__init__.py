"""The Dagster shell. Other code locations need only the names below."""

from dq_location.orchestration.location import audit_definitions
from dq_location.orchestration.settings import Site, Watched, load_platform

__all__ = ["Site", "Watched", "audit_definitions", "load_platform"]
