"""The columns and types that each table needs, worked out backwards from all that reads it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain, product

from msgspec import Struct

from dq_location.model.connected import groups
from dq_location.model.dataset import Dataset
from dq_location.model.rule import Reference, Rule, rule_columns
from dq_location.sql.families import NUMERIC, TEMPORAL, Family, family_by_name, family_of
from dq_location.sql.paths import JSON_KEY, steps
from dq_location.sql.stored_times import ISO
from dq_location.sql.usage import Use
from dq_location.twin.cells import encoded_time
from dq_location.twin.column_types import types_of
from dq_location.twin.lineage import Lineage
from dq_location.twin.model_sql import ModelSql
from dq_location.twin.program import Place, Program

_Link = tuple[Place, Place]


class Layout(Struct, frozen=True):
    # By dataset, each column's type. A nested value is there as its parts.
    columns: Mapping[str, Mapping[str, str]]
    # Roots that joins and references match with each other, by the first of them.
    leaders: Mapping[Place, Place]
    # For each of them, those that it is matched with directly.
    partners: Mapping[Place, Sequence[Place]]
    # The same roots, and those that are only matched with themselves.
    joined: Container[Place]

    def type_of(self, place: Place) -> str:
        return self.columns.get(place[0], {}).get(place[1], Family.TEXT.value)

    def leader(self, root: Place) -> Place:
        return self.leaders.get(root, root)

    def matched_with(self, root: Place) -> Sequence[Place]:
        return root, *self.partners.get(root, ())


def layout_of(
    order: Sequence[str],
    datasets: Mapping[str, Dataset],
    lineage: Lineage,
    readers: Iterable[Program],
    rules: Sequence[tuple[str, Rule]],
) -> Layout:
    """`order` has parents first. The `readers` are all SQL besides the models': tests and later runs."""
    needs = _Needs(lineage)
    for program in readers:
        needs.add_program(program)
        needs.equal += program.equal
    for dataset, rule in rules:
        needs.add_rule(dataset, rule)
    for name in reversed(order):
        if name in datasets:
            needs.add_declared(datasets[name])
        if name in lineage.models:
            needs.pass_back(name)
    needs.line_up()
    declared = {(d.id, c.name): family_of(c.type) for d in datasets.values() for c in d.columns if c.type}
    uses = {(d, column): used for d, columns in needs.uses.items() for column, used in columns.items()}
    types = types_of(uses, needs.alike, rules, declared.get)
    held = {
        place: _holding(type_name, needs.contents.get(place), place[1]) for place, type_name in types.items()
    }
    links = _links(needs.equal, lineage)
    # Text that is matched with a UUID, or with the text of a time, spells one too.
    for ours, theirs in (*links, *(link[::-1] for link in links)):
        spells_time = _is_time(held.get(theirs)) and types[theirs] == Family.TEXT
        if held.get(ours) == Family.TEXT and (spells_time or held.get(theirs) == Family.UUID):
            held[ours] = held[theirs]
    columns = {
        dataset: {
            column: held[dataset, column] for column in _in_order(_leaves(names), lineage.models.get(dataset))
        }
        for dataset, names in needs.uses.items()
    }
    # A month that is formatted from a date must not hand its values to every date that this one meets.
    alike = [(a, b) for a, b in links if a != b and _is_time(held.get(a)) == _is_time(held.get(b))]
    return Layout(columns, *_matches(alike), frozenset(chain(*links)))


class _Needs:
    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self.uses: dict[str, dict[str, list[Use]]] = defaultdict(lambda: defaultdict(list))
        # The type that a column's values are read as, which may not be its own.
        self.contents: dict[Place, str] = {}
        self.alike: list[_Link] = []
        self.equal: list[_Link] = []

    def _of(self, place: Place) -> list[Use]:
        return self.uses[place[0]][place[1]]

    def _link(self, first: Place, second: Place) -> None:
        self._of(first), self._of(second)
        self.alike.append((first, second))

    def add_program(self, program: Program) -> None:
        for place, use in program.uses.items():
            self._of(place).append(use)
            self._read_as(place, encoded_time(use.time_encoding) if use.time_encoding else use.family)
        self.alike += program.alike

    def _read_as(self, place: Place, type_name: str | None) -> None:
        self._of(place)
        # How a time is written says more than that it is one.
        is_vaguer = self.contents.get(place) in TEMPORAL and type_name not in tuple(Family)
        if type_name and type_name != Family.TEXT and (place not in self.contents or is_vaguer):
            self.contents[place] = type_name

    def add_rule(self, dataset: str, rule: Rule) -> None:
        for column in rule_columns(rule):
            self._of((dataset, column))
        if isinstance(rule, Reference):
            for ours, theirs in zip(rule.columns, rule.parent_columns, strict=False):
                self._link((dataset, ours), (rule.parent, theirs))
                self.equal.append(self.alike[-1])

    def add_declared(self, dataset: Dataset) -> None:
        if dataset.rows and dataset.rows.rows:
            for column, type_name in zip(dataset.rows.columns, dataset.rows.types, strict=True):
                self._of((dataset.id, column)).append(Use(family_of(type_name)))
        elif dataset.id not in self._lineage.models or self._lineage.models[dataset.id].open:
            for column in dataset.rows.columns if dataset.rows else (it.name for it in dataset.columns):
                self._of((dataset.id, column))
        for column in (*dataset.unique_key.value, *dataset.grain.value):
            self._of((dataset.id, column))
        if (column := dataset.load_column.value or "").isidentifier():
            self._of((dataset.id, column)).append(Use(Family.TIMESTAMP))

    def pass_back(self, dataset: str) -> None:
        """What is needed of a model's columns is needed of those that they come from."""
        model = self._lineage.models[dataset]
        for slot, encoding in model.conditions.encodings.items():
            self._read_as(model.place(slot), encoded_time(encoding))
        self.add_program(model.program)
        self.equal += [(model.place(a), model.place(b)) for a, b in model.conditions.equal]
        for slot, family in model.conditions.contents.items():
            self._read_as(model.place(slot), family)
        for name, (family, slots) in model.typed.items():
            self._of((dataset, name)).extend([Use(family)] if family else [])
            for slot in slots:
                self._link((dataset, name), model.place(slot))
        for column in list(self.uses[dataset]):
            place = dataset, column
            for parent in self._lineage.parents(place):
                self._read_as(parent, self.contents.get(place))
                if column not in model.typed:
                    self._link(place, parent)
                elif family_by_name(column) in TEMPORAL and not model.conditions.outputs[column][0].given:
                    self._read_as(parent, Family.TIMESTAMP)

    def line_up(self) -> None:
        """Sources whose `*` meet in a UNION must have the same columns."""
        models = self._lineage.models
        sides = [[it for it in together if it not in models] for m in models.values() for together in m.whole]
        links = [(together[0], other) for together in sides for other in together[1:]]
        for first, *others in groups(dict.fromkeys(name for link in links for name in link), links):
            for column in dict.fromkeys([c for name in (first, *others) for c in self.uses[name]]):
                for other in others:
                    self._link((first, column), (other, column))


def _leaves(columns: Iterable[str]) -> list[str]:
    """In one order for every table, and without a nested value whose parts are there."""
    paths = {column: steps(column) for column in columns}
    wholes = {".".join(path[:length]) for path in paths.values() for length in range(1, len(path))}
    return sorted(paths.keys() - wholes)


def _in_order(columns: list[str], model: ModelSql | None) -> list[str]:
    """A bridge has its columns where the model does, since a UNION of `*` goes by their positions."""
    places = {name: at for at, name in enumerate(model.typed if model and not model.starred else ())}
    return sorted(columns, key=lambda column: places.get(steps(column)[0], len(places)))


def _is_time(type_name: str | None) -> bool:
    return family_of(type_name or "") in TEMPORAL


def _holding(type_name: str, content: str | None, column: str) -> str:
    """The type for a column whose values are read as another: text must then spell a time, or a flag."""
    own, read_as = family_of(type_name), family_of(content) if content else None
    if content is None or own is read_as or own not in (Family.TEXT, Family.JSON, *NUMERIC):
        return type_name
    if content not in tuple(Family):
        return content
    if f".{JSON_KEY}" in column or own is Family.JSON:
        return content
    if own is Family.TEXT and read_as in TEMPORAL:
        return encoded_time(ISO if read_as is Family.TIMESTAMP else ISO.partition(" ")[0])
    as_read = "." in column or (own is Family.TEXT and read_as in (Family.BOOLEAN, Family.JSON))
    return content if as_read else type_name


def _links(equal: Iterable[_Link], lineage: Lineage) -> list[_Link]:
    """The same between the columns' roots."""
    sides = [(lineage.roots(first), lineage.roots(second)) for first, second in dict.fromkeys(equal)]
    pairs = (
        pair for ours, theirs in sides for pair in (*product(ours, theirs[:1]), *product(ours[:1], theirs))
    )
    return list(dict.fromkeys(pairs))


def _matches(links: Sequence[_Link]) -> tuple[dict[Place, Place], dict[Place, list[Place]]]:
    partners: dict[Place, list[Place]] = defaultdict(list)
    for first, second in links:
        partners[first].append(second)
        partners[second].append(first)
    return {root: group[0] for group in groups(partners, links) for root in group}, partners
