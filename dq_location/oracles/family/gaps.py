"""Shows a test each member of the family, and keeps the first that gets past it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from dq_location.model.proof import Gap, Outcome, Proof
from dq_location.model.values import replace
from dq_location.oracles.family import ages, cells, rows
from dq_location.oracles.family.catch import Catch
from dq_location.oracles.verdict import judge
from dq_location.oracles.violation import Violation
from dq_location.twin.scratch import SqlFailed

# The states that may show each gap, and why such a state passes.
MEMBERS: dict[Gap, tuple[Callable[[Catch], Iterable[Violation]], str]] = {
    Gap.NULL_COMPARED: (
        cells.null_compared,
        "a comparison with NULL is never true, so the row is not returned",
    ),
    Gap.NULL_IN_KEY: (
        cells.null_in_key,
        "one NULL part makes the whole key NULL, and the test skips NULL keys",
    ),
    Gap.ZERO_DIVISOR: (cells.zero_divisor, "NULLIF makes the relative difference NULL"),
    Gap.MISSING_ROW: (rows.missing_row, "a row that one side lacks is never compared"),
    Gap.NO_ROWS: (rows.no_rows, "with no rows there is no group, or the aggregate is NULL"),
    Gap.REPEATED_ROW: (rows.repeated_row, "EXCEPT compares sets, so it does not count a row's copies"),
    Gap.MANY_ROWS: (rows.many_rows, "the test fails on one bad row and passes on more"),
    Gap.DILUTED: (rows.diluted, "the test's SQL tolerates a share of bad rows"),
    Gap.PAST_LIMIT: (rows.past_limit, "the test's SQL reads only the first rows"),
    Gap.OLD_ROW: (ages.old_row, "the test's SQL reads only recent rows"),
}


def gaps_of(catch: Catch, *, rolling: bool) -> list[Proof]:
    """One survivor for each gap. With `rolling`, it is known already that the test reads only recent rows."""
    found: dict[Gap, Proof] = {}
    for gap in MEMBERS:
        # Where one row can go missing, it goes without saying that all can.
        implied = (gap is Gap.NO_ROWS and Gap.MISSING_ROW in found) or (gap is Gap.OLD_ROW and rolling)
        if not implied and (survivor := next(_survivors(catch, gap), None)):
            found[gap] = survivor
    return list(found.values())


def _survivors(catch: Catch, gap: Gap) -> Iterator[Proof]:
    states, reason = MEMBERS[gap]
    for violation in states(catch):
        with suppress(SqlFailed):
            proof = judge(catch.case, violation, reason)
            if proof.outcome is Outcome.SURVIVED and not proof.noticed_by:
                yield replace(proof, gap=gap, column=violation.columns[0] if gap is Gap.NULL_IN_KEY else "")
