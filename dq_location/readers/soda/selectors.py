"""The checks of a contract that `--check-paths` and `--check-filter` keep."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.readers.command_line import CommandLine
from dq_location.readers.soda.sodacl import check_line
from dq_location.readers.yaml_nodes import Map

PATHS = ("-cp", "--check-paths")
FILTERS = ("-cf", "--check-filter")
_PATH_FIELDS = ("path", "relative_path", "check_path")
_FIELDS = ("type", "column", "qualifier", *_PATH_FIELDS)

Fields = Mapping[str, object]


class Selector(Struct, frozen=True):
    field: str
    value: str
    negated: bool = False

    @property
    def known(self) -> bool:
        """A check with no `name` gets one from its type, and a list is matched as a whole."""
        readable = self.field in _FIELDS or self.field.startswith("attributes.")
        return readable and UNKNOWN not in self.value and "[" not in self.value

    def matches(self, fields: Fields) -> bool:
        value = fields.get(self.field)
        values = value if isinstance(value, list) else [] if value is None else [value]
        return any(fnmatchcase(str(one), self.value) for one in values)


def selectors_of(line: CommandLine) -> list[Selector]:
    written = (text.partition("=") for text in line.values(*FILTERS))
    filters = [
        Selector(key.strip("! "), value.strip(), key.strip().endswith("!")) for key, _, value in written
    ]
    return [*(Selector("check_path", path) for path in line.values(*PATHS)), *filters]


def keeps(selectors: Iterable[Selector], fields: Fields) -> bool:
    """For each field, one selector must match if there is any, and no negated one may."""
    wanted = defaultdict(list)
    for selector in selectors:
        if not selector.negated:
            wanted[selector.field].append(selector.matches(fields))
        elif selector.matches(fields):
            return False
    return all(map(any, wanted.values()))


def fields_by_line(contract: Map) -> dict[int, list[Fields]]:
    """What a selector can ask of the checks that are written on each line."""
    found = defaultdict(list)
    for holder in (contract, *contract.seq("columns").maps()):
        for line, fields in _checks(holder, None if holder is contract else holder.get("name"), contract):
            found[line].append(fields)
    return found


def _checks(holder: Map, column: object, contract: Map) -> Iterator[tuple[int, Fields]]:
    items = holder.seq("checks")
    for index, item in enumerate(items):
        kind, keys = check_line(item, items.span(index))
        parts = (column and f"columns.{column}", "checks", kind, keys.get("qualifier"))
        attributes = {**contract.map("check_attributes"), **keys.map("attributes")}
        fields: dict[str, object] = {f"attributes.{name}": value for name, value in attributes.items()}
        fields |= dict.fromkeys(_PATH_FIELDS, ".".join(str(part) for part in parts if part))
        yield (
            items.lines[index],
            fields | {"type": kind, "column": column, "qualifier": keys.get("qualifier")},
        )
