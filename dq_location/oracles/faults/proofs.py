"""States what became of a fault's trails as proofs."""

from collections.abc import Sequence

from dq_location.model.data_test import Basis
from dq_location.model.incident import Course, Fate
from dq_location.model.proof import Experiment, Oracle, Outcome, Proof, not_run
from dq_location.model.values import replace
from dq_location.twin.courses import course_of, telling_trail
from dq_location.twin.follow import Follower, Trail
from dq_location.twin.twin import Twin

# An experiment that is kept for replay shows the fault to this many of the tests that it gets past.
_REPLAYED_TESTS = 30
_REPLAYED_MODELS = 6


def proofs_of(oracle: Oracle, trails: Sequence[Trail], follower: Follower) -> tuple[Proof, ...]:
    """Where a survivor is in doubt, a second proof says why."""
    twin = follower.twin
    # A fixed slice is part of a test's rule, so the rows outside it are not the ones that are meant.
    trails = [trail for trail in trails if _breaks_own_rule(trail, twin)] or trails
    course, trail = course_of(trails, follower, every_harm=True), telling_trail(trails, follower)
    hearing = trail.hearing
    if trail.failures and not hearing.caught:
        reason = f"the SQL of {twin.name(trail.failures[0])} fails on it"
        return (replace(not_run(oracle, reason), noticed_by=tuple(hearing.broken), course=course),)
    heard = hearing.caught or [*hearing.noticed, *hearing.passed][:_REPLAYED_TESTS]
    proof = Proof(
        oracle,
        Outcome.CAUGHT if hearing.caught else Outcome.SURVIVED,
        _basis(heard, trail, twin),
        trail.change.planted,
        "" if hearing.caught else _reason(course, trail, twin),
        caught_by=tuple(hearing.caught),
        noticed_by=tuple(hearing.noticed),
        experiment=_experiment(heard, trail, twin),
        course=course,
    )
    if course.fate is not Fate.NOT_RUN:
        return (proof,)
    doubt = replace(not_run(oracle, course.reason), noticed_by=course.unheard, course=course)
    return (proof, doubt) if course.harm or heard else (doubt,)


def _breaks_own_rule(trail: Trail, twin: Twin) -> bool:
    tests = (twin.tests[test] for test in trail.hearing.caught)
    sliced = (test for test in tests if test.dataset in trail.change.tables and test.settings.where.value)
    return any(not twin.probes[test.id].program.reads_clock for test in sliced)


def _basis(heard: Sequence[str], trail: Trail, twin: Twin) -> Basis:
    if any(twin.tests[test].basis is Basis.EQUIVALENT_SQL for test in heard):
        return Basis.EQUIVALENT_SQL
    return Basis.OWN_SQL if heard or trail.came_from else Basis.STATIC


def _reason(course: Course, trail: Trail, twin: Twin) -> str:
    hearing = trail.hearing
    if hearing.noticed:
        names = dict.fromkeys(twin.tests[test].name for test in hearing.noticed)
        return f"{', '.join(names)} saw it and did not fail"
    count = sum(twin.tests[test].enabled for test in hearing.passed)
    passing = {0: "no test reads the table", 1: "its one test passes"}.get(
        count, f"all {count:,} of its tests pass"
    )
    return (
        f"a test catches it only in some rows, and for this one {passing}"
        if course.fate is Fate.PARTLY
        else passing
    )


def _experiment(heard: Sequence[str], trail: Trail, twin: Twin) -> Experiment:
    """With the models between the fault and the tests, where those are few and are built in one step."""
    pinned = [name for name in trail.change.tables if name in twin.level]
    read = [name for test in heard for name in (*twin.probes[test].program.datasets, *twin.tests[test].reads)]
    rebuilt = (trail.tables.keys() - trail.change.tables.keys()) & {*read, *twin.ancestors(read)}
    steps = [step for name in twin.in_order(rebuilt) for step in twin.recipes[name].steps]
    if not len(rebuilt) == len(steps) <= _REPLAYED_MODELS or any(
        name not in twin.level for it in steps for name in it.inputs
    ):
        steps, rebuilt = [], set()
    names = dict.fromkeys([*pinned, *read, *(name for step in steps for name in step.inputs)])
    planted = {name: trail.tables[name] for name in names if name in trail.tables and name not in rebuilt}
    return Experiment(tuple(heard), {name: twin.tables[name] for name in names}, planted, tuple(steps))
