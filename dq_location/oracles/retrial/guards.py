"""Puts the faults that a test of the base catches before the tests of the head.

The faults are those of both sides' trials, and others near them. A fault counts as lost only when the base's
test was seen to fail on it and every heir was seen to pass.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain

from dq_location.machine import crash_reason
from dq_location.model.change import Guard, Retrial, Successors
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.incident import Fate
from dq_location.model.proof import Experiment, Fault, FaultKind, Oracle, Outcome, Proof, Trial, not_run
from dq_location.model.rule import AcceptedValues, NotNull, Reference, Rule, Unique
from dq_location.model.values import replace
from dq_location.oracles.allowance import rows_tried
from dq_location.oracles.bench import Bench
from dq_location.oracles.faults import planting
from dq_location.oracles.retrial.scenes import Scene, near, padded, renamed_program, scenes_of
from dq_location.sql.parse import Untranslatable
from dq_location.twin.courses import course_of
from dq_location.twin.follow import Follower, Trail
from dq_location.twin.probe import Probe, prepare
from dq_location.twin.program import Program
from dq_location.twin.scratch import SqlFailed
from dq_location.workers import spread

# Tests of one name share their SQL, so an edit to it shows in the first few.
MAX_SEARCHED_ALIKE = 10
_GUARDS_WORTH_A_WORKER = 20


def retry(
    guards: Sequence[Guard], earlier: Mapping[str, Trial], links: Successors, bench: Bench
) -> list[Retrial]:
    """`earlier` holds the base's trials, and `bench` is the head's, with its tests already tried."""

    alike, searched = Counter[object](), set()
    for guard in guards:
        # A test that other tests are to replace is a case of its own.
        kind = (guard.test.name, guard.test.definition) if guard.successor in guard.heirs else guard.test.id
        alike[kind] += 1
        if alike[kind] <= MAX_SEARCHED_ALIKE:
            searched.add(guard.test.id)

    def one(guard: Guard) -> Retrial:
        try:
            name = guard.test.id
            retrial = _retry(guard, earlier[name], links, bench, search=name in searched)
            lost = retrial.proof.outcome is Outcome.SURVIVED
            return replace(retrial, stopped_later=_stopped_later(guard, links, bench)) if lost else retrial
        except Untranslatable as error:
            return guard.untried(str(error))
        except Exception as error:
            return guard.untried(crash_reason(error))

    return list(spread(one, guards, per_worker=_GUARDS_WORTH_A_WORKER))


def _retry(guard: Guard, trial: Trial, links: Successors, bench: Bench, *, search: bool) -> Retrial:
    caught = [it for it in trial.proofs if it.outcome is Outcome.CAUGHT and it.experiment]
    if guard.test.kind is Kind.UNIT or not caught:
        reason = next((it.reason for it in trial.proofs if it.outcome is Outcome.NOT_RUN), "")
        return guard.untried(reason or "its trial in the base planted no rows")
    theirs = list(scenes_of(caught, links))
    had = caught[0].experiment.clean if caught[0].experiment else {}
    old = prepare(guard.test, lambda dataset: had[dataset].columns if dataset in had else ())
    old = replace(old, program=renamed_program(old.program, links))
    heirs, unheard = _heirs(guard, old.program, bench)
    rivals = (*(it.test.id for it in heirs), *unheard)
    name = guard.successor.id if guard.successor else ""
    if name in unheard:
        return Retrial(not_run(Oracle.ROW, bench.twin.absent.get(name, "its SQL cannot be run")), rivals)
    ours = list(scenes_of(bench.evidence.trials[name].proofs, Successors({}, {}))) if name else []
    programs = [old.program, *(it.program for it in heirs)]
    donors = [theirs[0].clean, bench.twin.tables]
    catchers: dict[str, None] = {}
    staged = []
    for scene in (padded(it, programs, donors) for it in (*theirs, *ours)):
        judges = [it for it in heirs if it.passes(scene.clean)]
        # A successor that objects to the clean rows has not been asked about the fault.
        if old.passes(scene.clean) and all(it in judges for it in heirs if it.test.id == name):
            staged.append((scene, judges))
    nearby = (
        (other, judges)
        for scene, judges in (staged[:1] if search and not any(_is_alike(old, it) for it in heirs) else ())
        for other in near(scene, [old.program, *(it.program for it in judges)])
    )
    tried = 0
    for scene, judges in chain(staged, nearby):
        tried += 1
        with suppress(SqlFailed):
            tables = scene.tables
            if old.fails(tables):
                failing = next((it.test.id for it in judges if it.fails(tables)), None)
                if failing is None:
                    proof = _survivor(scene, guard, judges)
                    return Retrial(proof, rivals, rewritten=_gains(old, name, staged))
                catchers[failing] = None
    if not catchers:
        return Retrial(not_run(Oracle.ROW, "no rows were found on which both sides' tests pass"), rivals)
    proof = replace(caught[0], caught_by=tuple(catchers), experiment=None)
    return Retrial(proof, rivals, searched=search and tried > len(staged))


def _heirs(guard: Guard, old: Program, bench: Bench) -> tuple[list[Probe], list[str]]:
    """Those that can be run, the successor first, and the ids of the others.

    A test of other columns, or one that compares with another table, objects to a planted row by chance.
    """
    probes, unheard = [], []
    for test in guard.heirs:
        is_successor = guard.successor is not None and test.id == guard.successor.id
        try:
            probe = prepare(test, bench.known_columns)
        except Untranslatable:
            elsewhere = test.columns and {column for _, column in old.uses}.isdisjoint(test.columns)
            unheard += [test.id] if is_successor or not (elsewhere or test.kind is Kind.UNIT) else []
            continue
        if is_successor or not old.uses or not old.uses.keys().isdisjoint(probe.program.uses):
            if is_successor or set(probe.program.datasets) <= set(old.datasets) or _is_reference(test):
                probes.append(probe)
            else:
                unheard.append(test.id)
    return probes, unheard


def _is_reference(test: DataTest) -> bool:
    return any(isinstance(rule, Reference) for rule in test.rules)


def _is_alike(old: Probe, new: Probe) -> bool:
    def meaning(probe: Probe) -> object:
        program, settings = probe.program, probe.test.settings
        verdict = probe.fail_calc, probe.error_if, settings.severity.value, settings.limit.value
        return program.sql, program.datasets, program.names, verdict

    return meaning(old) == meaning(new)


def _survivor(scene: Scene, guard: Guard, judges: Sequence[Probe]) -> Proof:
    heard = tuple(it.test.id for it in judges)
    reason = f"{guard.test.name} failed on it before the change, and no test that stops the job does now"
    experiment = Experiment(heard, scene.clean, scene.planted) if heard else None
    return Proof(scene.oracle, Outcome.SURVIVED, guard.test.basis, scene.words, reason, experiment=experiment)


def _gains(old: Probe, successor: str, staged: Sequence[tuple[Scene, Sequence[Probe]]]) -> bool:
    for scene, judges in staged:
        tables = scene.tables
        with suppress(SqlFailed):
            if any(it.test.id == successor and it.fails(tables) for it in judges) and not old.sees(tables):
                return True
    return False


def _stopped_later(guard: Guard, links: Successors, bench: Bench) -> tuple[str, ...]:
    """Follows the fault through the head's twin. A table that people read is harmed before any later test."""
    test, stakes, twin = guard.test, bench.follower.stakes, bench.twin
    dataset = links.dataset(test.dataset or "")
    faults = [_fault(rule, test, links) for rule in test.rules]
    if not guard.downstream or dataset in stakes.consumers or not faults or None in faults:
        return ()
    follower, catchers = Follower(twin, replace(stakes, gating=guard.downstream)), dict[str, None]()
    for fault in filter(None, faults):
        try:
            trails = [Trail(change) for change in planting.changes_for(fault, twin, rows_tried(twin))]
        except planting.NoPlace:
            return ()
        follower.follow(trails)
        course = course_of(trails, follower)
        if course.fate is not Fate.STOPPED:
            return ()
        catchers |= dict.fromkeys(it for it in course.caught_by if it in guard.downstream)
    return tuple(catchers)


def _fault(rule: Rule, test: DataTest, links: Successors) -> Fault | None:
    match rule:
        case Unique():
            kind, columns = FaultKind.DUPLICATE, rule.columns
        case NotNull():
            kind, columns = FaultKind.NULL, (rule.column,)
        case Reference():
            kind, columns = FaultKind.ORPHAN, rule.columns
        case AcceptedValues(negated=False):
            kind, columns = FaultKind.UNKNOWN_VALUE, (rule.column,)
        case _:
            return None
    return Fault(
        kind, links.dataset(test.dataset or ""), tuple(links.column(test.dataset, it) for it in columns)
    )
