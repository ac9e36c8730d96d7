"""What `dq-scan mutate` prints: each model's logic mutants, and what became of them."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from dq_location.model.audit import Audit
from dq_location.model.proof import SAME_OUTPUT, FaultKind, Outcome, Proof
from dq_location.model.remedy import AddUnitTest
from dq_location.model.wording import counted
from dq_location.report.encoding import json_text
from dq_location.report.plain import printable_lines
from dq_location.report.terminal import Style, Terminal

SCHEMA_VERSION = 1
_RESULTS = ("caught", "survived", "same_output", "not_run")


class Mutant(Struct):
    operator: str
    change: str
    file: str
    line: int
    # One of `_RESULTS`.
    result: str
    reason: str
    caught_by: tuple[str, ...]


class Model(Struct):
    name: str
    # Why it has no mutants, if its SQL could not be run.
    not_run: str | None
    mutants: list[Mutant]
    # Unit tests that were proved to catch survivors.
    patch: str


def render_json(audit: Audit, models: Iterable[str]) -> str:
    entries = _models(audit, models)
    totals = _totals(mutant for model in entries for mutant in model.mutants)
    return json_text({"schema_version": SCHEMA_VERSION, "mutants": totals, "models": entries})


def render_text(audit: Audit, models: Iterable[str], *, colour: bool) -> str:
    out, entries = Terminal(colour=colour), _models(audit, models)
    for model in entries:
        survivors = sorted((m for m in model.mutants if m.result == Outcome.SURVIVED), key=lambda m: m.line)
        if survivors:
            out.heading(model.name, counted(len(survivors), "survivor"))
        for mutant in survivors:
            out.line("  ", (f"{mutant.file}:{mutant.line}", Style.BLUE), f" {mutant.operator}")
            out.labelled("      change: ", mutant.change, Style.BOLD)
            out.labelled("      effect: ", mutant.reason, Style.BOLD)
        if model.patch:
            out.line("  ", ("Unit tests that were seen to catch survivors:", Style.BOLD))
            for line in printable_lines(model.patch):
                out.line("    ", (line, Style.GREEN if line.startswith("+") else Style.DIM))
    mutated = [model for model in entries if model.mutants]
    out.heading("Mutants", f"{counted(len(mutated), 'model')} of {len(entries):,} mutated")
    rows: list[list[str | int]] = [[model.name, *_totals(model.mutants).values()] for model in mutated]
    everything: list[str | int] = [
        "all",
        *_totals(mutant for model in mutated for mutant in model.mutants).values(),
    ]
    out.table([["model", *(result.replace("_", " ") for result in _RESULTS)], *rows, everything])
    if plain := len(entries) - len(mutated) - sum(bool(model.not_run) for model in entries):
        out.line(f"  Nothing to mutate in {counted(plain, 'model')}: no filter, join, CASE or calculation.")
    if failed := [model for model in entries if model.not_run]:
        out.heading("NOT-RUN", counted(len(failed), "model"))
        for model in failed:
            out.labelled(f"  {model.name}: ", model.not_run or "", indent=4)
    return out.text().lstrip("\n")


def _models(audit: Audit, models: Iterable[str]) -> list[Model]:
    proofs = {fault.dataset: found for fault, found in audit.faults.items() if fault.kind is FaultKind.LOGIC}
    patches = {
        remedy.dataset: finding.fix.diff
        for finding in audit.findings
        for remedy in finding.remedies
        if isinstance(remedy, AddUnitTest) and remedy.mutant
    }
    datasets = sorted((audit.evidence.repository.datasets[model] for model in models), key=lambda d: d.span)
    return [
        Model(
            dataset.name,
            next((proof.reason for proof in proofs[dataset.id] if not proof.operator), None),
            [_mutant(proof) for proof in proofs[dataset.id] if proof.operator],
            patches.get(dataset.id, ""),
        )
        for dataset in datasets
    ]


def _mutant(proof: Proof) -> Mutant:
    assert proof.location is not None
    result = "same_output" if proof.reason == SAME_OUTPUT else proof.outcome.value
    span = proof.location.span
    return Mutant(proof.operator, proof.planted, span.file, span.line, result, proof.reason, proof.caught_by)


def _totals(mutants: Iterable[Mutant]) -> dict[str, int]:
    counts = Counter(mutant.result for mutant in mutants)
    return {result: counts[result] for result in _RESULTS}
