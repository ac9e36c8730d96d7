"""Names whatever in a change alters the gate itself, with what it covers."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import date
from fnmatch import fnmatchcase

from dq_location.model.audit import Audit
from dq_location.model.finding import Finding, Subject
from dq_location.model.job import Run
from dq_location.model.policy import DeclaredJob, Policy, Waiver
from dq_location.model.repository import Repository
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.model.wording import counted
from dq_location.triage.waive import covered_by

_NAMED = 3
_NOWHERE = Span("")


def terms_of(waiver: Waiver, test_now: Callable[[str], str | None] = lambda test: test) -> Hashable:
    """What it says, wherever it is written."""
    return replace(waiver, span=_NOWHERE, owner=None, test=waiver.test and test_now(waiver.test))


def waiver_notices(waivers: Sequence[Waiver], audit: Audit, today: date) -> Iterator[str]:
    """For waivers that the base lacks. The audit is not yet waived."""
    shown = [it for it in audit.findings if it.shown]
    for waiver, covered in covered_by(shown, waivers, audit.evidence.repository).items():
        expired = waiver.expires and waiver.expires < today
        titles = [f"{it.title} ({it.rule})" for it in covered if not expired]
        yield f'New waiver at {waiver.span}: "{waiver.reason}". It covers {_listed(titles, "finding", "; ")}.'


def setting_notices(old: Policy, new: Policy, repository: Repository) -> Iterator[str]:
    if old.target != new.target:
        yield f"`target` goes from {old.target} to {new.target}. Each side is read with its own."
    if old.fail_on is not new.fail_on:
        yield f"`fail_on` goes from {old.fail_on} to {new.fail_on}. This change is held to the stricter."
    if dropped := sorted({*old.fail_on_new} - {*new.fail_on_new}):
        yield f"`fail_on_new` loses {', '.join(dropped)}. That applies after the merge."
    jobs = {replace(it, span=_NOWHERE) for it in old.jobs}
    for job in (it for it in new.jobs if replace(it, span=_NOWHERE) not in jobs):
        tests = {test for run in repository.runs if _is_of(run, job) for test in run.tests}
        yield f"Newly declared at {job.span}: the job {job.name}, taken to run {counted(len(tests), 'test')}."
    facts = {replace(it, span=_NOWHERE) for it in old.datasets}
    for fact in (it for it in new.datasets if replace(it, span=_NOWHERE) not in facts):
        names = [
            it.name for it in repository.datasets.values() if fnmatchcase(it.name.lower(), fact.name.lower())
        ]
        yield f"Newly declared at {fact.span}: facts about {_listed(names, 'dataset')}."


def _is_of(run: Run, job: DeclaredJob) -> bool:
    """One that is tied to a step runs as part of that step's job."""
    return run.job.name == job.name or any(place.span == job.span for place in run.invocation.chain)


def exclusion_notice(pattern: str, files: Sequence[str], edited: Sequence[str]) -> str:
    notice = f"New exclusion `{pattern}`. It covers {_listed(files, 'file')}."
    return notice + (f" It applies after the merge, since this change edits {edited[0]}." if edited else "")


def exposure_notice(exposed: Sequence[tuple[Finding, Subject]], repository: Repository) -> Iterator[str]:
    """For confirmed subjects that the base did not report, and that are not the change's doing."""
    names = {name: dataset.name for name, dataset in repository.datasets.items()}
    named = (f"{names.get(subject.dataset or '', it.id)} ({it.rule})" for it, subject in exposed)
    if listed := list(dict.fromkeys(named)):
        yield f"Not new, but confirmed from now on: {_listed(listed, 'older defect')}."


def _listed(items: Sequence[str], noun: str, separator: str = ", ") -> str:
    """
    >>> _listed([], "file"), _listed("abcd", "file")
    ('nothing', '4 files: a, b, c, ...')
    """
    shown = separator.join([*items[:_NAMED], *["..."] * (len(items) > _NAMED)])
    return f"{counted(len(items), noun)}: {shown}" if items else "nothing"
