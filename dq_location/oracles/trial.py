"""Gives each test its verdict, by planting the violation that it exists to catch."""

from contextlib import suppress

from dq_location.model.data_test import DataTest
from dq_location.model.proof import Oracle, Outcome, Proof, Trial, Verdict, Weakness, not_run
from dq_location.model.rule import Recency, Reconciles, rule_columns
from dq_location.model.values import replace
from dq_location.oracles import violation as plant
from dq_location.oracles.bench import Bench, Case
from dq_location.oracles.blindness import REASONS, blind_survivors
from dq_location.oracles.dead_inputs import against_empty_seed, missing_column, slice_needs_a_null
from dq_location.oracles.family.catch import Catch
from dq_location.oracles.family.gaps import gaps_of
from dq_location.oracles.filters import filter_rules
from dq_location.oracles.rule_breaking import breaking
from dq_location.oracles.search import find_violation
from dq_location.oracles.slices import (
    null_leaves,
    outlasts_its_slice,
    outside_the_slice,
    past_the_window,
    why_slice_is_empty,
)
from dq_location.oracles.threshold import FLOOD, repeated, try_share, try_threshold
from dq_location.oracles.truncation import guessed_operands, truncated_survivor
from dq_location.oracles.verdict import judge, only_warns
from dq_location.oracles.violation import Violation
from dq_location.sql.analysis import null_filtered_out, returns_no_row
from dq_location.sql.rules import LAST_MODIFIED
from dq_location.twin.changes import LONG_AGO
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import cells_of, times
from dq_location.twin.world import keeping


def try_test(test: DataTest, bench: Bench) -> Trial:
    if (probe := bench.twin.probes.get(test.id)) is None:
        return unproven(bench.twin.absent.get(test.id, "it reads a table that the twin lacks"))
    if test.enabled and (missing := missing_column(probe, bench)):
        return replace(unproven(missing), weaknesses=(Weakness.MISSING_COLUMN,))
    trial = _tried(case, bench) if (case := bench.twin_case(probe)) else None
    # A search that finds no violation may only have started from unlucky rows.
    if trial is None or trial.verdict is Verdict.UNPROVEN or Weakness.BLIND in trial.weaknesses:
        own = bench.own_case(probe)
        again = unproven(own) if isinstance(own, str) else _tried(own, bench)
        return trial if trial and again.verdict is Verdict.UNPROVEN else again
    return trial


def _tried(case: Case, bench: Bench) -> Trial:
    try:
        return _try(case, bench)
    except SqlFailed as error:
        return unproven(f"its SQL failed on the planted data: {error}")


def unproven(reason: str) -> Trial:
    return Trial(Verdict.UNPROVEN, (not_run(Oracle.ROW, reason),))


def _try(case: Case, bench: Bench) -> Trial:
    promised, seen = _rule_violations(case)
    if seen:
        return _weigh(case, seen, bench)
    if promised and (trial := _try_unseen(case, promised)):
        return trial
    program = case.probe.program
    row = promised and promised.row
    pinned = cells_of(case.clean[case.dataset], row, promised.columns) if promised and row else {}
    found = find_violation(case.world, program, case.probe.sees, pinned) or _past_every_filter(case)
    nothing_else_matters = promised and _reads_only_its_rule(case)
    if found is None:
        if promised and outlasts_its_slice(case):
            return _inert(case, (judge(case, promised, REASONS[Weakness.STALE_SLICE]),), Weakness.STALE_SLICE)
        if case.test.query and returns_no_row(case.test.query):
            if column := null_filtered_out(case.test.query):
                return _blind(case, plant.null(case.world, case.dataset, [column]), null_leaves(column))
            return _blind(case, promised, "no row can pass the filter in the test's SQL")
        if Reconciles(case.dataset) in case.test.rules and len(program.datasets) == 1:
            return _blind(case, promised, "the test compares the table with itself")
        if nothing_else_matters:
            return _blind(case, promised, "")
        return unproven("no data was found that its SQL objects to")
    trial = _weigh(case, [found], bench)
    if promised and nothing_else_matters and (case.test.definition or _was_aged(case, promised)):
        return _weakened(trial, Weakness.BLIND, judge(case, promised))
    return trial


def _past_every_filter(case: Case) -> Violation | None:
    """Random rows seldom meet several conditions at once, so each is solved apart."""
    program, query = case.probe.program, case.test.query
    if query is None or case.dataset not in case.clean:
        return None
    spare = keeping(case.world, filter_rules(query, program), ()).spare[case.dataset]
    cells = cells_of(case.clean[case.dataset], spare, program.columns(case.dataset))
    violation = plant.added_row(case.world, case.dataset, cells)
    with suppress(SqlFailed):
        return violation if case.probe.sees(violation.within(case.clean)) else None
    return None


def _rule_violations(case: Case) -> tuple[Violation | None, list[Violation]]:
    """The first violation that the test's rules promise to catch, and for each rule one that it sees."""
    promised, seen = None, []
    for rule in case.test.rules:
        for violation in breaking(rule, case):
            with suppress(SqlFailed):
                sees = case.probe.sees(violation.within(case.clean))
                promised = promised or violation
                if sees:
                    seen.append(violation)
                    break
    return promised, seen


def _try_unseen(case: Case, promised: Violation) -> Trial | None:
    """The settings that can explain why a test does not even see the violation of its own rule."""
    if why := why_slice_is_empty(case):
        proof = judge(case, promised, why)
        return _inert(case, (proof, replace(proof, oracle=Oracle.SLICE)), Weakness.EMPTY_SLICE)
    if trial := try_share(case, promised):
        return trial
    probe, planted = case.probe, promised.within(case.clean)
    if probe.failures(planted, in_rows=True) > probe.failures(case.clean, in_rows=True):
        reason = f"the test counts its failing rows as {case.test.settings.fail_calc.value}"
        proofs = [judge(case, promised, reason)]
        proofs += [judge(case, repeated(promised, FLOOD), reason)] if promised.row else []
        if proofs[-1].outcome is Outcome.SURVIVED:
            return _inert(case, tuple(proofs), Weakness.UNREACHABLE)
        return Trial(Verdict.WEAKENED, tuple(proofs), (Weakness.THRESHOLD,))
    return None


def _weigh(case: Case, seen: list[Violation], bench: Bench) -> Trial:
    """The test's SQL sees these violations; its settings and its blind spots decide the verdict."""
    first = seen[0]
    proofs = tuple(judge(case, violation) for violation in seen)
    if _switched_off(case):
        return _inert(case, proofs)
    if survivor := against_empty_seed(case, first, bench):
        return _inert(case, (survivor,), Weakness.EMPTY_SEED)
    if column := slice_needs_a_null(case.test, bench):
        return _inert(case, (outside_the_slice(case, first, column),), Weakness.EMPTY_SLICE)
    trial = try_share(case, first)
    if trial is None and proofs[0].outcome is Outcome.SURVIVED:
        trial = try_threshold(case, first, proofs[0])
    trial = trial or Trial(Verdict.EFFECTIVE, proofs)
    if survivor := past_the_window(case, first):
        trial = _weakened(trial, Weakness.ROLLING_SLICE, survivor)
    catch = Catch(case, first, bench)
    for weakness, survivor in blind_survivors(catch):
        trial = _weakened(trial, weakness, survivor)
    rolling = Weakness.ROLLING_SLICE in trial.weaknesses
    if trial.verdict is not Verdict.INERT and (gaps := gaps_of(catch, rolling=rolling)):
        trial = replace(trial, verdict=Verdict.WEAKENED, proofs=(*trial.proofs, *gaps))
    if survivor := truncated_survivor(case, first, bench):
        if not (guessed := guessed_operands(case.probe.program, bench)):
            return _weakened(trial, Weakness.TRUNCATED, survivor)
        if trial.verdict is Verdict.EFFECTIVE:
            return unproven(
                f"its division drops the fraction if {guessed[0][1]} is an integer, and no type is declared"
            )
    return trial


def _blind(case: Case, promised: Violation | None, reason: str) -> Trial:
    violation = (
        promised or plant.duplicate(case.world, case.dataset, ()) or plant.empty(case.world, case.dataset)
    )
    proof = judge(case, violation, reason)
    if case.test.settings.where.value and why_slice_is_empty(case):
        return _inert(case, (replace(proof, oracle=Oracle.SLICE),), Weakness.EMPTY_SLICE)
    return _inert(case, (proof,), Weakness.BLIND)


def _reads_only_its_rule(case: Case) -> bool:
    named = {LAST_MODIFIED, *(column for rule in case.test.rules for column in rule_columns(rule))}
    read = case.probe.program.columns(case.dataset)
    return not case.test.settings.where.value and named.issuperset(read)


def _was_aged(case: Case, violation: Violation) -> bool:
    """Whether a stale table is older than the test allows. A time kept as a number or as text is not aged."""
    read = set(case.probe.program.columns(case.dataset))
    limits = [rule.seconds for rule in case.test.rules if isinstance(rule, Recency)]
    overdue = violation.oracle is Oracle.STALE and all(it < LONG_AGO.total_seconds() for it in limits)
    return overdue and bool(read) and read <= set(times(case.clean[case.dataset]))


def _switched_off(case: Case) -> tuple[Weakness, ...]:
    disabled = () if case.test.enabled else (Weakness.DISABLED,)
    return (*disabled, Weakness.WARN_ONLY) if only_warns(case.test) else disabled


def _inert(case: Case, proofs: tuple[Proof, ...], *weaknesses: Weakness) -> Trial:
    return Trial(Verdict.INERT, proofs, (*_switched_off(case), *weaknesses))


def _weakened(trial: Trial, weakness: Weakness, survivor: Proof) -> Trial:
    verdict = Verdict.WEAKENED if trial.verdict is Verdict.EFFECTIVE else trial.verdict
    return replace(
        trial, verdict=verdict, proofs=(*trial.proofs, survivor), weaknesses=(*trial.weaknesses, weakness)
    )
