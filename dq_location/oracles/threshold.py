"""V558: how many bad rows a threshold lets through."""

import re
from bisect import bisect_left

from dq_location.model.data_test import ROW_COUNT
from dq_location.model.proof import Oracle, Outcome, Proof, Trial, Verdict, Weakness
from dq_location.model.query import Query, relation
from dq_location.model.table import Bulk
from dq_location.model.values import replace
from dq_location.oracles.bench import Case
from dq_location.oracles.verdict import judge
from dq_location.oracles.violation import Violation
from dq_location.sql.analysis import returns_one_row_at_most
from dq_location.twin.program import Program
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import describe, with_bulk

MAX_BAD_ROWS = 2_000_000
FLOOD = 500


def try_threshold(case: Case, violation: Violation, survivor: Proof) -> Trial:
    """For a test that saw one violation and did not fail."""
    needed = _needed(case)
    if violation.row is None:
        # The violation is the whole table's, so it can happen only once.
        weakness = Weakness.THRESHOLD if needed else Weakness.UNREACHABLE
        return Trial(Verdict.WEAKENED if needed else Verdict.INERT, (survivor,), (weakness,))
    count = min(needed or FLOOD, MAX_BAD_ROWS)
    flood = judge(case, repeated(violation, max(FLOOD, count * 2)))
    if flood.outcome is Outcome.CAUGHT and needed:
        # One bad row is in place already, and a threshold may count more than one for it.
        edges = [judge(case, repeated(violation, n)) for n in range(max(count - 2, 2), count)]
        passing = [(n, p) for n, p in enumerate(edges, max(count - 2, 2)) if p.outcome is Outcome.SURVIVED]
        tolerated, edge = passing[-1] if passing else (1, None)
        proofs = (survivor, *([edge] if edge else []), flood)
        return Trial(Verdict.WEAKENED, proofs, (Weakness.THRESHOLD,), tolerated if count == needed else None)
    if needed is None:
        return Trial(Verdict.INERT, (survivor, flood), (Weakness.UNREACHABLE,))
    try:
        distinct = (judge(case, _distinct(violation, count)),)
    except SqlFailed:
        return Trial(Verdict.WEAKENED, (survivor, flood), (Weakness.UNBOUNDED,))
    return Trial(Verdict.WEAKENED, (survivor, flood, *distinct), (Weakness.UNBOUNDED,))


def try_share(case: Case, violation: Violation) -> Trial | None:
    """For a test that tolerates a share of bad rows: hides the violation among enough good ones."""
    share = case.test.settings.tolerated_share.value
    if not share or violation.row is None:
        return None
    good = min(int(4 / share) + 1, MAX_BAD_ROWS)
    dataset = violation.dataset
    for varying in (violation.columns, ()):
        padding = Bulk(case.world.spare[dataset], good, varying)
        clean = {**case.clean, dataset: with_bulk(case.clean[dataset], padding)}
        if case.probe.passes(clean):
            changed = {**violation.changed, dataset: with_bulk(violation.changed[dataset], padding)}
            diluted = Violation(Oracle.THRESHOLD, f"{violation.planted}, among {good:,} good rows", changed)
            survivor = judge(case, diluted, f"the test tolerates {share * 100:g}% of bad rows", clean)
            flood = judge(case, repeated(violation, FLOOD))
            if survivor.outcome is Outcome.SURVIVED:
                if flood.noticed_by and _needed(case) is None:
                    return Trial(Verdict.INERT, (flood,), (Weakness.UNREACHABLE,))
                verdict = Verdict.WEAKENED if flood.caught_by else Verdict.INERT
                return Trial(verdict, (survivor, flood), (Weakness.UNBOUNDED,))
    return None


def repeated(violation: Violation, count: int) -> Violation:
    """The same bad row, `count` times in all."""
    assert violation.row is not None
    table = violation.changed[violation.dataset]
    cells = describe(table, violation.row, violation.columns)
    changed = {**violation.changed, violation.dataset: with_bulk(table, Bulk(violation.row, count - 1))}
    return replace(
        violation, oracle=Oracle.THRESHOLD, planted=f"{count:,} rows with {cells}", changed=changed
    )


def _distinct(violation: Violation, count: int) -> Violation:
    """`count` different bad values, each twice so that they repeat a key as well."""
    assert violation.row is not None
    rows = Bulk(violation.row, count, violation.columns)
    table = with_bulk(violation.changed[violation.dataset], rows, rows)
    planted = f"{count:,} different bad values of {', '.join(violation.columns)}"
    return Violation(Oracle.THRESHOLD, planted, {**violation.changed, violation.dataset: table})


def _needed(case: Case) -> int | None:
    """The smallest count at which the test fails, if its SQL and its `limit` let the count get there."""
    probe = case.probe
    written = [int(number) for number in re.findall(r"\d{1,15}", f"{probe.error_if} {probe.warn_if}")]
    counts = sorted({1, 2, 10**15, *written, *(number + 1 for number in written)} - {0})
    needed = next((count for count in counts if probe.stops_at(count)), None)
    if needed and needed - 1 not in (0, *counts):
        # The threshold is an expression, such as `> 5 * 20`.
        needed = bisect_left(range(needed), True, lo=1, key=probe.stops_at)
    limit = case.test.settings.limit.value
    if needed and needed > 1 and probe.fail_calc == ROW_COUNT and _returns_one_row_at_most(probe.program):
        return None
    capped = limit is not None and (limit == 0 or probe.fail_calc == ROW_COUNT)
    return None if needed and capped and needed > (limit or 0) else needed


def _returns_one_row_at_most(program: Program) -> bool:
    """Without its names, the SQL of thousands of tests is the same."""
    return returns_one_row_at_most(
        Query(program.sql, "duckdb", tuple(map(relation, range(len(program.datasets)))))
    )
