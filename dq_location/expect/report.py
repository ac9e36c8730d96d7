"""validation_report.md. It holds no time and no address, so only a change in the data changes it."""

from collections.abc import Iterator, Sequence

from dq_location.expect.checks import Result, State
from dq_location.expect.links import MAX_URLS, Links
from dq_location.expect.profile import Profile
from dq_location.model.wording import counted
from dq_location.report.markdown import escaped
from dq_location.report.plain import clipped

CELL_WIDTH = 200


def summary(results: Sequence[Result]) -> str:
    failed = sum(result.state is not State.PASSED for result in results)
    checks = counted(len(results), "check")
    return f"{failed:,} of {checks} failed." if failed else f"{checks} passed."


def link_summary(links: Links) -> str:
    rest = "" if links.complete else f" Only {MAX_URLS:,} links were tried."
    missing, tried = counted(links.missing, "row"), counted(links.checked, "link")
    return f"{links.table}.{links.column}: {missing} with no link; {len(links.dead):,} of {tried} dead.{rest}"


def markdown(results: Sequence[Result], profiles: Sequence[Profile], links: Sequence[Links]) -> str:
    blocks = ["# Validation report", summary(results)]
    for profile in profiles:
        blocks += [
            f"## {escaped(profile.table)}",
            *_results([r for r in results if r.table == profile.table]),
        ]
        blocks += _profile(profile)
    for each in links:
        blocks += ["## Links", escaped(link_summary(each))]
        blocks += [_table([("link", "problem"), *each.dead])] if each.dead else []
    return "\n\n".join(blocks) + "\n"


def _results(results: Sequence[Result]) -> Iterator[str]:
    rows = [(result.expectation.tier, result.title, result.state, result.detail) for result in results]
    yield _table([("tier", "check", "result", "detail"), *rows])
    for result in results:
        if result.sample:
            yield from (f"### Sample of failing rows: {escaped(result.title)}", _table(result.sample))


def _profile(profile: Profile) -> Iterator[str]:
    yield "### Profile"
    if profile.error:
        yield f"Not available: {escaped(profile.error)}"
        return
    yield f"{counted(profile.rows, 'row')}."
    header = ("column", "nulls", "null rate", "distinct", "min", "max")
    rows = [
        (c.name, c.nulls, f"{c.nulls / (profile.rows or 1):.1%}", c.distinct, c.least or "", c.greatest or "")
        for c in profile.columns
    ]
    yield _table([header, *rows])
    yield from (_table([(c.name, "rows"), *c.distribution]) for c in profile.columns if c.distribution)


def _table(rows: Sequence[Sequence[object]]) -> str:
    """Unpadded, so that one changed value changes one line."""
    header, *body = ([_cell(value) for value in row] for row in rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *body))


def _cell(value: object) -> str:
    return "*NULL*" if value is None else escaped(clipped(str(value), CELL_WIDTH))
