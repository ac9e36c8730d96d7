"""One finding, written the way a compiler writes an error."""

from collections.abc import Sequence

from dq_location.model.finding import Status
from dq_location.report import schema
from dq_location.report.entries import (
    STATUS_LABELS,
    job_sentence,
    proof_sentence,
    row_grid,
    subject_names,
    telling_proofs,
)
from dq_location.report.plain import clipped, counted, printable, printable_lines, some_of
from dq_location.report.terminal import WIDTH, Style, Terminal

# What a report shows of each; `dq-scan explain` shows all.
MAX_LOCATIONS = 3
MAX_SUBJECTS = 3
MAX_CELLS = 4
MAX_PATCH_LINES = 8
MAX_SETTLE_ENTRIES = 2
_NOTE = "    = "
_BLOCK = " " * (len(_NOTE) + 2)
_STYLES = {Status.CONFIRMED: Style.RED, Status.FLAGGED: Style.YELLOW}


def write_finding(out: Terminal, entry: schema.Finding, *, in_full: bool) -> None:
    out.line()
    _write_title(out, entry, "")
    locations = entry.locations if in_full else entry.locations[:MAX_LOCATIONS]
    for index, location in enumerate(locations):
        note = "" if location.note in entry.title and not index else location.note
        out.labelled(
            f"  {':::' if index else '-->'} {location.file}:{location.line}  ", note, Style.BLUE, len(_BLOCK)
        )
        if location.excerpt and (in_full or not index):
            code = printable(location.excerpt.expandtabs(4).strip())
            out.line(("    | ", Style.BLUE), clipped(code, WIDTH - len(_NOTE)))
    names = subject_names(entry)
    if in_full or len(names) > 1 or not all(name.rpartition(".")[2] in entry.title for name in names):
        _note(out, "affects", some_of(names, len(names) if in_full else MAX_SUBJECTS))
    _note(out, "job", job_sentence(entry.job))
    _write_proofs(out, entry.proofs if in_full else telling_proofs(entry), in_full=in_full)
    _note(out, "why", entry.reason)
    _note(out, "fix", entry.fix)
    _write_patch(out, printable_lines(entry.patch) if entry.patch else [], in_full=in_full)
    for caution in entry.cautions:
        _note(out, "caution", caution)
    if entry.settle:
        _write_settlement(out, entry.settle, in_full=in_full)
    out.line((f"{_NOTE}id: {entry.id} ({entry.rule})", Style.DIM))


def write_headline(out: Terminal, entry: schema.Finding, margin: str = "") -> None:
    """Only what it is, where, and the id that leads to the rest."""
    _write_title(out, entry, margin)
    place = "".join(f"{it.file}:{it.line}  " for it in entry.locations[:1])
    out.line(margin, ("  --> ", Style.BLUE), place, (f"id: {entry.id}", Style.DIM))


def _write_title(out: Terminal, entry: schema.Finding, margin: str) -> None:
    label = (
        f"{margin}{STATUS_LABELS[entry.status]} {'+'.join((entry.defect, *entry.also))} {entry.severity}: "
    )
    out.labelled(label, entry.title, _STYLES.get(entry.status, Style.BOLD), indent=len(margin + _NOTE))


def _write_proofs(out: Terminal, proofs: Sequence[schema.Proof], *, in_full: bool) -> None:
    with_rows = [proof for proof in proofs if proof.rows]
    for proof in proofs:
        _note(out, "proof", proof_sentence(proof))
        if proof.rows and (in_full or proof is with_rows[0]):
            columns, *rows = row_grid(proof.rows)
            for row in rows if in_full else rows[:1]:
                cells = [f"{column} = {cell}" for column, cell in zip(columns, row, strict=True)]
                _note(out, "row", ", ".join(cells if in_full else cells[:MAX_CELLS]))


def _write_patch(out: Terminal, patch: list[str], *, in_full: bool) -> None:
    changed = [
        line for line in patch if line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- "))
    ]
    for line in patch if in_full else changed[:MAX_PATCH_LINES]:
        out.line(_BLOCK, (line, {"+": Style.GREEN, "-": Style.RED}.get(line[:1], Style.DIM)))
    if not in_full:
        _write_rest(out, len(changed) - MAX_PATCH_LINES, "more line")


def _write_settlement(out: Terminal, settle: str, *, in_full: bool) -> None:
    entries = settle.split("\n\n")
    _note(out, "settle", "if this is true, say so in dq-scan.toml:")
    for line in printable_lines("\n".join(entries if in_full else entries[:MAX_SETTLE_ENTRIES])):
        out.line(_BLOCK, line)
    if not in_full:
        _write_rest(out, len(entries) - MAX_SETTLE_ENTRIES, "more table")


def _write_rest(out: Terminal, rest: int, noun: str) -> None:
    if rest > 0:
        out.line(_BLOCK, (f"... and {counted(rest, noun)}", Style.DIM))


def _note(out: Terminal, label: str, text: str) -> None:
    if text:
        out.labelled(f"{_NOTE}{label}: ", text, Style.BOLD, indent=len(_BLOCK))
