"""Builds the definitions that audit a set of repositories."""

from collections.abc import Iterable

import dagster as dg

from dq_location.orchestration.assets import repository_assets
from dq_location.orchestration.automation import audit_job, audit_schedule, commit_sensor, crash_sensor
from dq_location.orchestration.overview import overview_asset
from dq_location.orchestration.preview import preview_asset
from dq_location.orchestration.session import Auditor
from dq_location.orchestration.settings import Site, Watched, usable
from dq_location.orchestration.twin import drill_asset, drill_job


def audit_definitions(repositories: Iterable[Watched], site: Site = Site()) -> dg.Definitions:  # noqa: B008
    """An asset group, two jobs, a schedule and a commit sensor for each repository, and the overview.

    It reads no repository, so none can keep the location from loading. The result merges with a team's
    own definitions, whose assets can then name `Watched.certified` in their `deps`.
    """
    everyone = [usable(watched) for watched in repositories]
    assets = [repository_assets(watched, everyone, site) for watched in everyone]
    alerting = [watched for watched in everyone if watched.alerts]
    return dg.Definitions(
        assets=[
            *(asset for group in assets for asset in group),
            *map(preview_asset, everyone),
            *map(drill_asset, everyone),
            overview_asset(everyone, site),
        ],
        jobs=[*map(audit_job, everyone, assets), *map(drill_job, everyone)],
        schedules=[audit_schedule(watched) for watched in everyone if watched.schedule],
        sensors=[
            *(commit_sensor(watched) for watched in everyone if watched.poll_seconds),
            *([crash_sensor(alerting, site)] if alerting else []),
        ],
        resources={"dq_scan": Auditor()},
    )
