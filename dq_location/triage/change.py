"""Follows each test that could block through a change, and notes what it has lost."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dq_location.model.audit import Audit
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind, Layer
from dq_location.model.finding import Subject
from dq_location.model.job import Run, Trigger
from dq_location.model.proof import Fault, FaultKind, Outcome, Proof, Verdict
from dq_location.model.repository import Repository
from dq_location.model.rule import NotNull, Reference, Rule, Unique
from dq_location.model.span import Location, Span
from dq_location.triage.compare import DELETED, NO_LONGER_RUN, WEAKENED, new_blockers
from dq_location.triage.renames import Successors
from dq_location.triage.weakening import can_block, weakening


@dataclass(frozen=True, slots=True)
class Regression:
    rule: str
    subject: Subject
    # The test in words, and what happened to it.
    test: str
    what: str
    location: Location
    # Regressions with the same rule, cause and doubt become one finding. It holds no line number.
    cause: str
    doubt: str = ""
    proofs: tuple[Proof, ...] = ()


@dataclass(frozen=True)
class Change:
    earlier: Audit
    later: Audit
    links: Successors

    @property
    def before(self) -> Repository:
        return self.earlier.evidence.repository

    @property
    def after(self) -> Repository:
        return self.later.evidence.repository

    def weakened(self) -> Iterator[Regression]:
        then, now = self.earlier.evidence, self.later.evidence
        for old in self._guards:
            if (name := self.links.tests.get(old.id)) is None:
                continue
            new, trial = now.executions[name].test, now.trials[name]
            sign = weakening(old, new, then.trials[old.id], trial)
            if sign and not self._is_covered(old):
                origin = sign.origin or new.span
                location, cause = Location(origin, sign.what), f"{origin.file} {sign.what}"
                survivors = tuple(proof for proof in trial.proofs if proof.outcome is Outcome.SURVIVED)
                words = _words(new, self.after)
                yield Regression(
                    WEAKENED, _subject(new), words, sign.what, location, cause, sign.doubt, survivors
                )

    def deleted(self) -> Iterator[Regression]:
        # The tests of a file that can no longer be read are missing too, and that blocks the audit instead.
        if new_blockers(self.before, self.after):
            return
        for old in self._guards:
            if old.id in self.links.tests or self._is_covered(old):
                continue
            dataset, words = self._successor(old.dataset), _words(old, self.before)
            subject = replace(_subject(old), dataset=dataset.id if dataset else old.dataset, test=None)
            location = Location(_home(old, dataset), f"{words} was at {old.span}")
            cause = dataset.id if dataset else old.dataset or old.id
            yield Regression(DELETED, subject, words, "", location, cause, self._doubt_about_deletion(old))

    def no_longer_run(self) -> Iterator[Regression]:
        then, now = _gates(self.earlier, Outcome.CAUGHT), _gates(self.later, Outcome.CAUGHT)
        perhaps = _gates(self.later, Outcome.NOT_RUN)
        jobs = {(run.job.system, run.job.name): run for run in reversed(self.after.runs)}
        for old in self._guards:
            name = self.links.tests.get(old.id)
            if name is None or not can_block(self.later.evidence.executions[name].test):
                continue
            # The most important kind of job that gated it and no longer does.
            stage = next((it for it in (True, False) if (old.id, it) in then and (name, it) not in now), None)
            if stage is None:
                continue
            run, new, doubt = then[old.id, stage], self.after.tests[name], ""
            if unsure := perhaps.get((name, stage)):
                doubt = f"the job {unsure.job.name} may still do so: {unsure.uncertain or 'it is unclear'}"
            elif not stage and (name, True) in now:
                doubt = f"the job {now[name, True].job.name} still does, but only after the merge"
            what = f"the job {run.job.name} no longer stops for a failure"
            heir = jobs.get((run.job.system, run.job.name))
            location = Location(heir.invocation.span if heir else run.invocation.span, "it used to gate them")
            yield Regression(
                NO_LONGER_RUN, _subject(new), _words(new, self.after), what, location, what, doubt
            )

    @cached_property
    def _guards(self) -> list[DataTest]:
        """The earlier tests that could block, and whose datasets and columns are still there to guard."""
        evidence = self.earlier.evidence
        tests = (execution.test for execution in evidence.executions.values())
        return [
            test
            for test in tests
            if can_block(test)
            and not (test.advisory or test.package)
            and evidence.trials[test.id].verdict is not Verdict.INERT
            and all(map(self._still_matters, test.reads))
        ]

    def _successor(self, dataset: str | None) -> Dataset | None:
        return self.after.datasets.get(self.links.datasets.get(dataset or "", ""))

    def _still_matters(self, name: str) -> bool:
        if dataset := self._successor(name):
            return dataset.enabled and dataset.layer is not Layer.SCRATCH
        # A table that only checks name vanishes with them, whether or not it is still in the warehouse.
        return name in self.before.datasets and self.before.datasets[name].kind is DatasetKind.TABLE

    def _is_covered(self, old: DataTest) -> bool:
        """Whether its column is gone, or other tests now do its work."""
        dataset = self._successor(old.dataset)
        if dataset is None:
            return False
        if any(self._is_dropped(column, old.dataset or "", dataset.id) for column in old.columns):
            return True
        others = [
            execution.test
            for test in self.after.tests_reading(dataset.id)
            if (execution := self.later.evidence.executions[test.id]).test.dataset == dataset.id
            and test.id != self.links.tests.get(old.id)
            and self._is_as_strict(execution.test, old)
        ]
        rules = [rule for test in others for rule in test.rules]
        return bool(old.rules) and all(
            any(self._implies(rule, wanted) for rule in rules) or self._is_caught(wanted, dataset.id, others)
            for wanted in old.rules
        )

    def _is_as_strict(self, other: DataTest, old: DataTest) -> bool:
        return not weakening(
            old, other, self.earlier.evidence.trials[old.id], self.later.evidence.trials[other.id]
        )

    def _implies(self, rule: Rule, wanted: Rule) -> bool:
        if isinstance(rule, Unique) and isinstance(wanted, Unique):
            return set(rule.columns) <= set(wanted.columns)
        if isinstance(wanted, Reference):
            wanted = replace(wanted, parent=self.links.datasets.get(wanted.parent, wanted.parent))
        return rule == wanted

    def _is_caught(self, rule: Rule, dataset: str, others: Sequence[DataTest]) -> bool:
        """Whether a custom test was seen to catch what the rule forbids."""
        if isinstance(rule, Unique):
            fault = Fault(FaultKind.DUPLICATE, dataset, rule.columns)
        elif isinstance(rule, NotNull):
            fault = Fault(FaultKind.NULL, dataset, (rule.column,))
        else:
            return False
        catchers = {test for proof in self.later.faults.get(fault, ()) for test in proof.caught_by}
        return any(test.id in catchers for test in others if not test.rules)

    def _is_dropped(self, column: str, old: str, new: str) -> bool:
        return _has_column(self.earlier, old, column) and not _has_column(self.later, new, column)

    def _doubt_about_deletion(self, old: DataTest) -> str:
        dataset = self._successor(old.dataset)
        if old.dataset and dataset is None:
            return "its table may have been dropped too, which the files cannot show"
        for new in self.after.tests_reading(dataset.id) if dataset else ():
            if new.id in self._newcomers and can_block(new):
                reworked = {*map(type, new.rules)} & {*map(type, old.rules)} and {*new.columns} & {
                    *old.columns
                }
                moved = new.name == old.name and dataset and not dataset.query
                if reworked or moved or not new.rules:
                    return f"the new test {_words(new, self.after)} may take its place"
        return ""

    @cached_property
    def _newcomers(self) -> set[str]:
        return set(self.after.tests) - set(self.links.tests.values())


def _has_column(audit: Audit, name: str, column: str) -> bool:
    """Whether the files show the column, in the dataset itself or through `select *`."""
    evidence, pending, seen = audit.evidence, [name], {name}
    while pending:
        dataset = evidence.repository.datasets[pending.pop()]
        shape = evidence.shapes.get(dataset.id)
        if shape and not shape.unreadable:
            if column in shape.columns:
                return True
            pending += [parent for parent in shape.passes if parent not in seen]
            seen.update(shape.passes)
        elif column in _mentioned(dataset):
            return True
    return False


def _mentioned(dataset: Dataset) -> Sequence[str]:
    if dataset.query:
        return re.findall(r"\w+", dataset.query.text.lower())
    return dataset.rows.columns if dataset.rows else ()


def _gates(audit: Audit, fate: Outcome) -> dict[tuple[str, bool], Run]:
    """By test, and by whether the job is in production or on pull requests, a run with that fate."""
    gates: dict[tuple[str, bool], Run] = {}
    for run in reversed(audit.evidence.repository.runs):
        stages = [True] * run.job.in_production + [False] * (Trigger.PULL_REQUEST in run.job.triggers)
        for stage in stages if audit.fate(run) is fate else ():
            gates.update(((test, stage), run) for test in run.tests)
    return gates


def _subject(test: DataTest) -> Subject:
    return Subject(test.dataset, test.columns[0] if len(test.columns) == 1 else None, test.id)


def _words(test: DataTest, repository: Repository) -> str:
    dataset = repository.datasets.get(test.dataset or "")
    columns = f".{test.columns[0]}" if len(test.columns) == 1 else ""
    return f"{test.name} on {dataset.name}{columns}" if dataset else test.name


def _home(old: DataTest, dataset: Dataset | None) -> Span:
    """The line of today's files that is nearest to where the test was."""
    if dataset is None:
        return old.span
    columns = (column.span for column in dataset.columns if column.name in old.columns and column.span)
    return next(columns, dataset.properties or dataset.span)
