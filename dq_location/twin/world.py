"""Stand-in data: a few rows per table that keep a set of rules and run under a set of queries."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

from msgspec import Struct

from dq_location.model.connected import groups, sharing
from dq_location.model.rule import (
    AcceptedValues,
    Length,
    Pattern,
    Range,
    Reference,
    RowRule,
    Rule,
    rule_columns,
)
from dq_location.model.table import Cell, Row, Table
from dq_location.model.values import replace
from dq_location.sql.clock import NOW
from dq_location.sql.families import Family
from dq_location.sql.rules import bad_row
from dq_location.sql.usage import Use
from dq_location.twin.cells import nth
from dq_location.twin.column_types import types_of
from dq_location.twin.program import Place, Program
from dq_location.twin.solver import condition_columns, solve
from dq_location.twin.tables import ROW_MARKER, Cells, Tables, times, with_cells

ROWS = 3
VALUE_RULES = (AcceptedValues, Range, Length, Pattern)
ROW_RULES = (*VALUE_RULES, RowRule)


class World(Struct, frozen=True):
    tables: Tables
    # For each table, one more row that keeps the rules: a violation is this row with something wrong.
    spare: Mapping[str, Row]

    def with_table(self, dataset: str, table: Table) -> "World":
        return replace(self, tables={**self.tables, dataset: table})

    def with_cells(self, dataset: str, cells: Sequence[Cells]) -> "World":
        """Overwrites the rows, then the spare one, with each of the cells in turn."""
        table = self.tables[dataset]
        rows = enumerate((*table.rows, self.spare[dataset]))
        *kept, spare = (with_cells(table, row, cells[index % len(cells)]) for index, row in rows)
        return World(
            {**self.tables, dataset: replace(table, rows=tuple(kept))}, {**self.spare, dataset: spare}
        )

    def meeting(self, dataset: str, condition: str, *, by_now: bool = False) -> "World | None":
        """The same data with every row of the dataset made to meet a DuckDB condition.

        With `by_now`, times lie ahead only if the condition leaves no other choice.
        """
        table = self.tables[dataset]
        solutions = solve(condition, table, (*table.rows, self.spare[dataset]))
        if by_now:
            clocks = times(table)
            past = [it for it in solutions if all((it.get(c) or "") <= str(NOW) for c in clocks)]
            solutions = past or solutions
        return self.with_cells(dataset, solutions) if solutions else None


def synthesize(
    subject: str,
    programs: Sequence[Program],
    rules: Sequence[tuple[str, Rule]],
    declared: Callable[[Place], Family | None],
    *,
    fallback: Family = Family.TEXT,
) -> World:
    """Tables for the `subject` and all that the programs read. `rules` are by dataset.

    A column that nothing types is of the `fallback` family.
    """
    uses = uses_of(programs)
    references = [(dataset, rule) for dataset, rule in rules if isinstance(rule, Reference)]
    equal = [pair for program in programs for pair in program.equal]
    for dataset, reference in references:
        pairs = zip(reference.columns, reference.parent_columns, strict=False)
        equal += [((dataset, ours), (reference.parent, theirs)) for ours, theirs in pairs]
    ruled = [(dataset, column) for dataset, rule in rules for column in rule_columns(rule)]
    for place in chain(ruled, *equal):
        uses.setdefault(place, [])

    alike = [*equal, *(pair for program in programs for pair in program.alike)]
    types = types_of(uses, alike, rules, declared, fallback)
    datasets = dict.fromkeys(
        [subject] + [d for program in programs for d in program.datasets] + [d for d, _ in uses]
    )
    columns: dict[str, dict[str, str]] = {dataset: {} for dataset in datasets}
    for dataset, column in uses:
        columns[dataset][column] = types[dataset, column]
    # A parent has one row more, so that its child's spare row has a parent too.
    parents = {reference.parent for dataset, reference in references if reference.parent != dataset}
    plain = {dataset: _plain(named, ROWS + (dataset in parents)) for dataset, named in columns.items()}
    world = World(
        {d: table for d, (table, _) in plain.items()}, {d: spare for d, (_, spare) in plain.items()}
    )
    return keeping(world, rules, equal)


def keeping(world: World, rules: Sequence[tuple[str, Rule]], equal: Sequence[tuple[Place, Place]]) -> World:
    """The world with rows that keep the rules about single rows, and still match in the `equal` columns."""
    held = [(dataset, column) for dataset, table in world.tables.items() for column in table.columns]
    pairs = filter(frozenset(held).issuperset, equal)
    return _share_values(world, _keep_rules(world, rules), groups(held, pairs))


def uses_of(programs: Iterable[Program]) -> dict[Place, list[Use]]:
    uses: dict[Place, list[Use]] = defaultdict(list)
    for program in programs:
        for place, use in program.uses.items():
            uses[place].append(use)
    return uses


def _plain(columns: Mapping[str, str], count: int) -> tuple[Table, Row]:
    columns = columns or {ROW_MARKER: Family.INTEGER.value}
    *rows, spare = (tuple([nth(name, index) for name in columns.values()]) for index in range(count + 1))
    return Table(tuple(columns), tuple(columns.values()), tuple(rows)), spare


def _keep_rules(world: World, rules: Sequence[tuple[str, Rule]]) -> World:
    """Rules that share a column are met together; those that cannot be are left for their tests to repair."""
    row_rules = list(dict.fromkeys((d, rule) for d, rule in rules if isinstance(rule, ROW_RULES)))
    places = [
        [(dataset, column) for column in rule_columns(rule) or condition_columns(bad_row(rule))]
        for dataset, rule in row_rules
    ]
    for group in sharing(places):
        dataset, rule = row_rules[group[0]]
        if len(group) == 1 and isinstance(rule, AcceptedValues) and not rule.negated:
            listed = [{rule.column: value} for value in rule.values if value.lower() not in ("null", "none")]
            world = world.with_cells(dataset, listed) if listed else world
        elif dataset in world.tables:
            condition = " and ".join(f"not ({bad_row(row_rules[index][1])})" for index in sorted(group))
            world = world.meeting(dataset, condition) or world
    return world


def _share_values(plain: World, ruled: World, equal_groups: list[list[Place]]) -> World:
    """Columns that are matched with one that a rule has changed take its values."""

    def column(world: World, place: Place) -> list[Cell]:
        table = world.tables[place[0]]
        index = table.columns.index(place[1])
        return [row[index] for row in (*table.rows, world.spare[place[0]])]

    if ruled is plain:
        return ruled
    shared = ruled
    for group in (group for group in equal_groups if len(group) > 1):
        if changed := [place for place in group if column(ruled, place) != column(plain, place)]:
            for dataset, name in (place for place in group if place not in changed):
                shared = shared.with_cells(dataset, [{name: cell} for cell in column(ruled, changed[0])])
    return shared
