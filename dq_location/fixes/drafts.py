"""Hands each remedy to the writer of its framework."""

import re
from collections.abc import Collection, Mapping

from dq_location.fixes.dbt.writer import DbtWriter
from dq_location.fixes.expectations import ExpectationsWriter
from dq_location.fixes.files import Declined, line_numbered
from dq_location.fixes.gx import GxWriter
from dq_location.fixes.jobs.let_fail import let_fail
from dq_location.fixes.jobs.run_tests import run_tests
from dq_location.fixes.soda import SodaWriter
from dq_location.fixes.sqlmesh import SqlmeshWriter
from dq_location.fixes.workbench import Draft, Workbench, Writer
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, Framework, Materialization
from dq_location.model.remedy import AddTest, AddUnitTest, Edit, LetFail, Remedy, Respell, RunTests, Tighten
from dq_location.model.rule import AcceptedValues, Reconciles, RowCount, Rule
from dq_location.model.values import replace

WRITERS: Mapping[Framework, type[Writer]] = {
    Framework.DBT: DbtWriter,
    Framework.GX: GxWriter,
    Framework.SODA: SodaWriter,
    Framework.SQLMESH: SqlmeshWriter,
    Framework.EXPECTATIONS: ExpectationsWriter,
}


class Drafter:
    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self._writers: dict[tuple[Framework, str], Writer] = {}

    def draft(self, remedy: Remedy, together: Collection[str]) -> Draft:
        """`together` holds the tests that the remedy's finding is about. Raises `Declined`."""
        datasets = self.bench.repository.datasets
        match remedy:
            case Tighten():
                test = self.bench.evidence.executions[remedy.test].test
                draft = self._writer(test).tighten(test, remedy.setting, together)
                reads_more = remedy.setting in ("where", "enabled") and test.dataset
                return _with_cost(draft, datasets[test.reads[0]]) if reads_more else draft
            case AddTest(dataset, rule) if existing := self._existing(dataset, rule):
                raise Declined(f"{datasets[dataset].name} has such a test already, at {existing.span}")
            case AddTest(dataset, rule):
                draft = self._writer(datasets[dataset]).add_test(datasets[dataset], rule)
                # Warehouses keep a table's count of rows, and a reconciliation states its own reach.
                return (
                    draft if isinstance(rule, RowCount | Reconciles) else _with_cost(draft, datasets[dataset])
                )
            case AddUnitTest(dataset, mutant):
                return self._writer(datasets[dataset]).add_unit_test(datasets[dataset], mutant)
            case Respell():
                return self._respell(remedy)
            case LetFail(run):
                return let_fail(run, self.bench)
            case RunTests(tests, run):
                wanted = [self.bench.repository.tests[test] for test in tests if test in together]
                return run_tests(wanted, run, self.bench)

    def _writer(self, owner: Dataset | DataTest) -> Writer:
        key = owner.framework, owner.project
        if key not in self._writers:
            self._writers[key] = WRITERS[owner.framework](owner.project, self.bench)
        return self._writers[key]

    def _existing(self, dataset: str, rule: Rule) -> DataTest | None:
        """A lenient one is to be made strict, or is meant to be lenient. Only a sliced one needs a second."""
        tests = (it for it in self.bench.repository.tests_reading(dataset) if it.dataset == dataset)
        whole = (it for it in tests if it.enabled and not it.settings.where.value)
        return next((it for it in whole if any(_is_alike(own, rule) for own in it.rules)), None)

    def _respell(self, remedy: Respell) -> Draft:
        """The word is on the cited line, or on one that continues it."""
        text = self.bench.files.text(remedy.span.file)
        word = re.compile(rf"(?<![\w-]){re.escape(remedy.written)}(?![\w-])")
        found = word.search(text, line_numbered(text, remedy.span.line).start)
        if found is None:
            raise Declined(f"`{remedy.written}` is not written out at {remedy.span}")
        return Draft((Edit(remedy.span.file, *found.span(), remedy.meant),))


def _is_alike(first: Rule, second: Rule) -> bool:
    if isinstance(first, AcceptedValues) and isinstance(second, AcceptedValues):
        return (first.column, first.negated) == (second.column, second.negated)
    return first == second


def _with_cost(draft: Draft, dataset: Dataset) -> Draft:
    """A model is incremental because all of it is too much to read on every run."""
    if dataset.materialization.value is not Materialization.INCREMENTAL:
        return draft
    caution = f"{dataset.name} is incremental, and its new test scans the whole table on every run."
    return replace(draft, cautions=(*draft.cautions, caution))
