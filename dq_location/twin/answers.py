"""Answers the questions that templates put to the warehouse, by building only the tables they ask about."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby

from dq_location.machine import watching
from dq_location.model.dataset import Dataset
from dq_location.model.query import Query
from dq_location.model.repository import Repository
from dq_location.model.table import Table
from dq_location.sql.parse import Untranslatable
from dq_location.sql.paths import steps
from dq_location.twin.build import first_table
from dq_location.twin.design import TOO_MANY, Design, Model, compiled_models, inputs_of
from dq_location.twin.model_sql import Known, compile_model
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.stand_ins import StandIns
from dq_location.twin.steps import run_steps
from dq_location.twin.tables import project, unrenamed
from dq_location.workers import threaded


def answered(
    repository: Repository,
    models: Mapping[str, Model],
    known: Mapping[str, Known],
    draft: Callable[[], Design],
) -> dict[str, Model]:
    """The models whose SQL changes once their templates are answered. `draft` is the design before that."""
    warehouse = _Warehouse(repository, models, known, draft)
    asking = [name for name, it in models.items() if it.dataset.asks_warehouse and it.obstacle != TOO_MANY]
    written = {name: warehouse.written(name) for name in asking}
    changed = {name: it for name, it in written.items() if it != models[name].dataset}
    rest = {name: it for name, it in changed.items() if name not in warehouse.compiled}
    return {name: it for name, it in warehouse.compiled.items() if name in changed} | compiled_models(
        rest, known
    )


class _Warehouse:
    def __init__(
        self,
        repository: Repository,
        models: Mapping[str, Model],
        known: Mapping[str, Known],
        draft: Callable[[], Design],
    ) -> None:
        self._repository, self._models, self._known, self._draft = repository, models, known, draft
        self._stand_ins = cache(lambda: StandIns(draft().plan))
        self._written: dict[str, Dataset] = {}
        self._tables: dict[str, Table] = {}
        self.compiled: dict[str, Model] = {}

    def written(self, name: str) -> Dataset:
        if name not in self._written:
            # A template may ask about a table that is built from its own.
            self._written[name] = self._models[name].dataset
            self._written[name] = self._repository.render(name, self)
        return self._written[name]

    def _model(self, name: str) -> Model:
        model = self._models[name]
        if name not in self.compiled and model.dataset.asks_warehouse and self.written(name) != model.dataset:
            self.compiled |= compiled_models({name: self.written(name)}, self._known)
        return self.compiled.get(name, model)

    def table(self, dataset: str) -> Table | None:
        if dataset not in self._draft().level:
            return None
        # A template can find its tables through `graph`, so only its answered SQL shows what comes first.
        pending, entered = [dataset], set[str]()
        wanted: dict[str, Model | None] = {}
        while pending:
            name = pending[-1]
            model = self._model(name) if name in self._models and name not in self._tables else None
            if model and not model.obstacle and name not in entered:
                entered.add(name)
                pending += [it for it in inputs_of(model) if it not in entered]
            else:
                wanted.setdefault(pending.pop(), model)
        self._build({name: model for name, model in wanted.items() if name not in self._tables})
        return self._tables[dataset]

    def _build(self, wanted: Mapping[str, Model | None]) -> None:
        """Each comes after those of its inputs that are not built from it."""
        depths: dict[str, int] = {}
        for name, model in wanted.items():
            depths[name] = 1 + max((depths.get(it, 0) for it in inputs_of(model)), default=0) if model else 0
        stand_ins = self._stand_ins()

        def built(name: str) -> Table | None:
            model = wanted[name]
            return first_table(model, self._tables, stand_ins) if model else None

        for _, level in groupby(sorted(depths, key=depths.__getitem__), depths.__getitem__):
            # On so few rows, a model that runs out of time or memory is at fault, and not the machine.
            with watching(passing_on=False):
                tables = threaded(built, names := list(level))
            self._tables |= {name: it or self._bridge(name) for name, it in zip(names, tables, strict=True)}

    def _bridge(self, name: str) -> Table:
        """Without the columns that unanswered templates only seem to need of it."""
        table, known = self._stand_ins().table(name), self._known.get(name, Known())
        own = [it for it in table.columns if steps(it)[0] in known.columns]
        return project(table, unrenamed(own)) if known.complete and own else table

    def select(self, query: Query) -> Table | None:
        with suppress(Untranslatable, SqlFailed):
            known = {name: Known(table.columns) for name in query.datasets if (table := self.table(name))}
            sql = compile_model(query, known)
            if not sql.approximated and known.keys() >= set(sql.program.datasets):
                return run_steps([sql.step("")], self._tables)[""]
        return None
