"""The `report` asset: an audit's summary, its HTML page, its place in history and its alerts."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from upath import UPath

from dq_location.model.audit import Audit, Ending
from dq_location.model.finding import Finding, Status
from dq_location.orchestration import alerts
from dq_location.orchestration.changes import Changes
from dq_location.orchestration.class_view import ClassView
from dq_location.orchestration.findings_page import findings_page
from dq_location.orchestration.links import Linker
from dq_location.orchestration.session import Session
from dq_location.orchestration.settings import Site
from dq_location.orchestration.tables import grid_table, table
from dq_location.report import summary
from dq_location.report.formats import Format, render
from dq_location.report.score import protection_of

KEPT_PAGES = 30
TOP_FINDINGS = 5


def publish(
    session: Session, changes: Changes, views: Sequence[ClassView], site: Site, link: Linker, storage: str
) -> dict[str, Any]:
    """Returns the asset's metadata. `storage` holds the page if the site names no place for it."""
    audit, compared = session.audit, changes.compared
    assert compared.comparison is not None
    protection = protection_of(audit)
    shown = [finding for finding in audit.findings if finding.shown]
    classes = [(f"{it.defect} {it.defect.label}", _check_state(it), it.summary) for it in views]
    metadata: dict[str, Any] = {
        "gate": " ".join(
            [summary.gate_sentence(audit), *(audit.coverage[it].detail for it in audit.blocked[:1])]
        ),
        "full report": _keep_page(session, site, storage),
        **(_findings(shown, compared, link) if shown else {}),
        "audited": session.version,
        "changes": changes.sentence,
        **{
            it.value: sum(finding.status is it for finding in shown)
            for it in (Status.CONFIRMED, Status.FLAGGED)
        },
        "new": sum(map(compared.is_new, shown)),
        "fixed": sum(how is Ending.FIXED for _, how in compared.comparison.ended),
        "protection": str(protection.total),
        "funnel": summary.funnel_sentence(audit),
        "mutants": summary.mutant_sentence(audit),
        "classes": table(("class", "check", "result"), classes, len(classes)),
    }
    if protection.total.share is not None:
        metadata["protection %"] = round(100 * protection.total.share, 1)
        metadata["protection: faults not run"] = protection.total.not_run
        metadata["protection by owner"] = grid_table(summary.score_grid("owner", protection.by_owner))
    for title, lines in summary.remarks(compared).items():
        metadata[title.lower()] = table([title.lower()], ([line] for line in lines), len(lines))
    if session.of_record:
        changes.record(protection.total.share, told=_tell(session, changes, site, link))
    return metadata


def _findings(shown: Sequence[Finding], compared: Audit, link: Linker) -> dict[str, Any]:
    """Dagster shows a table at once, and Markdown only after a click."""
    top = [(finding.defect, finding.title) for finding in shown[:TOP_FINDINGS]]
    return {
        "top findings": table(("class", "finding"), top, len(top)),
        "findings": dg.MetadataValue.md(findings_page(shown, compared, link)),
    }


def _check_state(view: ClassView) -> str:
    return "failed" if view.blocks else "warning" if view.doubts else "passed"


def _tell(session: Session, changes: Changes, site: Site, link: Linker) -> bool:
    """Whether nothing is left to tell. A crash is left to the sensor that also sees runs that were killed."""
    if not session.watched.alerts or session.crash:
        return True
    messages = []
    if news := changes.news:
        messages.append(alerts.about_findings(news, session.audit, session.version, link))
    if changes.newly_incomplete:
        messages.append(alerts.about_incomplete(session.audit, session.version))
    return all(alerts.send(it, session.watched, site.run_url(session.run_id), session.log) for it in messages)


def _keep_page(session: Session, site: Site, storage: str) -> dg.MetadataValue[Any]:
    repository = session.watched.name
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{session.run_id[:8]}.html"
    page = render(session.audit, Format.HTML).encode(errors="backslashreplace")
    try:
        folder = (UPath(site.reports) if site.reports else UPath(storage, "reports")) / repository
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(page)
        for old in sorted(folder.glob("????????T??????-????????.html"), key=str)[:-KEPT_PAGES]:
            old.unlink(missing_ok=True)
    # Each kind of store has errors of its own, and none of them should cost the audit.
    except Exception as error:
        session.log.warning(problem := f"The full report could not be stored: {error}")
        return dg.MetadataValue.text(problem)
    if site.reports_url:
        return dg.MetadataValue.url(f"{site.reports_url.rstrip('/')}/{repository}/{name}")
    return dg.MetadataValue.path(str(folder / name))
