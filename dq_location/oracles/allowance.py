"""Bounds the work of following faults by counts of rows and of SQL, which are the same on every machine.

A trail that is given up half-way has cost much and shows nothing. So each first goes a short way, on which
most are caught or absorbed, and then as many as can be afforded go to the end, the shortest first.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain
from math import inf
from typing import NamedTuple

from dq_location.model.incident import Incident, IncidentKind
from dq_location.model.proof import Fault
from dq_location.twin.courses import gets_through
from dq_location.twin.follow import Follower, Trail
from dq_location.twin.twin import Twin
from dq_location.workers import Team

# In how many rows a fault is tried: in a small project or a drill, and in an audit of a large one.
MANY_ROWS, FEW_ROWS = 8, 2
SMALL_PROJECT = 150
_ROUNDS = 12


class Limits(NamedTuple):
    """In units of `Follower.effort`."""

    # For each trail, and then for those that go to the end together.
    short_way: int
    total: int


FOR_FAULTS, FOR_SOURCES, FOR_MODELS = Limits(3, 6000), Limits(1, 2000), Limits(0, 1500)
FOR_LATE_ROWS = 1000

# Of one fault, which is planted in several rows in turn.
_Trails = Sequence[Trail]


def rows_tried(twin: Twin, *, thorough: bool = False) -> int:
    return MANY_ROWS if thorough or len(twin.design.models) <= SMALL_PROJECT else FEW_ROWS


def too_costly_to_plant(incidents: Collection[Incident], follower: Follower) -> set[Incident]:
    """Planting a late row takes a run of all that comes after its source, without that row."""
    late = (it for it in incidents if it.kind is IncidentKind.LATE_ROW)
    efforts = {it: follower.effort_from((it.dataset,)) for it in late}
    cheapest = sorted(efforts, key=efforts.__getitem__)
    spent = accumulate(efforts[it] for it in cheapest)
    return {it for it, total in zip(cheapest, spent, strict=True) if total > FOR_LATE_ROWS}


def follow_within_limits(
    follower: Follower,
    faults: Mapping[Fault, _Trails],
    incidents: Mapping[Incident, _Trails],
    team: Team,
) -> None:
    """In a team, each member brings its own faults and incidents."""
    models = follower.twin.design.models
    in_sources = {it: own for it, own in incidents.items() if it.dataset not in models}
    in_models = {it: own for it, own in incidents.items() if it.dataset in models}
    accounts = [
        _Account(follower, faults.items(), FOR_FAULTS, team),
        _Account(follower, in_sources.items(), FOR_SOURCES, team),
        _Account(follower, in_models.items(), FOR_MODELS, team),
    ]
    allowances: dict[Trail, float] = {}
    for account in accounts:
        # Many faults and incidents make the same change, and the first to ask for it pays.
        allowances |= account.start(allowances)
    for _ in range(_ROUNDS):
        for trail, allowance in allowances.items():
            trail.start(allowance)
        follower.follow(list(allowances))
        allowances = {}
        for account in accounts:
            allowances |= dict.fromkeys(account.further(allowances), inf)
        if not any(team.gather(bool(allowances))):
            return


class _Request(NamedTuple):
    """For a trail to go to the end. The least is granted first."""

    # A catch only leaves open whether it would have done harm, and whether a job stops for it.
    caught: bool
    at_worst: int
    fault: str


class _Account:
    """The members of a team share it, so what is followed does not depend on how many they are."""

    def __init__(
        self, follower: Follower, faults: Iterable[tuple[object, _Trails]], limits: Limits, team: Team
    ) -> None:
        self._follower, self._limits, self._team = follower, limits, team
        # By a name that all members can sort by.
        self._faults = {repr(fault): trails for fault, trails in faults}
        self._paid_for: list[Trail] = []

    def start(self, others: Collection[Trail]) -> dict[Trail, float]:
        """In a project that is small enough, all go the whole way at once."""
        own = dict.fromkeys(trail for trail in chain(*self._faults.values()) if trail not in others)
        small = sum(self._team.gather(sum(map(self._at_worst, own)))) <= self._limits.total
        return dict.fromkeys(own, inf if small else self._limits.short_way)

    def further(self, others: Collection[Trail]) -> list[Trail]:
        """One more trail of each unsettled fault, for as many as what is left would pay for at worst."""
        unfinished = {fault: it for fault, own in self._faults.items() if (it := self._unfinished(own))}
        self._faults = {fault: self._faults[fault] for fault in unfinished}
        first_to_ask = {it: fault for fault, it in reversed(unfinished.items()) if it not in others}
        requests = [
            _Request(bool(it.failures), self._at_worst(it), fault) for it, fault in first_to_ask.items()
        ]
        left = self._limits.total - sum(self._team.gather(sum(trail.spent for trail in self._paid_for)))
        granted = []
        for request in sorted(chain(*self._team.gather(requests))):
            if request.at_worst <= left:
                left -= request.at_worst
                granted += [unfinished[request.fault]] if request.fault in unfinished else []
        self._paid_for += granted
        return granted

    def _unfinished(self, trails: _Trails) -> Trail | None:
        if not self._follower.thorough and any(gets_through(it, self._follower) for it in trails):
            return None
        return min((it for it in trails if it.cut_short), key=lambda it: bool(it.failures), default=None)

    def _at_worst(self, trail: Trail) -> int:
        return self._follower.effort_from(tuple(trail.change.tables))
