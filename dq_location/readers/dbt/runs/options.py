"""The options, environment variables and versions of dbt whose bearing on a test is known."""

from collections.abc import Iterable

from dq_location.model.job import Invocation
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.tree import Tree
from dq_location.readers.vocabulary import Versions, Vocabulary, unread_word

# Those that take no value. Each has a `--no-` form.
HARMLESS_SWITCHES = """
    -f -x -d -q --full-refresh --fail-fast --debug --quiet --print --store-failures --partial-parse
    --use-colors --use-colors-file --write-json --version-check --show --cache-selected-only --populate-cache
    --static-parser --use-experimental-parser --single-threaded --send-anonymous-usage-stats --greedy --strict
    --log-cache-events --show-all-deprecations --use-fast-test-edges --introspect --macro-debugging
    --partial-parse-file-diff --show-resource-report --include-saved-query --export-saved-queries
    --hints-enabled --use-v2-parser --upload-to-artifacts-ingest-api --snowflake-projects-otel
    --anonymous-usage-stats
"""
MODELLED_SWITCHES = "--warn-error --empty --data --schema --defer --favor-state"
# `--sample` is left out: which rows it keeps from the tests depends on the day.
OPTIONS = Vocabulary(
    "option of dbt",
    modelled=f"""{MODELLED_SWITCHES} --select --exclude --selector --resource-types --exclude-resource-types
        --indirect-selection --target --project-dir --vars --warn-error-options""",
    harmless=f"""{HARMLESS_SWITCHES} --profile --profiles-dir --threads --state --defer-state --target-path
        --log-format --log-format-file --log-level --log-level-file --log-path --log-file-max-bytes
        --printer-width --record-timing-info -r --output -o --event-time-start --event-time-end --sqlparse
        --partial-parse-file-path --maximum-seed-size-mib --v2-parser --static-analysis
        --packages-install-path""",
)
# The options that a variable can set too, and the older names of two.
VARIABLES = {
    **{
        name.upper().replace("-", "_"): f"--{name}"
        for name in (
            *("target", "project-dir", "indirect-selection", "warn-error", "warn-error-options", "empty"),
            *("resource-types", "exclude-resource-types", "defer", "favor-state", "sample"),
        )
    },
    "DEFER_TO_STATE": "--defer",
    "FAVOR_STATE_MODE": "--favor-state",
}
# dbt keeps this prefix for itself. Any other variable is the project's own.
RESERVED = "DBT_ENGINE_"
# Before 1.0, these adapters brought the same version of dbt with them.
_VERSIONS = (
    Versions("dbt-core", "1.0", "1.13"),
    *(
        Versions(f"dbt-{adapter}", "1.0", "2")
        for adapter in ("postgres", "redshift", "snowflake", "bigquery")
    ),
)


def option_of(variable: str) -> str | None:
    """
    >>> [option_of(name) for name in ("DBT_TARGET", "DBT_ENGINE_LOG_PATH", "DBT_PASSWORD", "TARGET")]
    ['--target', '--log-path', None, None]
    """
    if variable.startswith(RESERVED):
        name = variable.removeprefix(RESERVED)
        return VARIABLES.get(name, f"--{name.lower().replace('_', '-')}")
    return VARIABLES.get(variable.removeprefix("DBT_")) if variable.startswith("DBT_") else None


def unread_in(call: Invocation, words: Iterable[str], tree: Tree, folder: str) -> tuple[Location, ...]:
    """The command's words that are not known, and the pins of a version that is not."""
    placed = replace(call, directory=folder)
    pins = (pin for versions in _VERSIONS for pin in versions.unread_by(placed, tree))
    return (*(unread_word(word, call.span, OPTIONS.noun) for word in words), *pins)
