"""The one place where a claim gets its status: the first row of the table that its grounds meet."""

from collections.abc import Iterable

from msgspec import Struct

from dq_location.model.finding import Status
from dq_location.model.ground import Ground, Point, Source


class Row(Struct, frozen=True):
    status: Status
    point: Point
    words: str
    # Whether a hint is enough to meet it.
    by_hint: bool = False
    # Another point that must have a ground, and one that must have none.
    beside: Point | None = None
    unless: Point | None = None


_NO_INPUT = Point.NEEDS_NO_INPUT

TABLE = (
    Row(Status.REFUTED, Point.NO_DEFECT, "nothing is wrong"),
    Row(Status.REFUTED, Point.CONTROLLED, "another test catches it"),
    Row(Status.HARDENING, Point.UNCONSUMED, "nothing reads it", by_hint=True),
    Row(Status.ENABLER, Point.PREREQUISITE, "another repair depends on it"),
    Row(Status.HARDENING, Point.HARMLESS, "it does no harm today"),
    Row(
        Status.HARDENING,
        Point.HARMLESS,
        "the rule is a guess, and a poor one",
        by_hint=True,
        beside=Point.GUESS,
    ),
    Row(Status.HARDENING, Point.ABSORBED, "it never reaches a consumer", unless=_NO_INPUT),
    Row(
        Status.FLAGGED,
        Point.RULED_OUT,
        "only two runs together can bring it",
        beside=Point.INCREMENTAL,
        unless=_NO_INPUT,
    ),
    Row(Status.HARDENING, Point.RULED_OUT, "only an edit can bring it", unless=_NO_INPUT),
    Row(
        Status.FLAGGED,
        Point.STOPPED_ELSEWHERE,
        "only another table's test protects its readers",
        beside=Point.CONSUMER_FACING,
        unless=_NO_INPUT,
    ),
    Row(Status.HARDENING, Point.STOPPED_ELSEWHERE, "another table's test stops it today", unless=_NO_INPUT),
    Row(Status.FLAGGED, Point.DECISION, "someone decided it"),
    Row(Status.FLAGGED, Point.GUESS, "the rule is a guess", by_hint=True),
    Row(Status.FLAGGED, Point.UNSETTLED, "one link is unproven", by_hint=True),
    Row(Status.FLAGGED, Point.HARMLESS, "it may be harmless", by_hint=True),
    Row(Status.CONFIRMED, Point.DEAD, "a test is dead by accident"),
    Row(Status.CONFIRMED, Point.NEVER_RUNS, "a test never runs"),
    Row(Status.CONFIRMED, Point.HARM, "it changes what a consumer reads, and no test fails"),
)
# Unknown is neither green nor red.
OTHERWISE = Row(Status.FLAGGED, Point.UNSETTLED, "no harm was shown")
_NOTHING_SHOWN = Ground(Source.DERIVED, Point.UNSETTLED, "nothing shows that it reaches a consumer")


def judge(grounds: Iterable[Ground]) -> tuple[Row, Ground]:
    """The row that decides, and the ground that meets it."""
    by_point: dict[Point | None, list[Ground]] = {}
    for ground in grounds:
        by_point.setdefault(ground.point, []).append(ground)
    for row in TABLE:
        if (
            row.point in by_point
            and (not row.beside or row.beside in by_point)
            and row.unless not in by_point
        ):
            for ground in by_point[row.point]:
                if row.by_hint or ground.source is not Source.HINT:
                    return row, ground
    return OTHERWISE, _NOTHING_SHOWN
