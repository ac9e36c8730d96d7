"""dbt Cloud jobs kept in the repository, as exported JSON or as jobs-as-code YAML."""

from collections.abc import Iterator

from dq_location.model.job import Invocation, Job, Trigger
from dq_location.model.values import replace
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.jobs.steps import as_text, listed, variables_of
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map

MARK = "execute_steps"
JOB = Vocabulary(
    "key of a dbt Cloud job",
    modelled="""execute_steps triggers job_type job_completion_trigger_condition settings target_name name
        is_active deactivated state run_generate_sources schedule on_merge github_webhook git_provider_webhook
        custom_environment_variables""",
    harmless="""id *_id identifier description dbt_version *dbt_version execution threads generate_docs
        generate_sources created_at updated_at run_failure_count next_run* cron_humanized is_deferrable
        self_deferring account project environment triggers_on_draft_pr custom_branch_only run_compare_changes
        compare_changes_flags run_lint errors_on_lint_failure lifecycle_webhooks* most_recent_*
        force_node_selection cost_optimization_features is_system timeout_seconds""",
)
# The `state` of a job that has been deleted.
_DELETED = 2


def dbt_cloud_job(job: Map, name: str, scope: Scope) -> Job:
    triggers = job.map("triggers")
    if job.get("is_active") is False or job.get("deactivated") or job.get("state") == _DELETED:
        trigger = Trigger.MANUAL
    elif triggers.get("schedule") or job.get("job_type") == "scheduled":
        trigger = Trigger.SCHEDULE
    elif triggers.get("on_merge") or job.get("job_completion_trigger_condition"):
        trigger = Trigger.DEPLOY
    elif triggers.get("github_webhook") or triggers.get("git_provider_webhook"):
        trigger = Trigger.PULL_REQUEST
    else:
        trigger = Trigger.MANUAL
    name = as_text(job.get("name", name))
    inner = replace(scope, directory=None).via(job.span(), f"the job {name} starts")
    inner = inner.checked(JOB, job, triggers, job.map("settings"))
    for variables in job.seq("custom_environment_variables").maps():
        inner = inner.exporting(variables_of(variables))
    target = job.map("settings").get("target_name")
    # "default" stands for the environment's own target, which the export does not hold.
    inner = inner.exporting({"DBT_TARGET": target} if isinstance(target, str) and target != "default" else {})
    # Its notifications are set up per account, outside the job's definition.
    found = Job(name, "dbt Cloud", job.span(), frozenset({trigger}), tuple(_steps(job, inner)), notifies=True)
    cron = job.map("schedule").get("cron")
    return replace(found, schedules=(cron,)) if isinstance(cron, str) else found


def _steps(job: Map, scope: Scope) -> Iterator[Invocation]:
    if job.get("run_generate_sources"):
        span = job.span("run_generate_sources")
        lenient = scope.tolerating(span, "the source freshness checkbox never fails a dbt Cloud job")
        yield from lenient.command(["dbt", "source", "freshness"], span)
    for text, span in listed(job, MARK):
        yield from scope.shell(as_text(text), span)
