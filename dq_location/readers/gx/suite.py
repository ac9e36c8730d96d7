"""Suites and checkpoints, whether they are stored as files or built in Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from dq_location.model.span import Span


class Expectation(Struct, frozen=True, eq=False):
    # Such as `expect_column_values_to_be_unique`; `UNKNOWN` for one that is made at run time.
    type: str
    # Plain values, with `UNKNOWN` for what only a run could tell.
    arguments: Mapping[str, Any]
    span: Span
    lines: Mapping[str, Span] = {}
    # False for one that is validated by itself, and may never reach its suite.
    in_suite: bool = True

    def line_of(self, argument: str) -> Span:
        return self.lines.get(argument, self.span)


class Suite(Struct, frozen=True, eq=False):
    name: str
    span: Span
    expectations: tuple[Expectation, ...] = ()
    # It is fetched by name, so it also holds whatever is stored under that name.
    fetched: bool = False
    # It has no name of its own, and borrows that of its data or its file.
    unnamed: bool = False

    @property
    def in_python(self) -> bool:
        return self.span.file.endswith(".py")


class Request(Struct, frozen=True, eq=False):
    """Something to validate: a stored checkpoint, a stored validation definition, or a suite.

    With none of them, nobody can tell what is validated.
    """

    checkpoint: str | None = None
    definition: str | None = None
    suite: Suite | None = None
    # The data asset's name, and the table behind it where that is known.
    asset: str | None = None
    table: str | None = None


@dataclass
class Store:
    """What can be fetched by name."""

    # Each suite once for every asset that it is known to be used on.
    suites: list[Request] = field(default_factory=list)
    checkpoints: dict[str, list[Request]] = field(default_factory=dict)
    definitions: dict[str, list[Request]] = field(default_factory=dict)
