"""dbt's selector grammar, as written on the command line and in selectors.yml."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.model.values import replace


class Rejected(ValueError):
    """Something that makes dbt stop with a usage error."""


class Method(StrEnum):
    FQN = "fqn"
    TAG = "tag"
    GROUP = "group"
    ACCESS = "access"
    SOURCE = "source"
    PATH = "path"
    FILE = "file"
    PACKAGE = "package"
    CONFIG = "config"
    TEST_NAME = "test_name"
    TEST_TYPE = "test_type"
    RESOURCE_TYPE = "resource_type"
    EXPOSURE = "exposure"
    METRIC = "metric"
    SEMANTIC_MODEL = "semantic_model"
    SAVED_QUERY = "saved_query"
    UNIT_TEST = "unit_test"
    VERSION = "version"
    STATE = "state"
    RESULT = "result"
    SOURCE_STATUS = "source_status"
    SELECTOR = "selector"


class Indirect(StrEnum):
    """Which tests come along with the nodes that they read."""

    EAGER = "eager"
    CAUTIOUS = "cautious"
    BUILDABLE = "buildable"
    EMPTY = "empty"


class Operator(Enum):
    UNION = auto()
    INTERSECTION = auto()
    DIFFERENCE = auto()


class Criterion(Struct, frozen=True):
    raw: str
    method: Method
    value: str
    # What follows `config.`.
    keys: tuple[str, ...] = ()
    # How many steps to walk; None is no limit.
    parents: int | None = 0
    children: int | None = 0
    childrens_parents: bool = False
    # None follows the command's flag.
    indirect: Indirect | None = None

    @property
    def unknown(self) -> bool:
        return UNKNOWN in self.value

    @property
    def stateful(self) -> bool:
        """Whether it compares with an earlier run."""
        return self.method in (Method.STATE, Method.RESULT, Method.SOURCE_STATUS)


class Group(Struct, frozen=True, eq=False):
    """Groups compare by identity, since a selector may refer to another one many times over."""

    operator: Operator
    parts: tuple["Spec", ...]
    raw: str = ""
    # Only a command line's groups take in a test whose parents were selected separately.
    gathers: bool = False
    # The `selector:` term that it stands for, whose graph operators start from all that it selects.
    reference: Criterion | None = None


Spec = Criterion | Group

EVERYTHING = Group(
    Operator.UNION, (Criterion("fqn:*", Method.FQN, "*"), Criterion("source:*", Method.SOURCE, "*"))
)
_HEAD = re.compile(r"(?P<at>@)?(?:(?P<up>[0-9]{0,9})\+)?(?:(?P<method>[\w.]+):)?")
_TAIL = re.compile(r"\+([0-9]{0,9})\Z")


def from_arguments(select: Sequence[str], exclude: Sequence[str], named: Mapping[str, Spec] = {}) -> Group:
    """Spaces unite, commas intersect.

    >>> [criterion.value for criterion in criteria(from_arguments(["a tag:b,+c"], ["d+"]))]
    ['a', 'b', 'c', 'd']
    """
    return Group(
        Operator.DIFFERENCE, (_union(select, named) if select else EVERYTHING, _union(exclude, named))
    )


def criteria(spec: Spec, *, excluded: bool = True) -> Iterator[Criterion]:
    pending, seen = [spec], set()
    while pending:
        part = pending.pop()
        if isinstance(part, Criterion):
            yield part
        elif part not in seen:
            seen.add(part)
            only_first = part.operator is Operator.DIFFERENCE and not excluded
            pending += reversed(part.parts[:1] if only_first else part.parts)


def indirect_of(value: object) -> Indirect:
    try:
        return Indirect(str(value).lower())
    except ValueError:
        raise Rejected(f"`{value}` is not a kind of indirect selection") from None


def _union(arguments: Sequence[str], named: Mapping[str, Spec]) -> Group:
    terms = (
        Group(Operator.INTERSECTION, tuple(_term(raw, named) for raw in term.split(",")), term, gathers=True)
        for term in " ".join(arguments).split()
    )
    return Group(Operator.UNION, tuple(terms), gathers=True)


def _term(raw: str, named: Mapping[str, Spec]) -> Spec:
    criterion = _criterion(raw)
    if criterion.method is not Method.SELECTOR:
        return criterion
    if criterion.unknown:
        return replace(criterion, method=Method.FQN, value=UNKNOWN)
    if not (parts := tuple(spec for name, spec in named.items() if fnmatchcase(name, criterion.value))):
        raise Rejected(f"selectors.yml has no selector named `{criterion.value}`")
    return Group(Operator.UNION, parts, raw, reference=criterion)


def _criterion(raw: str) -> Criterion:
    head = _HEAD.match(raw)
    assert head is not None, "every part of the pattern is optional"
    tail = _TAIL.search(raw, head.end())
    value = raw[head.end() : tail.start() if tail else None]
    parents = 0 if head["up"] is None else _depth(head["up"])
    return _checked(raw, head["method"], value, parents, _depth(tail[1]) if tail else 0, bool(head["at"]))


def _depth(written: object) -> int | None:
    if written and not re.fullmatch("[0-9]{1,9}", str(written)):
        raise Rejected(f"`{written}` is not a depth")
    return int(str(written)) if written else None


def _checked(
    raw: str, method: str | None, value: str, parents: int | None, children: int | None, at: bool
) -> Criterion:
    if at and children != 0:
        raise Rejected(f"`{raw}` has both the @ prefix and the + suffix")
    by_file = Method.FILE if value.lower().endswith((".sql", ".py", ".csv")) else Method.FQN
    name, *keys = (method or (Method.PATH if "/" in value else by_file)).split(".")
    if name not in list(Method):
        raise Rejected(f"`{name}` is not a selection method")
    return Criterion(raw, Method(name), value, tuple(keys), parents, children, at)


def from_definition(definition: object, earlier: Mapping[str, Spec]) -> Spec:
    """A `definition` of selectors.yml, which may refer to the selectors above it."""
    if isinstance(definition, str):
        return _term(definition, earlier)
    if not isinstance(definition, Mapping):
        raise Rejected(f"`{definition}` is neither a selector nor a mapping")
    for key, operator in (("union", Operator.UNION), ("intersection", Operator.INTERSECTION)):
        if key in definition:
            entries = _entries(definition, key)
            exclusions = [entry for entry in entries if isinstance(entry, Mapping) and "exclude" in entry]
            if len(exclusions) > 1:
                raise Rejected(f"one {key} has several `exclude` entries")
            parts = tuple(from_definition(entry, earlier) for entry in entries if entry not in exclusions)
            return _without(Group(operator, parts), exclusions[0] if exclusions else {}, earlier)
    if len(definition) == 1:
        [(method, value)] = definition.items()
        return from_definition({"method": method, "value": value}, earlier)
    if "method" not in definition or "value" not in definition:
        raise Rejected("a definition needs either one key, or `method` and `value`")
    if definition["method"] != "selector":
        return _without(_spelled_out(definition), definition, earlier)
    if str(definition["value"]) not in earlier:
        raise Rejected(f"no selector named `{definition['value']}` comes before this one")
    # dbt ignores every other key here, graph operators included.
    return earlier[str(definition["value"])]


def _entries(definition: Mapping[str, object], key: str) -> list[object]:
    entries = definition[key]
    if not isinstance(entries, list):
        raise Rejected(f"`{key}` is not a list")
    return entries


def _without(spec: Spec, holder: Mapping[str, object], earlier: Mapping[str, Spec]) -> Spec:
    if "exclude" not in holder:
        return spec
    excluded = tuple(from_definition(entry, earlier) for entry in _entries(holder, "exclude"))
    return Group(Operator.DIFFERENCE, (spec, Group(Operator.UNION, excluded)))


def _spelled_out(keys: Mapping[str, object]) -> Criterion:
    method, value = str(keys["method"]), str(keys["value"])
    up, down = (_depth(keys.get(f"{way}_depth")) if keys.get(way) else 0 for way in ("parents", "children"))
    criterion = _checked(f"{method}:{value}", method, value, up, down, bool(keys.get("childrens_parents")))
    if "indirect_selection" in keys:
        return replace(criterion, indirect=indirect_of(keys["indirect_selection"]))
    return criterion
