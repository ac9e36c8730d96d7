"""A test, the violation that it has caught, and what its SQL evidently means."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

from msgspec import Struct

from dq_location.model.proof import Oracle
from dq_location.model.rule import Recency, Reconciles, RowCount, RowRule, Statistic
from dq_location.model.table import Row
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench, Case
from dq_location.oracles.search import find_violation
from dq_location.oracles.states import is_fixed
from dq_location.oracles.violation import Violation
from dq_location.sql.origins import Slot
from dq_location.sql.stricter import Rewrite, Stricter, stricter
from dq_location.twin.program import Place, Program
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import Tables

# How many states one rewrite is asked about.
_MAX_STATES = 24


class Catch(Struct, frozen=True, dict=True):
    case: Case
    seen: Violation
    bench: Bench

    @property
    def program(self) -> Program:
        return self.case.probe.program

    @property
    def is_open_ended(self) -> bool:
        """A rule about a key or one value leaves NULLs and missing rows to other tests, as is well known."""
        wide = RowRule | Reconciles | Statistic | RowCount | Recency
        return all(isinstance(rule, wide) for rule in self.case.test.rules)

    @cached_property
    def meant(self) -> Stricter:
        rules = self.case.test.rules
        meant = stricter(self.program.sql, self._slots) if self.is_open_ended else Stricter()
        if all(isinstance(rule, RowRule | Reconciles) for rule in rules):
            return meant
        # A rule about the whole table compares no row with another.
        return Stricter(has_floor=meant.has_floor, watches_age=meant.watches_age)

    @cached_property
    def changing(self) -> list[str]:
        """The tables that it reads and that a fault can reach."""
        return [it for it in self.program.datasets if not is_fixed(it, self.bench)]

    @cached_property
    def in_rows(self) -> Violation | None:
        """A violation that lies in some rows, where the one in hand is that all are gone or stale."""
        if self.seen.oracle is Oracle.ROW:
            return self.seen
        clean = self.case.clean

        def sees(tables: Tables) -> bool:
            kept = (not set(clean[it].rows).isdisjoint(tables[it].rows) for it in self.program.datasets)
            return all(kept) and self.case.probe.sees(tables)

        return find_violation(self.case.world, self.program, sees, {})

    def objected_to(self, rewrite: Rewrite | None, states: Iterable[Violation]) -> Iterator[Violation]:
        """The states in which the rewritten SQL finds more than it does in the clean rows."""
        if rewrite is None:
            return
        clean = self.case.clean
        probe = replace(self.case.probe, program=replace(self.program, sql=rewrite.sql))
        for violation in islice(states, _MAX_STATES):
            with suppress(SqlFailed):
                if probe.failures(violation.within(clean)) > probe.failures(clean):
                    yield violation

    def places(self, rewrite: Rewrite | None) -> list[Place]:
        slots = self._slots.intersection(rewrite.columns if rewrite else ())
        return [it for it in sorted(map(self.program.place, slots)) if it[0] in self.changing]

    def planted_rows(self, violation: Violation, dataset: str) -> list[Row]:
        if violation.row and violation.dataset == dataset:
            return [violation.row]
        clean = self.case.clean[dataset]
        return [row for row in violation.changed.get(dataset, clean).rows if row not in clean.rows]

    def where(self, dataset: str) -> str:
        """Words for the table, if the test reads more than one."""
        return f" in {self.bench.twin.name(dataset)}" if len(self.program.datasets) > 1 else ""

    @cached_property
    def _slots(self) -> frozenset[Slot]:
        names = enumerate(self.program.names)
        return frozenset(Slot(index, used) for index, columns in names for _, used in columns)
