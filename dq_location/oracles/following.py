"""Plants faults and incidents in the twin and follows them, each core those of some tables.

They travel together, since many of them change a table in the same way.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from dq_location.machine import crash_reason
from dq_location.model.incident import Course, Fate, Incident
from dq_location.model.proof import Fault, FaultKind, Proof, not_run
from dq_location.oracles import allowance
from dq_location.oracles.faults import planting
from dq_location.oracles.faults.proofs import proofs_of
from dq_location.twin import incidents, probe
from dq_location.twin.courses import course_of
from dq_location.twin.follow import TOO_FAR, Change, Follower, Trail
from dq_location.twin.twin import Twin
from dq_location.workers import Team, as_a_team

_FAULTS_WORTH_A_MEMBER = 300
# Each member comes to hold its own copy of DuckDB's plans.
_MAX_MEMBERS = 4
_SPARED = Course(Fate.NOT_RUN, reason=TOO_FAR)


class Followed(NamedTuple):
    proofs: dict[Fault, tuple[Proof, ...]]
    courses: dict[Incident, Course]
    # See `probe.executed`.
    executed: set[int]


def follow(follower: Follower, faults: Sequence[Fault], scored: Sequence[Incident]) -> Followed:
    """Within an audit's allowance."""
    spared = allowance.too_costly_to_plant(scored, follower)
    planted = [it for it in scored if it not in spared]
    size = min((len(faults) + len(planted)) // _FAULTS_WORTH_A_MEMBER, _MAX_MEMBERS)
    shares = as_a_team(partial(_share, follower, faults, planted), size)
    courses = {incident: course for it in shares for incident, course in it.courses.items()}
    return Followed(
        {fault: proofs for it in shares for fault, proofs in it.proofs.items()},
        {it: courses.get(it, _SPARED) for it in scored},
        set().union(*(it.executed for it in shares)),
    )


def follow_to_the_end(follower: Follower, wanted: Collection[Incident]) -> Followed:
    """Tells the harm of each even if a test catches it."""
    follower, trails = Follower(follower.twin, follower.stakes, thorough=True), _Trails()
    count = allowance.rows_tried(follower.twin, thorough=True)
    planted = {it: trails.of(it.dataset, incidents.changes_for(it, follower.twin, count)) for it in wanted}
    probe.executed.clear()
    follower.follow(trails.all())
    courses = {it: _course(it, own, follower, every_harm=True) for it, own in planted.items()}
    return Followed({}, courses, set(probe.executed))


def unproved(fault: Fault, error: Exception) -> tuple[Proof, ...]:
    reason = str(error) if isinstance(error, planting.NoPlace) else crash_reason(error)
    return (not_run(fault.kind.oracle, reason),)


def _share(follower: Follower, faults: Sequence[Fault], scored: Sequence[Incident], team: Team) -> Followed:
    twin, trails, proofs = follower.twin, _Trails(), {}
    count = allowance.rows_tried(twin)
    tables = _tables_of(team, [*map(planting.table_of, faults), *(it.dataset for it in scored)], follower)
    probe.executed.clear()
    of_faults: dict[Fault, Sequence[Trail]] = {}
    for fault in faults:
        try:
            if (table := planting.table_of(fault)) in tables:
                of_faults[fault] = trails.of(table, planting.changes_for(fault, twin, count))
        except Exception as error:
            proofs[fault] = unproved(fault, error)
    own_incidents = (it for it in scored if it.dataset in tables)
    of_incidents = {it: trails.of(it.dataset, incidents.changes_for(it, twin, count)) for it in own_incidents}
    allowance.follow_within_limits(follower, of_faults, of_incidents, team)
    proofs |= {fault: _proofs(fault, own, follower) for fault, own in of_faults.items()}
    courses = {it: _course(it, own, follower) for it, own in of_incidents.items()}
    return Followed(proofs, courses, set(probe.executed))


def _tables_of(team: Team, planted_in: Sequence[str], follower: Follower) -> set[str]:
    """This member's. A model goes with its only parent, whose faults will often change it in the same way."""
    heads = {name: _head(name, follower.twin) for name in set(planted_in)}
    counts = Counter(map(heads.__getitem__, planted_in))
    dealt = sorted(counts, key=lambda it: (follower.effort_from((it,)), counts[it], it))
    own = set(dealt[team.member :: team.size])
    return {name for name, head in heads.items() if head in own}


def _head(table: str, twin: Twin) -> str:
    while len(parents := twin.design.parents.get(table, ())) == 1 and len(twin.children[parents[0]]) == 1:
        table = parents[0]
    return table


def _proofs(fault: Fault, trails: Sequence[Trail], follower: Follower) -> tuple[Proof, ...]:
    try:
        if fault.kind is FaultKind.NEW_MEMBER:
            trails = planting.through_the_case(fault, trails, follower.twin)
        return proofs_of(fault.kind.oracle, trails, follower)
    except Exception as error:
        return unproved(fault, error)


def _course(
    incident: Incident, trails: Sequence[Trail], follower: Follower, *, every_harm: bool = False
) -> Course:
    if trails:
        return course_of(trails, follower, every_harm=every_harm)
    return Course(Fate.NOT_RUN, reason=incidents.why_not(incident, follower.twin))


class _Trails:
    """One trail for each distinct change that is asked of a table."""

    def __init__(self) -> None:
        self._trails: dict[object, Trail] = {}

    def of(self, table: str, changes: Iterable[Change]) -> list[Trail]:
        keyed = (
            ((table, it.planted, it.stale, it.entry, it.suspect, *it.tables.items()), it) for it in changes
        )
        return [self._trails.setdefault(key, Trail(change)) for key, change in keyed]

    def all(self) -> list[Trail]:
        return list(self._trails.values())
