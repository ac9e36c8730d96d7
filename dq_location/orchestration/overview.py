"""The asset that ranks every repository."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from dq_location.model.audit import Gate
from dq_location.orchestration.ledger import Ledger, Standing
from dq_location.orchestration.settings import Site, Watched
from dq_location.report.markdown import escaped
from dq_location.report.plain import percent

OVERVIEW = dg.AssetKey("overview")

_HEADER = "| repository | gate | confirmed | flagged | new | protection | commit | audited (UTC) |"
_RULE = "|---|---|--:|--:|--:|--:|---|---|"


def overview_asset(repositories: Sequence[Watched], site: Site) -> dg.AssetsDefinition:
    @dg.asset(
        key=OVERVIEW,
        deps=[watched.key("report") for watched in repositories],
        group_name="platform",
        description="Every repository, the one that most needs attention first. Each audit refreshes it."
        if repositories
        else "No repository is listed. Name a settings file in DQ_SCAN_PLATFORM, or run `dq-scan ui PATH`.",
    )
    def overview(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        return dg.MaterializeResult(metadata=ranking(repositories, Ledger(context.instance), site))

    return overview


def ranking(repositories: Sequence[Watched], ledger: Ledger, site: Site) -> dict[str, Any]:
    standings = ledger.standings(watched.name for watched in repositories if not watched.problem)
    rows = [
        _row(name, standings[name], site) for name in sorted(standings, key=lambda it: _rank(standings[it]))
    ]
    unknown = [
        f"| {escaped(watched.name)} | {escaped(watched.problem) or 'not audited yet'} |{' |' * 6}"
        for watched in repositories
        if watched.name not in standings
    ]
    return {
        "ranking": dg.MetadataValue.md("\n".join([_HEADER, _RULE, *rows, *unknown])),
        "repositories": len(repositories),
        "passing": sum(standing.gate is Gate.PASSED for standing in standings.values()),
        "confirmed": sum(standing.confirmed for standing in standings.values()),
    }


def _rank(standing: Standing) -> tuple[int, bool, int, int, float]:
    passed = standing.gate is Gate.PASSED
    return -standing.failing, passed, -standing.confirmed, -standing.flagged, standing.protection or 0


def _row(name: str, standing: Standing, site: Site) -> str:
    cells = [
        f"[{escaped(name)}]({site.run_url(standing.run_id)})",
        "crashed" if standing.crashed else standing.gate,
        *(f"{number:,}" for number in (standing.confirmed, standing.flagged, standing.new)),
        percent(standing.protection),
        standing.commit[:7],
        standing.time[:16].replace("T", " "),
    ]
    return f"| {' | '.join(cells)} |"
