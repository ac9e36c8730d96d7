"""Runs each job of the location once, so that `dq-scan ui` opens with results in it."""

import os
import sys
from contextlib import redirect_stdout

import dagster as dg

from dq_location.orchestration.deployment import configured, deployment
from dq_location.report.plain import printable


def main() -> None:
    # Standard output is the user's terminal, and Dagster and dbt write to whatever holds its descriptor.
    terminal = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    repositories, site = configured()
    definitions = deployment(repositories, site)
    reports = {watched.job_name: watched.key("report") for watched in repositories}
    with dg.DagsterInstance.get() as instance, redirect_stdout(terminal):
        for name in (job.name for job in definitions.jobs or ()):
            print(f"Running {name}... ", end="", flush=True)
            with redirect_stdout(sys.stderr):
                result = definitions.resolve_job_def(name).execute_in_process(
                    instance=instance, raise_on_error=False
                )
            print(printable(_outcome(result, reports.get(name))))


def _outcome(result: dg.ExecuteInProcessResult, report: dg.AssetKey | None) -> str:
    for event in result.get_asset_materialization_events():
        if event.asset_key == report:
            return str(event.step_materialization_data.materialization.metadata["gate"].value)
    passed = [check.passed for check in result.get_asset_check_evaluations()]
    return f"{sum(passed)} of {len(passed)} checks passed." if result.success else "It failed."


if __name__ == "__main__":
    main()
