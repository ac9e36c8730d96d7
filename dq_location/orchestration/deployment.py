"""The code location as this package ships it."""

import os
from pathlib import Path

import dagster as dg

from dq_location.orchestration.location import audit_definitions
from dq_location.orchestration.settings import Site, Watched, load_platform

PLATFORM_VARIABLE = "DQ_SCAN_PLATFORM"
# Beside the package in a checkout, and in no wheel.
FIXTURE = Path(__file__).resolve().parents[2] / "dbt_fixture"


def configured() -> tuple[list[Watched], Site]:
    """The repositories of the settings file; with none named, the example project."""
    if path := os.environ.get(PLATFORM_VARIABLE):
        return load_platform(Path(path))
    return [Watched(FIXTURE.name, str(FIXTURE), work_tree=True)] if FIXTURE.is_dir() else [], Site()


def deployment(repositories: list[Watched], site: Site) -> dg.Definitions:
    parts = [audit_definitions(repositories, site), dg.Definitions(executor=dg.in_process_executor)]
    if FIXTURE.is_dir() and any(Path(it.source, it.folder).resolve() == FIXTURE for it in repositories):
        # dagster-dbt takes over a second to load, which every run of every other deployment is spared.
        from dq_location.orchestration.fixture import fixture_definitions

        parts.append(fixture_definitions(FIXTURE))
    return dg.Definitions.merge(*parts)
