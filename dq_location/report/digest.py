"""The opening that every report shares, so that no two of them can count differently."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from dq_location.model.audit import Audit
from dq_location.model.finding import Finding, Status
from dq_location.model.job import Runs
from dq_location.model.proof import Verdict
from dq_location.model.wording import counted
from dq_location.report import summary
from dq_location.report.plain import clipped
from dq_location.report.score import protection_of
from dq_location.report.view import View

# How many findings a report asks the reader to start with.
FIRST = 3
_MAX_STEP = 190


class Answer(Struct, frozen=True):
    """One of the questions that a lead asks, with the answer in a sentence and as the parts of a whole."""

    question: str
    sentence: str
    parts: dict[str, int]


def answers(audit: Audit) -> list[Answer]:
    if not audit.evidence.repository.lanes:
        return []
    tests = summary.listed_tests(audit)
    verdicts = Counter(audit.evidence.trials[test.id].verdict for test in tests)
    runs = Counter(audit.evidence.executions[test.id].runs for test in tests)
    return [_can_fail(verdicts, summary.why_unscored(audit)), _run(runs), _gets_through(audit)]


def first_steps(audit: Audit, view: View) -> tuple[str, list[Finding]]:
    """A heading, and the findings to start with. A flagged one is to be looked at before it is acted on."""
    groups = view.groups(audit)[:FIRST]
    # No doubt goes before a finding that fails the gate, even one that is folded into another.
    pressing = any(audit.fails(finding) for _, beneath in groups for finding in beneath)
    first = [top for top, _ in groups if (top.status is Status.CONFIRMED if pressing else top.shown)]
    return "Do first" if any(it.status is Status.CONFIRMED for it in first) else "Look at first", first


def step_sentences(finding: Finding) -> tuple[str, str]:
    """What is wrong, and what to do where."""
    doubt = "" if finding.status is Status.CONFIRMED else "Unproven: "
    place = "".join(f" ({place.span})" for place in finding.locations[:1])
    return doubt + clipped(finding.title, _MAX_STEP), clipped(finding.fix.summary, _MAX_STEP) + place


def _can_fail(verdicts: Counter[Verdict], untried: str) -> Answer:
    inert, weak = verdicts[Verdict.INERT], verdicts[Verdict.WEAKENED]
    unproven = ("was not tried", "were not tried") if untried else ("could not be tried",) * 2
    clauses = [
        (inert, "cannot fail", "cannot fail"),
        (weak, "misses some bad rows", "miss some bad rows"),
        (verdicts[Verdict.EFFECTIVE], "catches a bad row", "catch a bad row"),
        (verdicts[Verdict.UNPROVEN], *unproven),
    ]
    total = verdicts.total()
    sentence = f"Of {counted(total, 'test')}, {_listed(clauses)}." if total else "No data test is declared."
    return Answer("Can the tests fail?", sentence, {it: verdicts[it] for it in Verdict})


def _run(runs: Counter[Runs]) -> Answer:
    clauses = [
        (runs[Runs.NEVER], "never runs", "never run"),
        (runs[Runs.IGNORED], "runs, but its failure stops nothing", "run, but their failure stops nothing"),
        (runs[Runs.GATING], "runs in a job that stops for it", "run in a job that stops for them"),
        (runs[Runs.UNKNOWN], "is not known to run", "are not known to run"),
    ]
    sentence = f"{_listed(clauses)}." if runs.total() else "There is none to run."
    return Answer("Do they run?", sentence, {it: runs[it] for it in Runs})


def _gets_through(audit: Audit) -> Answer:
    question, score = "What gets through?", protection_of(audit).total
    if reason := summary.why_unscored(audit):
        return Answer(question, f"Not measured: {reason}.", {})
    parts = {"stopped": score.stopped, "ungated": score.ungated, "survived": score.survived}
    return Answer(question, score.sentence, parts | {"not_run": score.not_run})


def _listed(clauses: Iterable[tuple[int, str, str]]) -> str:
    return "; ".join(counted(*clause) for clause in clauses if clause[0])
