"""Findings as the Markdown that Dagster shows inline: with links to their lines, and their fixes as diffs."""

from collections.abc import Sequence
from urllib.parse import quote

from dq_location.model.audit import Audit
from dq_location.model.finding import Finding
from dq_location.model.span import Span
from dq_location.model.wording import counted
from dq_location.orchestration.links import Linker
from dq_location.report import schema
from dq_location.report.entries import finding_entry, finding_facts
from dq_location.report.markdown import MAX_LOCATIONS, escaped, fenced
from dq_location.report.plain import printable_lines

MAX_FINDINGS = 10


def findings_page(findings: Sequence[Finding], compared: Audit, link: Linker) -> str:
    """New ones first."""
    ordered = sorted(findings, key=lambda finding: not compared.is_new(finding))
    blocks = [_block(finding_entry(finding, compared), link) for finding in ordered[:MAX_FINDINGS]]
    if rest := len(ordered) - len(blocks):
        blocks.append(f"And {counted(rest, 'more finding')} in the full report.")
    return "\n\n---\n\n".join(blocks)


def findings_list(findings: Sequence[Finding], link: Linker) -> str:
    """A line for each."""
    lines = [
        " ".join(
            ["-", escaped(finding.title), *(f"at {_linked(it.span, link)}" for it in finding.locations[:1])]
        )
        for finding in findings[:MAX_FINDINGS]
    ]
    rest = len(findings) - len(lines)
    return "\n".join([*lines, f"- and {rest:,} more"] if rest else lines)


def _block(entry: schema.Finding, link: Linker) -> str:
    labels = [entry.defect, entry.status, entry.severity, *(["new"] if entry.new else [])]
    parts = [
        f"### {escaped(entry.title)}",
        " · ".join(labels),
        *(_place(place, link) for place in entry.locations[:MAX_LOCATIONS]),
        "\n".join(f"- **{label}:** {escaped(text)}" for label, text in finding_facts(entry)),
        entry.patch and fenced(printable_lines(entry.patch), "diff"),
        entry.settle and "To settle it, in `dq-scan.toml`:",
        entry.settle and fenced(printable_lines(entry.settle), "toml"),
    ]
    return "\n\n".join(filter(None, parts))


def _place(place: schema.Location, link: Linker) -> str:
    excerpt = f"\n\n{fenced(printable_lines(place.excerpt.strip()), 'text')}" if place.excerpt else ""
    return f"{_linked(Span(place.file, place.line), link)} {escaped(place.note)}{excerpt}"


def _linked(span: Span, link: Linker) -> str:
    name, address = escaped(str(span)), quote(link(span), safe="%/:?#&=@+,;~")
    return f"[{name}]({address})" if address else f"**{name}**"
