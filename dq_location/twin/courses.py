"""Sums up the trails of one fault, which was planted in several rows in turn."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeVar

from dq_location.model.incident import Course, Fate, Harm
from dq_location.twin.follow import Follower, Trail
from dq_location.twin.harm import harm_to, staying_old

Item = TypeVar("Item")

MAX_HARMS = 20


def course_of(trails: Sequence[Trail], follower: Follower, *, every_harm: bool = False) -> Course:
    """Harm is shown for a fault that is caught too, if `every_harm`."""
    caught = [trail for trail in trails if trail.failures]
    rest = [trail for trail in trails if not trail.failures]
    through = [trail for trail in rest if gets_through(trail, follower)]
    doubtful = [trail for trail in rest if _doubt(trail, follower)]
    if through:
        fate = Fate.PARTLY if caught else Fate.SURVIVED
    elif doubtful:
        fate = Fate.NOT_RUN
    elif caught:
        gated = all(not follower.stakes.gating.isdisjoint(trail.failures) for trail in caught)
        fate = Fate.STOPPED if gated else Fate.UNGATED
    else:
        fate = Fate.ABSORBED
    shown = telling_trail(trails, follower)
    harmful = any(_consumers(trail, follower) for trail in trails)
    return Course(
        fate,
        shown.change.planted,
        _doubt(shown, follower) if fate is Fate.NOT_RUN else "",
        caught_by=_each(trail.hearing.caught for trail in trails),
        noticed_by=_each(trail.hearing.noticed for trail in trails),
        unheard=_each(_unheard(trail, follower) for trail in rest),
        broken=_each((*trail.broken, *trail.hearing.broken) for trail in trails),
        path=_path_to_failure(caught[0], follower) if caught else (),
        harm=_harm(shown, follower) if every_harm or not shown.failures else (),
        harmful=harmful
        or (None if fate is Fate.NOT_RUN or any(trail.lost_at for trail in trails) else False),
    )


def gets_through(trail: Trail, follower: Follower) -> bool:
    return not trail.failures and bool(_consumers(trail, follower)) and not _doubt(trail, follower)


def telling_trail(trails: Sequence[Trail], follower: Follower) -> Trail:
    """One that gets through if any does, else one that is in doubt, else one that is caught."""

    def rank(trail: Trail) -> tuple[bool, bool, bool]:
        harms, doubt = bool(_consumers(trail, follower)), bool(_doubt(trail, follower))
        return (
            bool(trail.failures) or not (harms or doubt),
            doubt and not trail.failures,
            not (harms or trail.failures),
        )

    return min(trails, key=rank)


def _consumers(trail: Trail, follower: Follower) -> list[str]:
    if not trail.change.stale:
        return trail.harmed
    return follower.consumers_of(tuple(trail.change.tables))


def _doubt(trail: Trail, follower: Follower) -> str:
    twin = follower.twin
    for test, reason in trail.hearing.unheard.items():
        return f"{twin.tests[test].name} at {twin.tests[test].span} could not be tried: {reason}"
    for model, reason in trail.lost_at.items():
        # An empty model with no test after it can hide harm, but no catch.
        if model in twin.bridges or not _consumers(trail, follower) or twin.tests_after([model]):
            return f"it is not followed past {twin.name(model)}: {reason}"
    return ""


def _unheard(trail: Trail, follower: Follower) -> list[str]:
    return [*trail.hearing.unheard, *follower.twin.tests_after(trail.lost_at)]


def _harm(trail: Trail, follower: Follower) -> tuple[Harm, ...]:
    clean, found = follower.twin.tables, []
    for name in _consumers(trail, follower)[:MAX_HARMS]:
        if trail.change.stale:
            found.append(staying_old(follower.twin.path(next(iter(trail.change.tables)), name), clean[name]))
        else:
            found.append(harm_to(trail.path_to(name), clean[name], trail.tables[name]))
    return tuple(found)


def _path_to_failure(trail: Trail, follower: Follower) -> tuple[str, ...]:
    failures = trail.failures
    first = next((it for it in failures if it in follower.stakes.gating), failures[0])
    tests = follower.twin.tests
    changed = (name for name in tests[first].reads if name in trail.tables) if first in tests else [first]
    return trail.path_to(next(iter(changed), next(iter(trail.change.tables))))


def _each(lists: Iterable[Iterable[Item]]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(lists)))
