"""Chooses the dbt edit for a remedy."""

from collections.abc import Collection
from functools import cached_property

from dq_location.fixes.dbt.freshness import add_freshness, let_freshness_fail
from dq_location.fixes.dbt.generic_tests import add_generic_test
from dq_location.fixes.dbt.project import Project
from dq_location.fixes.dbt.reconciliation import add_reconciliation
from dq_location.fixes.dbt.settings import tighten
from dq_location.fixes.dbt.unit_tests import add_unit_test
from dq_location.fixes.workbench import Draft, Writer
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.rule import Recency, Reconciles, Rule


class DbtWriter(Writer):
    @cached_property
    def _project(self) -> Project:
        return Project(self.folder, self.bench)

    def tighten(self, test: DataTest, setting: str, together: Collection[str]) -> Draft:
        if test.kind is Kind.FRESHNESS:
            return let_freshness_fail(test, self._project)
        return tighten(test, setting, together, self._project)

    def add_test(self, dataset: Dataset, rule: Rule) -> Draft:
        if isinstance(rule, Recency) and dataset.kind is DatasetKind.SOURCE:
            return add_freshness(dataset, rule, self._project)
        if isinstance(rule, Reconciles):
            return add_reconciliation(dataset, self._project)
        return add_generic_test(dataset, rule, self._project)

    def add_unit_test(self, dataset: Dataset, mutant: str | None) -> Draft:
        return add_unit_test(dataset, mutant, self._project)
