"""What a model's SQL says about its rows, read from the syntax tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Shape:
    # Output columns in lower case, as far as they are spelled out.
    columns: tuple[str, ...] = ()
    # Output columns that copy a parent's column, as (dataset id, column).
    copies: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # Why the SQL could not be followed; empty when it could.
    unreadable: str = ""
