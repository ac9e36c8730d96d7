"""The `report` asset: an audit's summary, its HTML page, its place in history and its alerts."""

from datetime import UTC, datetime
from typing import Any

import dagster as dg
from upath import UPath

from dq_location.model.finding import DefectClass
from dq_location.model.values import replace
from dq_location.orchestration import alerts
from dq_location.orchestration.cards import card, finding_cards, hyperlink
from dq_location.orchestration.changes import Changes
from dq_location.orchestration.class_view import ClassView, ended_table
from dq_location.orchestration.session import Session
from dq_location.orchestration.settings import Site
from dq_location.orchestration.tables import fitted, listing, table
from dq_location.report import summary
from dq_location.report.digest import answers
from dq_location.report.formats import Format, View, render
from dq_location.report.score import protection_of

KEPT_PAGES = 30


def publish(session: Session, changes: Changes, site: Site) -> dict[str, Any]:
    """Makes the audit the head's standing result, and returns the asset's metadata."""
    metadata = describe(session, changes, site)
    changes.record(protection_of(session.audit).total, told=_tell(session, changes, site))
    return metadata


def describe(session: Session, changes: Changes, site: Site) -> dict[str, Any]:
    audit = session.audit
    protection = protection_of(audit)
    leading = {top.id: place for place, (top, _) in enumerate(View().groups(audit))}
    shown = sorted((it for it in audit.findings if it.shown), key=lambda it: leading.get(it.id, len(leading)))
    views = [ClassView(defect, audit) for defect in DefectClass]
    classes = [(it.defect, f"{it.defect.label}: {_check_state(it)}, {it.summary}") for it in views]
    causes = [audit.coverage[it].detail for it in audit.blocked[:1]]
    metadata: dict[str, Any] = {
        "gate": fitted(" ".join([summary.gate_sentence(audit), *causes])),
        "full report": _keep_page(session, site),
        **finding_cards(shown, audit, changes.compared, session.link),
        **{answer.question.lower(): answer.sentence for answer in answers(audit)},
        "audited": fitted(session.version),
        "changes": changes.sentence,
        **changes.counts(),
        **ended_table(changes.ended()),
        "funnel": summary.funnel_sentence(audit),
        "mutants": summary.mutant_sentence(audit),
        "classes": table(("class", "result"), classes, len(classes)),
    }
    # The score of the part that could be read would plot as a change in the whole.
    if protection.total.measured and not audit.incomplete:
        shares = {"protection %": protection.total.share, "caught by a test %": protection.total.caught_share}
        if protection.total.lacks_a_job:
            del shares["protection %"]
        metadata |= {name: round(100 * (share or 0), 1) for name, share in shares.items()}
        metadata["protection: faults not run"] = protection.total.not_run
        metadata |= listing(
            "by owner", [f"{owner}: {it.figure}" for owner, it in protection.by_owner.items()]
        )
    for title, lines in summary.remarks(replace(audit, comparison=None)).items():
        metadata |= listing(title.lower(), lines)
    return metadata


def _check_state(view: ClassView) -> str:
    return "failed" if view.blocks else "warning" if view.doubts else "passed"


def _tell(session: Session, changes: Changes, site: Site) -> bool:
    """Whether nothing is left to tell. A crash is left to the sensor that also sees runs that were killed."""
    if not session.watched.alerts or session.crash:
        return True
    messages = []
    if news := changes.news:
        messages.append(alerts.about_findings(news, session.audit, session.version, session.link))
    if changes.newly_incomplete:
        messages.append(alerts.about_incomplete(session.audit, session.version))
    return all(alerts.send(it, session.watched, site.run_url(session.run_id), session.log) for it in messages)


def _keep_page(session: Session, site: Site) -> dg.MetadataValue[Any]:
    # Previews are kept apart, so that no number of them pushes out the head's pages.
    place = session.watched.name + ("/previews" if session.preview else "")
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{session.run_id[:8]}.html"
    page = render(session.planned, Format.HTML).encode(errors="backslashreplace")
    try:
        store = (
            UPath(site.reports) if site.reports else UPath(session.instance.storage_directory(), "reports")
        )
        folder = store / place
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(page)
        for old in sorted(folder.glob("????????T??????-????????.html"), key=str)[:-KEPT_PAGES]:
            old.unlink(missing_ok=True)
    # Each kind of store has errors of its own, and none of them should cost the audit.
    except Exception as error:
        session.log.warning(problem := f"The full report could not be stored: {error}")
        return dg.MetadataValue.text(fitted(problem))
    if site.reports_url:
        return card([hyperlink("Open the full report", f"{site.reports_url.rstrip('/')}/{place}/{name}")])
    return dg.MetadataValue.path(str(folder / name))
