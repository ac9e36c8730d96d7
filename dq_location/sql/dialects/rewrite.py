"""A row of a dialect's table, and the few words in which its rewrite is written."""

from collections.abc import Callable
from typing import Any, TypeGuard

from msgspec import Struct
from sqlglot import exp

# Gives the node's replacement, or None to keep the node, which it may have changed.
Rewrite = Callable[[Any], exp.Expr | None]
# A type of node, or the lower-case name of a function that sqlglot does not know.
Construct = type[exp.Expr] | str
# The source of a row that is common knowledge, and was neither run nor looked up.
UNCHECKED = "unchecked"
# The source of a row that only refuses a construct, by raising `Untranslatable`.
NOT_ESTABLISHED = "not established"


class Untranslatable(Exception):
    """SQL that cannot be parsed, or has no faithful DuckDB form."""


class Row(Struct, frozen=True):
    """One way in which a warehouse differs from what sqlglot would have DuckDB do."""

    meaning: str
    source: str
    constructs: Construct | tuple[Construct, ...]
    rewrite: Rewrite
    # It decides which columns and tables the query reads, so it comes before any analysis of the tree.
    # Other rows wait until SQL is written, which keeps their insides from being analysed or mutated.
    resolves: bool = False


def call(name: str, *arguments: exp.Expr | str | int) -> exp.Anonymous:
    """A DuckDB function or macro, under exactly this name. Text and numbers become literals."""
    nodes = [value if isinstance(value, exp.Expr) else exp.convert(value) for value in arguments]
    return exp.Anonymous(this=name, expressions=nodes)


def cast(node: exp.Expr, to: str) -> exp.Cast:
    return exp.Cast(this=node, to=exp.DataType.build(to, dialect="duckdb"))


def arguments_of(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Anonymous):
        return list(node.expressions)
    values = [node.args.get(name) for name in node.arg_types]
    listed = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in listed if isinstance(item, exp.Expr)]


def becomes(name: str) -> Rewrite:
    """The same arguments, given to another function."""
    return lambda node: call(name, *arguments_of(node))


def not_established(reason: str) -> Rewrite:
    def refuse(node: exp.Expr) -> None:
        raise Untranslatable(reason)

    return refuse


def text_of(node: exp.Expr | None) -> str | None:
    """The value of a string literal."""
    is_text = isinstance(node, exp.RawString) or (isinstance(node, exp.Literal) and node.is_string)
    return node.name if node and is_text else None


def is_call(node: exp.Expr | None, *names: str) -> TypeGuard[exp.Anonymous]:
    return isinstance(node, exp.Anonymous) and node.name.lower() in names
