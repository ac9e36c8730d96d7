"""What a `DagsterDbtTranslator` makes of dbt's nodes: their checks, groups and automation conditions."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Location
from dq_location.readers.jobs.python.dagster.selection import ByMaterialization, Selected
from dq_location.readers.jobs.python.dagster.words import TRANSLATOR_SETTINGS
from dq_location.readers.jobs.python.definitions import value_of
from dq_location.readers.jobs.python.expressions import OPERATOR
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import as_arguments, unread_arguments
from dq_location.readers.jobs.python.values import Function, Term, Value, either, leaves, options, truth
from dq_location.readers.jobs.scope import Scope

_KINDS = ("view", "table", "incremental", "seed", "snapshot")
# Whether each holds on a tick that brings new data and nothing else.
_ON_NEW_DATA = {
    **dict.fromkeys(
        [
            "eager",
            "lazy",
            "on_cron",
            "cron_tick_passed",
            "any_deps_updated",
            "all_deps_updated_since_cron",
            "newly_updated",
            "data_version_changed",
            "any_downstream_conditions",
            "in_latest_time_window",
            "all_deps_blocking_checks_passed",
        ],
        True,
    ),
    **dict.fromkeys(
        [
            "code_version_changed",
            "missing",
            "newly_missing",
            "on_missing",
            "initial_evaluation",
            "execution_failed",
            "in_progress",
            "run_in_progress",
            "backfill_in_progress",
            "any_deps_missing",
            "any_deps_in_progress",
        ],
        False,
    ),
}
_KEEPS_MEANING = frozenset(
    {"since", "since_last_handled", "newly_true", "with_label", "replace", "without", "allow", "ignore"}
)
_MAX_DEPTH = 30


class Translator(Struct, frozen=True):
    step: Term
    reader: Interpreter
    scope: Scope

    @property
    def settings(self) -> Term:
        if "translation_settings" in self.step.keywords:
            return as_arguments(self.step.given("translation_settings"), self.step.span)
        given = leaves([[one.given("settings"), one.arguments or []] for one in self._instances])
        found = (one for one in given if isinstance(one, Term) and one.name.endswith("TranslatorSettings"))
        return next(found, Term())

    def enables(self, setting: str, *, default: bool) -> bool:
        return truth(self.settings.given(setting, default=default)) is not False

    def unread(self) -> list[Location]:
        return unread_arguments(TRANSLATOR_SETTINGS, self.settings)

    def overrides(self, method: str) -> bool:
        """`get_asset_spec` stands in for every other method, and so does a component's `translation`."""
        names = (method, "get_asset_spec")
        custom = (
            any(map(one.kind.member, names)) if one.kind else one.name != "DagsterDbtTranslator"
            for one in self._instances
        )
        return any(custom) or "translation" in self.step.keywords

    def group(self) -> Value:
        """The group of every asset, if the translator gives all the same one."""
        return self._answer("get_group_name", {UNKNOWN: Term()})

    def automation(self) -> ByMaterialization | None:
        """None where the translator is seen to give no conditions."""
        conditions = {kind: options(self._condition(kind)) for kind in _KINDS}
        if all(one is None for given in conditions.values() for one in given):
            return None
        return ByMaterialization(
            {
                kind: tuple({state for one in given for state in _states(one, kind)})
                for kind, given in conditions.items()
            }
        )

    @property
    def _instances(self) -> list[Term]:
        return [one for one in options(self.step.given("dagster_dbt_translator")) if isinstance(one, Term)]

    def _condition(self, kind: str) -> Value:
        resource = kind if kind in ("seed", "snapshot") else "model"
        node = {"resource_type": resource, "config": {"materialized": kind, UNKNOWN: Term()}, UNKNOWN: Term()}
        for method in ("get_automation_condition", "get_auto_materialize_policy"):
            if (condition := self._answer(method, node, default=NotImplemented)) is not NotImplemented:
                return condition
        start = len(self.reader.trace)
        self._answer("get_asset_spec", node)
        given = [term.given("automation_condition") for term in self.reader.trace[start:]]
        return next((one for one in reversed(given) if one is not None), None)

    def _answer(self, name: str, node: Value, default: Value = UNKNOWN) -> Value:
        answers: list[Value] = []
        for instance in [one for one in self._instances if one.kind]:
            if isinstance(method := self.reader.attribute(instance, name), Function):
                given = [{"nodes": {UNKNOWN: node}}, Term()] if name == "get_asset_spec" else [node]
                work = partial(self.reader.call, method, given, {}, {})
                answers.append(value_of(self.reader, work, method.span, self.scope))
        return either(answers) if answers else default


def _states(condition: Value, kind: str) -> Iterator[Selected]:
    """A table changes only when it is built and tested. A view shows new rows with no run at all."""
    if condition is None:
        yield Selected.NEITHER
        return
    fires = _fires(condition)
    if fires is not False or kind != "view":
        yield Selected.BOTH
    if fires is not True and kind == "view":
        yield Selected.ASSET


def _fires(condition: Value, depth: int = 0) -> bool | None:
    if not isinstance(condition, Term) or depth > _MAX_DEPTH:
        return None
    if condition.package == OPERATOR:
        answers = [_fires(part, depth + 1) for part in condition.arguments or ()]
        if condition.name == "Invert":
            return None if answers[0] is None else not answers[0]
        deciding = condition.name == "BitOr"
        return deciding if deciding in answers else None if None in answers else not deciding
    if condition.name in _KEEPS_MEANING:
        return _fires(condition.owner, depth + 1)
    if condition.name in ("any_deps_match", "all_deps_match"):
        return _fires(condition.given("condition", at=0), depth + 1)
    return _ON_NEW_DATA.get(condition.name)
