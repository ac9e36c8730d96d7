"""One finding, written the way a compiler writes an error."""

from itertools import accumulate

from dq_location.model.finding import Status
from dq_location.report import schema
from dq_location.report.entries import (
    MAX_SUBJECTS,
    STATUS_LABELS,
    job_sentence,
    proof_sentence,
    row_grid,
    subject_names,
    telling_proofs,
)
from dq_location.report.plain import clipped, counted, printable, printable_lines, some_of
from dq_location.report.terminal import WIDTH, Style, Terminal

MAX_LOCATIONS = 4
MAX_PATCH_LINES = 24
_GUTTER = 5
_NOTE = " " * _GUTTER + " = "
_BLOCK = " " * (len(_NOTE) + 2)
_STYLES = {Status.CONFIRMED: Style.RED, Status.FLAGGED: Style.YELLOW}


def write_finding(out: Terminal, entry: schema.Finding, *, in_full: bool) -> None:
    style = _STYLES.get(entry.status, Style.BOLD)
    classes = "+".join((entry.defect, *entry.also))
    out.line()
    out.labelled(f"{STATUS_LABELS[entry.status]} {classes} {entry.severity}: ", entry.title, style, indent=2)
    locations = entry.locations if in_full else entry.locations[:MAX_LOCATIONS]
    for index, location in enumerate(locations):
        _write_excerpt(out, location, style if index == 0 else Style.BLUE, primary=index == 0)
    if hidden := len(entry.locations) - len(locations):
        out.line((f"{':::':>{_GUTTER + 2}} and {counted(hidden, 'more place')}", Style.DIM))
    names = subject_names(entry)
    _note(out, "affects", some_of(names, len(names) if in_full else MAX_SUBJECTS))
    _note(out, "job", job_sentence(entry.job))
    proofs = entry.proofs if in_full else telling_proofs(entry)
    for proof in proofs:
        _note(out, "proof", proof_sentence(proof))
        if proof.rows and (in_full or proof is next(it for it in proofs if it.rows)):
            out.table(_fitted(row_grid(proof.rows)), indent=len(_BLOCK))
    _note(out, "why", entry.reason)
    _write_remedy(out, entry, in_full=in_full)
    out.line((f"{_NOTE}id: {entry.id} ({entry.rule})", Style.DIM))


def _fitted(grid: list[list[str]]) -> list[list[str]]:
    """As many of the first columns as fit on a line."""
    ends = accumulate(max(map(len, column)) + 2 for column in zip(*grid, strict=True))
    fitting = sum(end <= WIDTH - len(_BLOCK) for end in ends)
    return [row[: max(fitting, 1)] for row in grid]


def _write_excerpt(out: Terminal, location: schema.Location, style: Style, *, primary: bool) -> None:
    arrow = (f"{'-->' if primary else ':::':>{_GUTTER + 2}} ", Style.BLUE)
    place = f"{location.file}:{location.line}"
    code = clipped(printable((location.excerpt or "").expandtabs(4).strip()), WIDTH - _GUTTER - 3)
    if not code:
        out.line(arrow, place, (f"  {location.note}" if location.note else "", style))
        return
    margin = (" " * _GUTTER + " | ", Style.BLUE)
    marks = ("^" if primary else "-") * len(code)
    out.line(arrow, place)
    out.line((f"{location.line:>{_GUTTER}} | ", Style.BLUE), code)
    if len(margin[0]) + len(marks) + len(location.note) < WIDTH:
        out.line(margin, (f"{marks} {location.note}".rstrip(), style))
    else:
        out.line(margin, (marks, style))
        out.line(margin, (location.note, style))


def _write_remedy(out: Terminal, entry: schema.Finding, *, in_full: bool) -> None:
    _note(out, "fix", entry.fix)
    patch = printable_lines(entry.patch) if entry.patch else []
    for line in patch if in_full else patch[:MAX_PATCH_LINES]:
        out.line(_BLOCK, (line, {"+": Style.GREEN, "-": Style.RED}.get(line[:1], Style.DIM)))
    if not in_full and len(patch) > MAX_PATCH_LINES:
        out.line(_BLOCK, (f"... and {counted(len(patch) - MAX_PATCH_LINES, 'more line')}", Style.DIM))
    for caution in entry.cautions:
        _note(out, "caution", caution)
    if entry.settle:
        _note(out, "settle", "say what is true in dq-scan.toml:")
        for line in printable_lines(entry.settle):
            out.line(_BLOCK, line)


def _note(out: Terminal, label: str, text: str) -> None:
    if text:
        out.labelled(f"{_NOTE}{label}: ", text, Style.BOLD, indent=len(_BLOCK))
