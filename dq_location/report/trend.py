"""A trend, as charts for a terminal or as JSON."""

import math
from collections.abc import Iterable, Sequence

import msgspec

from dq_location.model.audit import Ending
from dq_location.model.trend import Point, Streak, Trend
from dq_location.report.encoding import json_text
from dq_location.report.plain import clipped, percent
from dq_location.report.terminal import Style, Terminal

TREND_VERSION = 1
_BAR = 24
_LATEST_COUNTS = 5


def trend_json(trend: Trend) -> str:
    document = {"schema_version": TREND_VERSION, **msgspec.to_builtins(trend)}
    return json_text(document)


def trend_text(trend: Trend, *, colour: bool) -> str:
    out = Terminal(colour=colour)
    out.line(("dq-scan trend", Style.BOLD))
    if trend.points:
        _write_findings(out, trend.points)
        _write_mutants(out, trend.points)
    if trend.streaks is not None:
        _write_streaks(out, trend.streaks)
    incomplete = any(point.incomplete for point in trend.points)
    for note in (*trend.notes, *["* A class was blocked, or there was nothing to audit."] * incomplete):
        out.line()
        out.labelled("", note)
    return out.text()


def _write_findings(out: Terminal, points: Sequence[Point]) -> None:
    most = max(point.subjects for point in points)
    out.heading("Findings, and what became of their subjects since the line before")
    header = ("commit", "confirmed", "flagged", "subjects", "", "new", *Ending)
    rows: Iterable[tuple[str | int, ...]] = (
        (
            _label(it),
            it.confirmed,
            it.flagged,
            it.subjects,
            _bar(it.subjects, most),
            it.introduced,
            *it.ended.values(),
        )
        for it in points
    )
    out.table([header, *rows])


def _write_mutants(out: Terminal, points: Sequence[Point]) -> None:
    out.heading("Share of mutants caught, with those not run in the denominator")
    rows: list[tuple[str | int, ...]] = [("commit", "tests", "caught", "", "not run", "")]
    for point in points:
        caught, planted = (
            point.mutants.caught,
            point.mutants.caught + point.mutants.survived + point.mutants.not_run,
        )
        share = percent(caught / planted if point.mutants.executed and planted else None)
        bar = _bar(caught, planted).ljust(_BAR, "\N{MIDDLE DOT}")
        rows.append(
            (_label(point), point.tests, share, bar, point.mutants.not_run, clipped(point.subject, 40))
        )
    out.table(rows)


def _write_streaks(out: Terminal, streaks: Sequence[Streak]) -> None:
    out.heading("Tests that warn run after run", "" if streaks else "none")
    rows = [
        (
            it.test,
            len(it.failures),
            str(it.since),
            " ".join("?" if count is None else str(count) for count in it.failures[-_LATEST_COUNTS:]),
            it.owner or "",
            it.place or "not found in the repository",
        )
        for it in streaks
    ]
    if rows:
        out.table([("test", "runs", "since", "latest failures", "owner", "declared at"), *rows])


def _label(point: Point) -> str:
    return f"{point.day} {point.sha[:7]}{'*' * point.incomplete}"


def _bar(value: int, most: int) -> str:
    return "\N{FULL BLOCK}" * math.ceil(_BAR * value / max(most, 1))
