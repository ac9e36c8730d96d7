"""The arguments of Prefect and its integrations that the reader models or knows to be harmless.

Left out on purpose: `cache_key_fn`, `cache_expiration`, `result_storage_key` and any `cache_policy` but
`NO_CACHE`, with which a task that passed once is not run again.
"""

from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.python.keywords import unread_arguments
from dq_location.readers.jobs.python.values import Term, last_name
from dq_location.readers.vocabulary import Versions, Vocabulary

PREFECT = Versions("prefect", "2.0", "4")
# Before this, a flow that returns nothing fails with any of its tasks.
PREFECT_3 = Versions("prefect", "3.0.0rc1", "4")
# Before this, its tasks start dbt in a shell and raise.
RETURNS_FAILED = Versions("prefect-dbt", "0.5", "1")

_DECORATOR = Vocabulary(
    "argument of a flow or task",
    "on_failure",
    """name description version tags *_run_name retries retry_* timeout_seconds task_runner log_prints
    validate_parameters persist_result result_storage result_serializer cache_result_in_memory refresh_cache
    on_completion on_cancellation on_crashed on_running on_rollback on_commit viz_return_value asset_deps""",
)
DEPLOYMENT = Vocabulary(
    "setting of a deployment",
    "flow flow_name entrypoint source cron interval rrule schedule schedules triggers paused parameters",
    """name description tags version* work_pool* work_queue_name job_variables image build push pull
    *limit enforce_parameter_schema entrypoint_type pause_on_shutdown print_* webserver ignore_warnings
    infrastructure infra_overrides storage path apply output skip_upload load_existing""",
)
SCHEDULE = Vocabulary(
    "setting of a schedule", "cron interval rrule active", "timezone anchor_date day_or slug replaces"
)
PROJECT = Vocabulary("key of prefect.yaml", "deployments", "name prefect-version build push pull definitions")
COMMAND = Vocabulary(
    "argument of a Prefect integration",
    """command commands helper_command extra_command_args project_dir working_dir cwd env settings
    raise_on_failure checks return_state wait_for""",
    """profiles_dir overwrite_profiles dbt_cli_profile *summary_artifact* stream_* log_* return_all extension
    manifest client include_compiled_code disable_assets target_path data_source_name configuration variables
    scan_results_file verbose return_scan_result_file_content shell_env""",
)


def unread_options(*decorators: Term) -> list[Location]:
    def stated(decorator: Term) -> Term:
        uncached = last_name(decorator.given("cache_policy")) in ("no_cache", "none")
        return (
            replace(decorator, keywords=decorator.keywords | {"cache_policy": None})
            if uncached
            else decorator
        )

    return unread_arguments(_DECORATOR, *map(stated, decorators))


def unread_around(call: Term) -> list[Location]:
    """The arguments of the flows and tasks inside which a call is made."""
    return unread_options(*(term for term in call.within if term.package == "prefect" and term.wrapped))
