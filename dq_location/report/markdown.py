"""Markdown that fits in a pull-request comment."""

import re
from collections.abc import Sequence

from dq_location.model.audit import Audit
from dq_location.model.wording import counted
from dq_location.report import schema, summary
from dq_location.report.entries import (
    STATUS_LABELS,
    finding_entry,
    finding_facts,
    finding_headline,
    row_grid,
    telling_proofs,
)
from dq_location.report.plain import clipped, printable, printable_lines
from dq_location.report.score import protection_of
from dq_location.report.view import TOP_GROUPS, View

# GitHub refuses a comment of more than 65,536 characters.
MAX_CHARACTERS = 60_000
MAX_LISTED = 10
MAX_LOCATIONS = 3
MAX_BLOCK_LINES = 30
_MAX_TEXT = 500
# Markup, HTML, and what code hosts turn into mentions, references, emoji and formulas.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])")
_LINKED = re.compile(r"(@|://|\bwww(?=\.))")


def render(audit: Audit, view: View) -> str:
    opening = [f"## dq-scan: {escaped(audit.name)}", f"**{escaped(summary.gate_sentence(audit))}**"]
    opening += map(escaped, summary.scope_notes(audit))
    closing = _closing(audit)
    groups = view.groups(audit)
    room = MAX_CHARACTERS - sum(len(part) + 2 for part in opening + closing) - _MAX_TEXT
    findings: list[str] = []
    for finding, beneath in groups if view.everything else groups[:TOP_GROUPS]:
        block = _finding(finding_entry(finding, audit), list(map(finding_headline, beneath)))
        room -= len(block) + 2
        if room < 0 and not view.everything:
            break
        findings.append(block)
    if rest := len(groups) - len(findings):
        findings.append(f"{counted(rest, 'more group')} not shown. To see all: {escaped(view.command)} --all")
    return "\n\n".join(opening + findings + closing) + "\n"


def escaped(text: str) -> str:
    r"""
    >>> print(escaped("fct_orders <b> _x_ [a](b)"))
    fct_orders \<b\> \_x\_ \[a\](b)
    """
    return _LINKED.sub(r"\1&#8203;", _SPECIAL.sub(r"\\\g<0>", clipped(printable(text), _MAX_TEXT)))


def _finding(entry: schema.Finding, under: Sequence[str]) -> str:
    heading = f"{STATUS_LABELS[entry.status]} {entry.defect} {entry.severity}: {entry.title}"
    places = [f"{it.file}:{it.line}  {it.note}".rstrip() for it in entry.locations[:MAX_LOCATIONS]]
    places[1:1] = [f"    {it.excerpt.strip()}" for it in entry.locations[:1] if it.excerpt]
    facts = [*finding_facts(entry), ("id", entry.id)]
    parts = [
        f"### {escaped(heading)}",
        fenced(list(map(printable, places)), "text"),
        "\n".join(f"- **{label}:** {escaped(text)}" for label, text in facts),
        *(_table(row_grid(proof.rows)) for proof in telling_proofs(entry)[:1] if proof.rows),
        entry.patch and _folded("Patch", fenced(printable_lines(entry.patch), "diff")),
        entry.settle and _folded("Settle it in dq-scan.toml", fenced(printable_lines(entry.settle), "toml")),
        _folded(f"{counted(len(under), 'related finding')}", _list(under)) if under else "",
    ]
    return "\n\n".join(filter(None, parts))


def _closing(audit: Audit) -> list[str]:
    protection = protection_of(audit)
    facts = {
        "Funnel": summary.funnel_sentence(audit),
        "Mutants": summary.mutant_sentence(audit),
        "Protection": summary.protection_sentence(audit),
    }
    lanes = list(map(summary.lane_sentence, audit.evidence.repository.lanes))
    grids = [
        summary.layer_grid(audit),
        summary.job_grid(audit),
        summary.score_grid("layer", protection.by_layer),
        summary.score_grid("owner", protection.by_owner),
    ]
    classes = [(f"{it} {it.label}", summary.coverage_sentence(entry)) for it, entry in audit.coverage.items()]
    return [
        "### Summary",
        "\n".join(f"- **{label}:** {escaped(text)}" for label, text in facts.items()),
        _table([("class", "state"), *classes]),
        *(
            _folded(f"{title} ({len(lines):,})", _list(lines))
            for title, lines in summary.remarks(audit).items()
        ),
        _folded(
            "Tests, jobs and scores", "\n\n".join([_list(lanes), *(_table(it) for it in grids if it[1:])])
        ),
    ]


def _table(grid: Sequence[Sequence[str | int]]) -> str:
    rule = ["--:" if isinstance(cell, int) else "---" for cell in grid[-1]]
    shown = grid[: MAX_LISTED + 1]
    header, *body = [[f"{it:,}" if isinstance(it, int) else escaped(it) for it in row] for row in shown]
    rest = f"\n\nAnd {len(grid) - len(shown):,} more." if len(grid) > len(shown) else ""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body)) + rest


def _list(lines: Sequence[str]) -> str:
    rest = [f"and {len(lines) - MAX_LISTED:,} more"] if len(lines) > MAX_LISTED else []
    return "\n".join(f"- {escaped(line)}" for line in (*lines[:MAX_LISTED], *rest))


def fenced(lines: Sequence[str], language: str) -> str:
    rest = ["..."] if len(lines) > MAX_BLOCK_LINES else []
    body = "\n".join(clipped(line, _MAX_TEXT) for line in (*lines[:MAX_BLOCK_LINES], *rest))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
