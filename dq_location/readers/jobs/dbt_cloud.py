"""dbt Cloud jobs kept in the repository, as exported JSON or as jobs-as-code YAML."""

from collections.abc import Iterator
from dataclasses import replace

from dq_location.model.job import Invocation, Job, Trigger
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.jobs.steps import as_text, listed
from dq_location.readers.yaml_nodes import Map

MARK = "execute_steps"


def dbt_cloud_job(job: Map, name: str, scope: Scope) -> Job:
    triggers = job.map("triggers")
    if triggers.get("schedule") or job.get("job_type") == "scheduled":
        trigger = Trigger.SCHEDULE
    elif triggers.get("on_merge") or job.get("job_completion_trigger_condition"):
        trigger = Trigger.DEPLOY
    elif triggers.get("github_webhook") or triggers.get("git_provider_webhook"):
        trigger = Trigger.PULL_REQUEST
    else:
        trigger = Trigger.MANUAL
    name = as_text(job.get("name", name))
    inner = replace(scope, directory=None).via(job.span(), f"the job {name} starts")
    target = job.map("settings").get("target_name")
    # "default" stands for the environment's own target, which the export does not hold.
    inner = inner.exporting({"DBT_TARGET": target} if isinstance(target, str) and target != "default" else {})
    # Its notifications are set up per account, outside the job's definition.
    return Job(name, "dbt Cloud", job.span(), frozenset({trigger}), tuple(_steps(job, inner)), notifies=True)


def _steps(job: Map, scope: Scope) -> Iterator[Invocation]:
    if job.get("run_generate_sources"):
        span = job.span("run_generate_sources")
        lenient = scope.tolerating(span, "the source freshness checkbox never fails a dbt Cloud job")
        yield from lenient.command(["dbt", "source", "freshness"], span)
    for text, span in listed(job, MARK):
        yield from scope.shell(as_text(text), span)
