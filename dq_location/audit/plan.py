"""Makes the plan: which few tests would stop the most incidents, and which tests add nothing."""

from collections.abc import Mapping, Sequence
from itertools import islice

from msgspec import Struct

from dq_location.audit.fix_batch import Batch, Patched
from dq_location.audit.fix_offers import cautions_of
from dq_location.audit.laboratories import laboratory_of
from dq_location.audit.pipeline import Options
from dq_location.fixes.patch import diffs_in_turn
from dq_location.machine import watching
from dq_location.model.audit import Audit
from dq_location.model.data_test import DataTest
from dq_location.model.incident import Fate, Incident
from dq_location.model.job import Runs
from dq_location.model.plan import Addition, Escape, Plan
from dq_location.model.remedy import Attempt, Fix, Goal, Tighten
from dq_location.model.values import replace
from dq_location.oracles.fix.escapes import catches_of, escapes_of
from dq_location.plan.cover import greedy_cover
from dq_location.plan.proposals import proposals_of
from dq_location.plan.surplus import surplus_of
from dq_location.readers.tree import Tree

USUAL_LENGTH = 20


class Planned(Struct, frozen=True):
    plan: Plan
    # With all of its additions in place: the new contents of each file that changes, and their tests.
    contents: Mapping[str, str]
    tests: tuple[DataTest, ...]


def with_plan(audit: Audit, tree: Tree, options: Options) -> Audit:
    """For a report. A static audit has followed no incident, and gets none."""
    if audit.evidence.static:
        return audit
    # A fault of the machine costs a proposal here, and no finding.
    with watching(passing_on=False):
        return replace(audit, plan=planned(audit, tree, options).plan)


def planned(audit: Audit, tree: Tree, options: Options, length: int = USUAL_LENGTH) -> Planned:
    """`audit` is of the whole of `tree`, with its waivers applied."""
    options.progress("Planning", 0, 1)
    through = [it for it, course in audit.incidents.items() if course.fate in (Fate.SURVIVED, Fate.PARTLY)]
    not_run = sum(course.fate is Fate.NOT_RUN for course in audit.incidents.values())
    plan = Plan(drop=surplus_of(audit.evidence), getting_through=len(through), not_run=not_run)
    batch = Batch((), audit, tree, options)
    drafted = (
        batch.attempt(Goal((it,)), [it.test] if isinstance(it, Tighten) else ()) for it in proposals_of(audit)
    )
    attempts = [it for it in drafted if isinstance(it, Attempt)] if through else []
    if not attempts:
        return Planned(plan, {}, ())
    today = laboratory_of(audit.evidence, tree)
    escapes = escapes_of(through, today.twin, today.bench.follower.stakes)
    patched = batch.patched(attempts)
    tests = {it: own[0] for it, own in patched.brought.items() if own and not patched.effects.damage(it)}
    catches = catches_of(tests.values(), patched.laboratory.twin, escapes)
    sound = {
        attempt: catches[test.id]
        for attempt, test in tests.items()
        if catches[test.id] and not patched.clean.objection(attempt.goal, [test])
    }
    chosen = dict(islice(greedy_cover(sound, escapes), length))
    diffs = diffs_in_turn((batch.drafts([it]) for it in chosen), batch.bench)
    additions = []
    for (attempt, stopped), diff in zip(chosen.items(), diffs, strict=True):
        test = tests[attempt]
        cautions = (*_about_its_job(test, patched), *cautions_of([attempt], batch))
        additions.append(_addition(test, stopped, Fix(_summary(attempt, test, audit), (), diff, cautions)))
    return Planned(
        replace(plan, add=tuple(additions)), batch.contents(chosen), tuple(map(tests.__getitem__, chosen))
    )


def _addition(test: DataTest, stopped: Sequence[Escape], fix: Fix) -> Addition:
    incidents: dict[Incident, None] = dict.fromkeys(escape.incident for escape in stopped)
    consumers = sorted({consumer for escape in stopped for consumer in escape.consumers})
    return Addition(test.reads[0], test.columns, test.name, tuple(incidents), tuple(consumers), fix)


def _summary(attempt: Attempt, test: DataTest, audit: Audit) -> str:
    dataset = audit.evidence.repository.datasets[test.reads[0]].name
    place = f"{dataset} ({', '.join(test.columns)})" if test.columns else dataset
    if isinstance(attempt.goal.remedies[0], Tighten):
        return f"Let {test.name} on {place} fail"
    return f"Add {test.name} to {place}"


def _about_its_job(test: DataTest, patched: Patched) -> list[str]:
    runs = patched.laboratory.bench.evidence.executions[test.id].runs
    if runs is Runs.NEVER:
        return ["No job would run it, so it stops nothing until one does."]
    return ["Its job would carry on when it fails."] if runs is Runs.IGNORED else []
