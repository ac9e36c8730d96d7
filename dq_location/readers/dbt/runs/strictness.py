"""Which of dbt's warnings a command turns into errors."""

from collections.abc import Mapping

from dq_location.model.data_test import DataTest, Kind
from dq_location.model.job import UNKNOWN
from dq_location.model.span import Setting, Span
from dq_location.readers.dbt.runs.command import Command, mapping_in
from dq_location.readers.yaml_nodes import Map

TEST_WARNED = "LogTestResult"
NO_MATCH = "NoNodesForSelectionCriteria"
NOTHING_SELECTED = "NothingToDo"


def promoted(event: str, command: Command, flags: Map, span: Span) -> Setting[bool]:
    """A flag or its environment variable replaces the project's setting of the same name."""
    switch, options = command.value("--warn-error"), command.value("--warn-error-options")
    if command.on("--warn-error"):
        return Setting(True, span)
    if switch is None and flags.get("warn_error") is True:
        return Setting(True, flags.span("warn_error"))
    if UNKNOWN in f"{switch}{options}":
        return Setting(False, span, known=False)
    if options is not None:
        errors = _errors(event, mapping_in(options, "--warn-error-options"))
        return Setting(True, span) if errors else Setting(False)
    if _errors(event, flags.map("warn_error_options")):
        return Setting(True, flags.span("warn_error_options"))
    return Setting(False)


def can_only_warn(test: DataTest) -> bool:
    """Whether promotion can change its verdict. Freshness and unit tests are never promoted."""
    settings = test.settings
    lenient = settings.severity.value == "warn" or settings.warn_if.value != settings.error_if.value
    return test.kind in (Kind.GENERIC, Kind.SINGULAR) and (lenient or not settings.severity.known)


def _errors(event: str, options: Mapping[str, object]) -> bool:
    def names(key: str) -> bool:
        listed = options.get(key)
        return isinstance(listed, list) and event in listed

    # `include` and `exclude` are the older names of `error` and `warn`.
    errors = any(names(key) or options.get(key) in ("all", "*") for key in ("error", "include"))
    return errors and not any(map(names, ("warn", "exclude", "silence")))
