"""The report for a terminal."""

from collections import Counter
from collections.abc import Sequence

from dq_location import __version__
from dq_location.model.audit import Audit, Gate, State
from dq_location.model.finding import Finding
from dq_location.model.wording import counted
from dq_location.report import summary
from dq_location.report.diagnostic import write_finding, write_headline
from dq_location.report.entries import finding_entry
from dq_location.report.plain import clipped, tally
from dq_location.report.score import NO_OWNER, protection_of
from dq_location.report.terminal import Style, Terminal
from dq_location.report.view import FIRST_SCREEN, LISTED_BY_DEFAULT, TOP_GROUPS, View

# The most lines that a side list takes, unless everything is asked for.
MAX_LISTED = 5
MAX_BENEATH = 3
_MAX_CELL = 60
_GATE_STYLES = {Gate.PASSED: Style.BOLD, Gate.FAILED: Style.RED, Gate.INCOMPLETE: Style.YELLOW}
_STATE_STYLES = {State.BLOCKED: Style.RED, State.PARTIAL: Style.YELLOW}


def render(audit: Audit, view: View) -> str:
    out = Terminal(colour=view.colour)
    out.line((f"dq-scan {__version__}: {audit.name}: {summary.headline(audit)}", Style.BOLD))
    _write_list(out, list(map(summary.lane_sentence, audit.evidence.repository.lanes)), view)
    if audit.evidence.repository.lanes:
        _write_tests(out, audit, view)
        _write_findings(out, audit, view)
    for title, lines in summary.remarks(audit).items():
        out.heading(title)
        _write_list(out, lines, view)
    _write_funnel(out, audit, view)
    out.labelled("Mutants: ", summary.mutant_sentence(audit), Style.BOLD, indent=2)
    _write_protection(out, audit, view)
    _write_classes(out, audit)
    out.line()
    out.line((summary.gate_sentence(audit), _GATE_STYLES[audit.gate]))
    _write_next_steps(out, audit, view)
    return out.text()


def _write_tests(out: Terminal, audit: Audit, view: View) -> None:
    out.heading("Tests")
    out.table(summary.layer_grid(audit))
    out.line("  Can they fail?  ", tally(summary.verdict_counts(audit)))
    out.line("  Do they run?    ", tally(summary.runs_counts(audit)))
    jobs = summary.job_grid(audit)
    out.heading("Jobs", "" if jobs[1:] else "none in this repository reaches a data tool")
    if jobs[1:]:
        _write_grid(out, [(clipped(str(name), _MAX_CELL), *rest) for name, *rest in jobs], view)


def _write_findings(out: Terminal, audit: Audit, view: View) -> None:
    groups = view.groups(audit)
    out.heading("Findings", "" if groups else "none to list")
    if audit.narrowed_to:
        out.labelled("  ", f"Narrowed to {audit.narrowed_to}.")
    if audit.comparison:
        out.labelled("  ", summary.comparison_sentence(audit))
    shown = groups if view.everything else groups[:TOP_GROUPS]
    detailed = shown if view.everything else shown[:FIRST_SCREEN]
    for finding, beneath in detailed:
        write_finding(out, finding_entry(finding, audit), in_full=False)
        _write_beneath(out, finding, beneath, audit, view)
    if len(shown) > len(detailed):
        out.line()
    for finding, beneath in shown[len(detailed) :]:
        write_headline(out, finding_entry(finding, audit))
        _write_beneath(out, finding, beneath, audit, view)
    if rest := len(groups) - len(shown):
        out.line()
        out.line(f"{counted(rest, 'more group')} not shown. To see all: {view.command} --all")
    patched = (it for top, beneath in detailed for it in (top, *beneath) if it.fix.diff)
    if cautions := Counter(caution for finding in patched for caution in finding.fix.cautions):
        out.heading("Before you apply a patch")
        _write_list(out, [caution for caution, _ in cautions.most_common()], view)


def _write_beneath(
    out: Terminal, top: Finding, findings: Sequence[Finding], audit: Audit, view: View
) -> None:
    if view.everything:
        for finding in findings:
            write_finding(out, finding_entry(finding, audit), in_full=False)
        return
    alike = [finding for finding in findings if finding.rule == top.rule]
    under = [finding for finding in findings if finding.rule != top.rule]
    for label, listed in (("Of the same kind:", alike), ("Under it:", under)):
        if listed:
            out.line((f"  {label}", Style.BOLD))
        for finding in listed[:MAX_BENEATH]:
            write_headline(out, finding_entry(finding, audit), "    ")
        _write_rest(out, len(listed[MAX_BENEATH:]), indent=4)


def _write_next_steps(out: Terminal, audit: Audit, view: View) -> None:
    """Left out of a comparison, where the reader has one change to mend."""
    if audit.failing and not audit.comparison:
        steps = {
            "One finding in full": f"dq-scan explain {audit.failing[0].id} {view.path}",
            "The patches": f"dq-scan fix {view.path}",
            "Gate only on new ones": f"dq-scan audit {view.path} --base origin/main",
        }
        for purpose, command in steps.items():
            out.line((f"  {purpose + ':':<23}{command}", Style.DIM))


def _write_funnel(out: Terminal, audit: Audit, view: View) -> None:
    out.heading("Funnel", summary.funnel_sentence(audit))
    unlisted = sorted({finding.status for finding in audit.findings} - LISTED_BY_DEFAULT)
    if unlisted and not view.statuses:
        out.line((f"  To list the rest: {view.command} --status {','.join(unlisted)}", Style.DIM))


def _write_protection(out: Terminal, audit: Audit, view: View) -> None:
    protection = protection_of(audit)
    out.labelled("Protection: ", summary.protection_sentence(audit), Style.BOLD, indent=2)
    if view.everything and protection.total.planted > protection.total.not_run:
        out.table(summary.score_grid("layer", protection.by_layer))
        if set(protection.by_owner) != {NO_OWNER}:
            _write_grid(out, summary.score_grid("owner", protection.by_owner), view)


def _write_classes(out: Terminal, audit: Audit) -> None:
    out.heading("Classes")
    width = max(len(defect.label) for defect in audit.coverage)
    previous = None
    for defect, entry in audit.coverage.items():
        # One unreadable file blocks every class, and need not be quoted eight times.
        repeated = entry == previous and entry.state is State.BLOCKED
        sentence = "blocked (for the same reason)" if repeated else summary.coverage_sentence(entry)
        out.labelled(
            f"  {defect} {defect.label:<{width}}  ", sentence, _STATE_STYLES.get(entry.state, Style.PLAIN)
        )
        previous = entry


def _write_grid(out: Terminal, grid: summary.Grid, view: View) -> None:
    shown = grid if view.everything else grid[: MAX_LISTED + 1]
    out.table(shown)
    _write_rest(out, len(grid) - len(shown), indent=2)


def _write_list(out: Terminal, lines: list[str], view: View) -> None:
    shown = lines if view.everything else lines[:MAX_LISTED]
    for line in shown:
        out.labelled("  ", line, indent=4)
    _write_rest(out, len(lines) - len(shown), indent=2)


def _write_rest(out: Terminal, rest: int, indent: int) -> None:
    if rest:
        out.line(" " * indent, (f"... and {rest:,} more (--all lists them)", Style.DIM))
