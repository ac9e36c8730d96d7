"""Shows the incidents that get through today to tests that do not exist yet."""

from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping

from dq_location.model.data_test import DataTest
from dq_location.model.incident import Incident
from dq_location.model.plan import Escape
from dq_location.oracles.allowance import follow_within_limits, rows_tried
from dq_location.twin.follow import Follower, Stakes, Trail
from dq_location.twin.incidents import changes_for
from dq_location.twin.panel import Panel, Sitting, panels_of
from dq_location.twin.twin import Twin
from dq_location.workers import Team, threaded


def escapes_of(incidents: Iterable[Incident], twin: Twin, stakes: Stakes) -> dict[Escape, Trail]:
    """Follows them past the first consumer, where an audit stops, since a new test may stand anywhere."""
    planted = {it: list(map(Trail, changes_for(it, twin, rows_tried(twin)))) for it in incidents}
    follow_within_limits(Follower(twin, stakes, thorough=True), {}, planted, Team())
    escapes = {}
    for incident, trails in planted.items():
        for number, trail in enumerate(trails):
            # The rows of a stale feed's consumers stay as they were, which is the harm.
            reached = {incident.dataset, *twin.descendants([incident.dataset])} if trail.change.stale else ()
            harmed = stakes.consumers.intersection(reached or trail.harmed)
            if not trail.failures and (harmed or trail.lost_at or trail.hearing.unheard):
                escapes[Escape(incident, number, tuple(sorted(harmed)))] = trail
    return escapes


def catches_of(
    tests: Collection[DataTest], twin: Twin, escapes: Mapping[Escape, Trail]
) -> dict[str, set[Escape]]:
    """By test id, the escapes that make it fail. The twin has these tests, and the escapes' clean rows."""
    panels = panels_of(tests, twin.probes)
    reaching: dict[Panel, dict[Escape, None]] = {}
    for escape, trail in escapes.items():
        for panel in (panel for name in trail.tables for panel in panels.get(name, ())):
            reaching.setdefault(panel, {})[escape] = None

    def hear(panel: Panel) -> list[tuple[str, Escape]]:
        sitting, found = Sitting(panel, twin.tables, twin.absent), []
        for escape in reaching[panel]:
            trail = escapes[escape]
            tables = ChainMap(trail.tables, twin.tables)  # type: ignore[arg-type]
            by_clock = trail.change.stale and not trail.timed
            found += [
                (test, escape) for test in sitting.hear(tables, lambda _: False, by_clock=by_clock).caught
            ]
        return found

    catches: dict[str, set[Escape]] = {test.id: set() for test in tests}
    for found in threaded(hear, list(reaching)):
        for test, escape in found:
            catches[test].add(escape)
    return catches
