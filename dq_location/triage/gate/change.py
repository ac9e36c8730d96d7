"""The two sides of a change, and what differs between them once renames are followed."""

from collections.abc import Callable, Hashable
from functools import cached_property

from msgspec import Struct
from msgspec.structs import astuple

from dq_location.model.change import Successors
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.evidence import Evidence
from dq_location.model.query import Query
from dq_location.model.repository import Repository
from dq_location.model.rule import HasColumns, Reconciles, Reference, Rule, Unique, rule_columns
from dq_location.model.values import replace
from dq_location.sql.mentions import columns_read, tokens
from dq_location.triage.columns import is_mentioned, named_columns


class Change(Struct, frozen=True, dict=True):
    before: Evidence
    after: Evidence
    links: Successors
    # Whether a file differs, or is on one side only.
    is_edited: Callable[[str], bool]

    @cached_property
    def earlier_tests(self) -> dict[str, str]:
        """By a head test's id, that of the test that it was."""
        return {new: old for old, new in self.links.tests.items()}

    @cached_property
    def earlier_datasets(self) -> dict[str, str]:
        return {new: old for old, new in self.links.datasets.items()}

    def dataset_now(self, earlier: str | None) -> Dataset | None:
        return self.after.repository.datasets.get(self.links.datasets.get(earlier or "", ""))

    def columns_now(self, old: DataTest) -> tuple[str, ...]:
        return tuple(self.links.column(old.dataset, column) for column in old.columns)

    def rules_now(self, old: DataTest) -> tuple[Rule, ...]:
        """A base test's rules, in the head's names."""
        return tuple(self._rule_now(rule, old.dataset) for rule in old.rules)

    def is_same_test(self, old: DataTest, new: DataTest) -> bool:
        return (
            _settings(old) == _settings(new)
            and self.rules_now(old) == new.rules
            and tuple(map(self.links.dataset, old.reads)) == new.reads
            and self.is_same_sql(old.query, new.query)
        )

    def is_same_sql(self, old: Query | None, new: Query | None) -> bool:
        """But for layout, comments and renamed columns."""
        if old is None or new is None or old.text == new.text:
            return (old is None) == (new is None)
        renamed = {a: b for dataset in old.datasets for a, b in self.links.columns.get(dataset, {}).items()}
        return tokens(old) == tokens(new) or tuple(renamed.get(it, it) for it in tokens(old)) == tokens(new)

    def lost_columns(self, earlier: str) -> frozenset[str]:
        """The columns that a dataset surely had, and surely has no more under that name."""
        if earlier not in self._lost:
            lost: set[str] = set()
            if earlier in self._reshaped and (dataset := self.dataset_now(earlier)):
                has, complete = named_columns(self.after, dataset.id)
                lost.update(named_columns(self.before, earlier)[0] if complete else ())
                lost.difference_update(has)
            self._lost[earlier] = frozenset(lost)
        return self._lost[earlier]

    def has_dropped(self, earlier: str, column: str) -> bool:
        """Whether the column is gone and no other took its place, by the best evidence that there is."""
        dataset = self.dataset_now(earlier)
        if dataset is None or self.links.column(earlier, column) != column:
            return False
        if column in self.lost_columns(earlier):
            return True
        if column in named_columns(self.after, dataset.id)[0]:
            return False
        spelled_out = column in named_columns(self.before, earlier)[0]
        return (spelled_out or is_mentioned(self.before, earlier, column)) and not is_mentioned(
            self.after, dataset.id, column
        )

    @cached_property
    def _lost(self) -> dict[str, frozenset[str]]:
        return {}

    @cached_property
    def _reshaped(self) -> set[str]:
        """The base's datasets whose columns may have changed."""
        repository = self.before.repository
        edited = {
            name
            for name, old in repository.datasets.items()
            if (new := self.dataset_now(name)) and (old.query, old.rows) != (new.query, new.rows)
        }
        return edited | repository.descendants(edited)

    def _rule_now(self, rule: Rule, dataset: str | None) -> Rule:
        links = self.links
        columns = tuple(links.column(dataset, column) for column in rule_columns(rule))
        match rule:
            case Reference():
                theirs = tuple(links.column(rule.parent, column) for column in rule.parent_columns)
                return Reference(columns, links.dataset(rule.parent), theirs)
            case Reconciles():
                return Reconciles(links.dataset(rule.other))
            case Unique() | HasColumns():
                return replace(rule, columns=columns)
        return replace(rule, column=columns[0]) if columns else rule  # type: ignore[arg-type]


def places_read(test: DataTest, evidence: Evidence) -> set[tuple[str, str]]:
    """As (dataset, column). A name in SQL over several tables counts where only one of them can have it."""
    places = {(test.dataset or "", column) for column in test.columns}
    for rule in test.rules:
        places.update((test.dataset or "", column) for column in rule_columns(rule))
        if isinstance(rule, Reference):
            places.update((rule.parent, column) for column in rule.parent_columns)
    if test.query:
        tables = {name: named_columns(evidence, name) for name in test.query.datasets}
        for column in columns_read(test.query):
            able = [name for name, (named, complete) in tables.items() if column in named or not complete]
            if len(able) <= 1:
                places.update((name, column) for name in able or tables)
    return places


def _settings(test: DataTest) -> Hashable:
    return tuple((it.value, it.known) if it else None for it in astuple(test.settings))


def in_words(test: DataTest, repository: Repository) -> str:
    """Such as "unique on orders.order_id"."""
    dataset = repository.datasets.get(test.dataset or "")
    columns = f".{test.columns[0]}" if len(test.columns) == 1 else ""
    return f"{test.name} on {dataset.name}{columns}" if dataset else test.name
