"""Every rule, by class. A rule's name is its function's, and its explanation is the docstring."""

import inspect
from collections.abc import Iterator
from types import ModuleType

from msgspec import Struct

from dq_location.facts.index import Facts
from dq_location.model.claim import Claim
from dq_location.model.finding import DefectClass
from dq_location.scans import (
    cannot_fail,
    coverage_shape,
    foreign_keys,
    freshness,
    gaps,
    grain,
    keys_and_enums,
    never_runs,
    reconciliation,
    zero_rows,
)
from dq_location.scans.rule import Propose, RuleFunction

_CLASSES: dict[DefectClass, tuple[ModuleType, tuple[RuleFunction, ...]]] = {
    DefectClass.GRAIN: (
        grain,
        (
            grain.untested_grain,
            grain.nullable_key,
            grain.invented_key,
            grain.key_wider_than_grain,
            grain.key_beside_grain,
        ),
    ),
    DefectClass.CANNOT_FAIL: (
        cannot_fail,
        (
            cannot_fail.disabled_key_test,
            cannot_fail.warn_only_key_test,
            cannot_fail.loose_threshold,
            cannot_fail.rolling_slice,
            cannot_fail.unsatisfiable_slice,
            cannot_fail.unreachable_threshold,
            cannot_fail.blind_sql,
            cannot_fail.nothing_to_judge,
            gaps.gap_in_test,
            cannot_fail.harmless_lookalike,
        ),
    ),
    DefectClass.NEVER_RUNS: (
        never_runs,
        (
            never_runs.discarded_declaration,
            never_runs.swallowed_failure,
            never_runs.selector_matches_nothing,
            never_runs.unselected_test,
            never_runs.no_job_in_sight,
            never_runs.unreadable_job,
            never_runs.untested_in_production,
            never_runs.unheard_failure,
        ),
    ),
    DefectClass.FRESHNESS: (
        freshness,
        (
            freshness.no_freshness,
            freshness.freshness_cannot_fail,
            freshness.freshness_from_metadata,
            freshness.freshness_from_clock,
            freshness.freshness_never_checked,
            freshness.no_freshness_step,
        ),
    ),
    DefectClass.KEYS_AND_ENUMS: (
        keys_and_enums,
        (
            foreign_keys.nullable_foreign_key,
            foreign_keys.unchecked_foreign_key,
            foreign_keys.one_way_completeness,
            keys_and_enums.untested_enum,
            keys_and_enums.enum_differs_from_case,
        ),
    ),
    DefectClass.RECONCILIATION: (reconciliation, (reconciliation.unreconciled_aggregate,)),
    DefectClass.ZERO_ROWS: (
        zero_rows,
        (zero_rows.empty_load_passes, zero_rows.empty_batch_passes, zero_rows.partial_load_passes),
    ),
    DefectClass.COVERAGE_SHAPE: (
        coverage_shape,
        (coverage_shape.untested_mart, coverage_shape.untested_incremental_logic),
    ),
}


class ScanRule(Struct, frozen=True):
    # Such as "warn-only-key-test".
    name: str
    defect: DefectClass
    # Markdown: the defect, its harm, an example and the fix.
    explanation: str
    function: RuleFunction


RULES = tuple(
    ScanRule(function.__name__.replace("_", "-"), defect, inspect.getdoc(function) or "", function)
    for defect, (_, functions) in _CLASSES.items()
    for function in functions
)


def explanation_of(defect: DefectClass) -> str:
    return inspect.getdoc(_CLASSES[defect][0]) or ""


def scan(defect: DefectClass, facts: Facts) -> Iterator[Claim]:
    """A test cannot be called missing from a dataset whose declarations could not be read."""
    unread = {dataset for problem in facts.repository.problems for dataset in problem.datasets}
    for rule in (rule for rule in RULES if rule.defect is defect):
        claims = rule.function(facts, Propose(defect, rule.name))
        yield from (it for it in claims if not (it.missing_test and it.subject.dataset in unread))
