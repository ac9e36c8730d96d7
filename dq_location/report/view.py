"""How much of an audit a report lists."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from enum import StrEnum

from msgspec import Struct

from dq_location.model.audit import Audit
from dq_location.model.finding import Finding, Status

# The length of the text and the Markdown report, unless more is asked for.
MAX_LINES = 120
# With more groups than this, those of a kind are folded into one.
MAX_UNFOLDED = 6
LISTED_BY_DEFAULT = frozenset({Status.CONFIRMED, Status.FLAGGED, Status.ENABLER})

Group = tuple[Finding, list[Finding]]


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"
    SARIF = "sarif"
    JUNIT = "junit"
    CONCISE = "concise"
    GITHUB = "github"


class View(Struct, frozen=True):
    # Empty leaves the choice to the format.
    statuses: frozenset[Status] = frozenset()
    # Every group, location and subject, and the findings that a base or baseline already had.
    everything: bool = False
    colour: bool = False
    # The command that made the report, for hints on how to see more.
    command: str = "dq-scan audit ."
    # The audited folder as it is written in a command.
    path: str = "."
    # The audited folder as seen from the top of its git repository, which is how code hosts name files.
    prefix: str = ""
    # The same from the working directory, which is where an editor looks.
    folder: str = ""

    @property
    def unabridged(self) -> bool:
        """Whoever asks for a status wants each finding that has it."""
        return self.everything or bool(self.statuses)

    def among(self, audit: Audit, default: frozenset[Status] = frozenset(Status)) -> list[Finding]:
        return [finding for finding in audit.findings if finding.status in (self.statuses or default)]

    def listed(self, audit: Audit) -> list[Finding]:
        """What a reader is shown, in rank order. Known findings are left out unless asked for."""
        return [
            finding
            for finding in self.among(audit, LISTED_BY_DEFAULT)
            if self.everything or audit.is_new(finding) or (self.statuses and not finding.shown)
        ]

    def groups(self, audit: Audit) -> list[Group]:
        """Each listed finding with those that sit under it. A certainty is never tucked under a doubt."""
        listed = self.listed(audit)
        heads = {finding.id: finding for finding in listed if not finding.under}
        groups: dict[str, list[Finding]] = defaultdict(list)
        tops = []
        for finding in listed:
            head = heads.get(finding.under or "")
            if head and (head.status is Status.CONFIRMED or finding.status is not Status.CONFIRMED):
                groups[head.id].append(finding)
            else:
                tops.append(finding)
        tops.sort(key=lambda top: min(urgency(finding, audit) for finding in (top, *groups[top.id])))
        separate = [(finding, groups[finding.id]) for finding in tops]
        return separate if self.unabridged or len(tops) <= MAX_UNFOLDED else _folded(separate, audit)


def _folded(groups: Iterable[Group], audit: Audit) -> list[Group]:
    """Findings of one rule and gravity are one decision, so the first speaks for them all."""
    alike: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding, beneath in groups:
        kind = finding.rule, finding.status, finding.severity, urgency(finding, audit)
        alike[kind] += [finding, *beneath]
    return [(first, rest) for first, *rest in alike.values()]


def urgency(finding: Finding, audit: Audit) -> int:
    """A sort key that puts what fails the gate first, and what else is confirmed next."""
    return 0 if audit.fails(finding) else 1 if finding.status is Status.CONFIRMED else 2
