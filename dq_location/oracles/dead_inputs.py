"""Tests whose SQL is sound, and whose tables as they are give it nothing to judge."""

from dq_location.model.data_test import DataTest
from dq_location.model.proof import Oracle, Proof
from dq_location.model.rule import HasColumns, RowRule, rule_columns
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench, Case, home, slice_of
from dq_location.oracles.search import find_violation
from dq_location.oracles.states import is_fixed, is_never_null
from dq_location.oracles.verdict import judge
from dq_location.oracles.violation import Violation
from dq_location.sql.analysis import matches_no_row
from dq_location.sql.text import identifier
from dq_location.twin.probe import Probe
from dq_location.twin.solver import condition_columns
from dq_location.twin.tables import Tables, emptied


def missing_column(probe: Probe, bench: Bench) -> str:
    """Says so if the test is about a column that its table's SQL or file does not have."""
    test, dataset = probe.test, home(probe.test)
    known = bench.twin.known.get(dataset)
    if known is None or not known.complete or any(isinstance(rule, HasColumns) for rule in test.rules):
        return ""
    named = [*test.columns, *(column for rule in test.rules for column in rule_columns(rule))]
    read = probe.program.columns(dataset)
    missing = [it for it in named if it in read and it.partition(".")[0] not in known.columns]
    return f"{bench.twin.name(dataset)} has no column {missing[0]}" if missing else ""


def slice_needs_a_null(test: DataTest, bench: Bench) -> str:
    """The column that must be NULL for a row to be inside the slice, if the table's SQL always fills it."""
    where = slice_of(test)
    if not where or not test.rules or any(isinstance(rule, RowRule) for rule in test.rules):
        return ""
    judged = {column for rule in test.rules for column in rule_columns(rule)}
    for column in (it for it in condition_columns(where) if it not in judged):
        filled = f"({where}) and {identifier(column)} is not null"
        if is_never_null((home(test), column), bench) and matches_no_row(filled, "duckdb"):
            return column
    return ""


def against_empty_seed(case: Case, seen: Violation, bench: Bench) -> Proof | None:
    """A survivor, if the test sees violations only while a seed has rows, and that seed has only a header."""
    probe, datasets = case.probe, bench.repository.datasets
    fixed = [it for it in probe.program.datasets if is_fixed(it, bench)]
    seeds = {it: emptied(case.clean[it]) for it in fixed if (rows := datasets[it].rows) and not rows.rows}
    if not seeds or len(fixed) == len(probe.program.datasets):
        return None

    def sees(tables: Tables) -> bool:
        return probe.sees({**tables, **seeds})

    if (
        sees(case.clean)
        or sees(seen.within(case.clean))
        or find_violation(case.world, probe.program, sees, {})
    ):
        return None
    tested = next(it for it in probe.program.datasets if it not in fixed)
    changed = {it: table for it, table in seen.changed.items() if it not in seeds}
    lost = Violation(
        Oracle.EMPTY, f"no rows at all in {bench.twin.name(tested)}", {tested: emptied(case.clean[tested])}
    )
    reason = f"the seed {bench.twin.name(next(iter(seeds)))} has only a header, so nothing is compared"
    return judge(case, replace(seen, changed=changed) if changed else lost, reason, {**case.clean, **seeds})
