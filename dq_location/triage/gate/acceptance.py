"""Sets aside what a person has accepted, and only as it was when they did."""

from collections.abc import Callable, Sequence

from dq_location.model.audit import Audit
from dq_location.model.change import Acceptance
from dq_location.model.finding import Finding, Status
from dq_location.model.values import replace
from dq_location.triage.compare import CHANGE_RULES

TRAILER = "Dq-Scan-Accept"

# Whether an acceptance was given with the finding's subjects as they are now.
Covers = Callable[[Acceptance, Finding], bool]


def accept(audit: Audit, acceptances: Sequence[Acceptance], covers: Covers) -> tuple[Audit, list[str]]:
    """The losses and failing findings that an acceptance covers become waived. Says what each one did."""
    notices, taken = [], dict[str, Finding]()
    new = [it for it in audit.findings if audit.fails(it) or (it.shown and it.rule in CHANGE_RULES)]
    for acceptance in acceptances:
        words = f'Accepted by {acceptance.origin}: "{acceptance.reason}"'
        covered = [it for it in new if it.id not in taken and covers(acceptance, it)]
        taken |= {
            it.id: replace(it, status=Status.WAIVED, reason=words, settle="", under=None) for it in covered
        }
        notices.append(f"{words}. It covers: {'; '.join(it.title for it in covered) or 'nothing'}.")
    if acceptances and (late := [it for it in new if it.id not in taken and audit.fails(it)]):
        notices.append(
            f"Changed after the last acceptance, and not covered: {', '.join(it.id for it in late)}."
        )
    standing = [it for it in audit.findings if it.id not in taken]
    return replace(audit, findings=(*standing, *taken.values())), notices
