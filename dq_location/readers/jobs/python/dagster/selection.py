"""Asset selections, worked out as far as the files decide them.

Dagster selects assets and checks apart. Each unit, which is an asset or a test, is therefore in one of four
states: its asset is selected or not, and so is its check. Where only a run could tell, it may be in several.
"""

from collections.abc import Callable, Mapping
from enum import Enum, Flag, auto
from itertools import product

from msgspec import Struct


class Selected(Flag):
    NEITHER = 0
    ASSET = auto()
    CHECK = auto()
    BOTH = ASSET | CHECK


STATES = (Selected.NEITHER, Selected.ASSET, Selected.CHECK, Selected.BOTH)
# The units that may be in each state.
Possible = Mapping[Selected, frozenset[str]]


class Uniform(Struct, frozen=True):
    """The same for every unit."""

    states: tuple[Selected, ...]


NOTHING = Uniform((Selected.NEITHER,))
EVERYTHING = Uniform((Selected.BOTH,))
ALL_CHECKS = Uniform((Selected.CHECK,))
# Some assets, each with its checks.
SOME = Uniform((Selected.NEITHER, Selected.BOTH))
ANYTHING = Uniform(STATES)


class ByDbt(Struct, frozen=True):
    select: tuple[str, ...]
    exclude: tuple[str, ...] = ()


class ByKey(Struct, frozen=True):
    parts: tuple[str, ...]
    # A translator names the assets, so a key that matches no node may still mean one.
    translated: bool


class ByPrefix(Struct, frozen=True):
    parts: tuple[str, ...]


class ByGroup(Struct, frozen=True):
    name: str


class ByMaterialization(Struct, frozen=True):
    states: Mapping[str, tuple[Selected, ...]]


class Relatives(Struct, frozen=True):
    start: "Selection"
    upstream: bool
    depth: int | None = None
    include_self: bool = True


class Operator(Enum):
    OR = auto()
    AND = auto()
    MINUS = auto()


class Combined(Struct, frozen=True):
    operator: Operator
    parts: tuple["Selection", ...]


Leaf = ByDbt | ByKey | ByPrefix | ByGroup | ByMaterialization | Relatives
Selection = Uniform | Leaf | Combined

_APPLY: Mapping[Operator, Callable[[Selected, Selected], Selected]] = {
    Operator.OR: lambda one, other: one | other,
    Operator.AND: lambda one, other: one & other,
    Operator.MINUS: lambda one, other: one & ~other,
}


def any_of(parts: list[Selection]) -> Selection:
    kept = tuple(part for part in parts if part != NOTHING)
    return Combined(Operator.OR, kept) if len(kept) > 1 else next(iter(kept), NOTHING)


def both(one: Selection, other: Selection) -> Selection:
    return NOTHING if NOTHING in (one, other) else Combined(Operator.AND, (one, other))


def possible(selection: Selection, units: frozenset[str], of_leaf: Callable[[Leaf], Possible]) -> Possible:
    if isinstance(selection, Uniform):
        return {state: units if state in selection.states else frozenset() for state in STATES}
    if not isinstance(selection, Combined):
        return of_leaf(selection)
    answer, *others = (possible(part, units, of_leaf) for part in selection.parts)
    for other in others:
        joined: dict[Selected, frozenset[str]] = dict.fromkeys(STATES, frozenset())
        for left, right in product(STATES, STATES):
            joined[_APPLY[selection.operator](left, right)] |= answer[left] & other[right]
        answer = joined
    return answer


def perhaps(states: Possible, part: Selected) -> frozenset[str]:
    return frozenset().union(*(states[state] for state in STATES if part in state))


def surely(states: Possible, part: Selected) -> frozenset[str]:
    return perhaps(states, part).difference(*(states[state] for state in STATES if part not in state))


def of_one_step(selection: Selection) -> Possible:
    """For a step that runs whole or not at all. What selects among dbt's nodes may select it."""
    unit = frozenset({""})

    def of_leaf(leaf: Leaf) -> Possible:
        kept = isinstance(leaf, Relatives) and leaf.include_self
        inside = isinstance(leaf, Relatives) and surely(of_one_step(leaf.start), Selected.ASSET)
        return possible(EVERYTHING if kept and inside else SOME, unit, of_leaf)

    return possible(selection, unit, of_leaf)
