"""Replaces the calls that DuckDB cannot run by stand-ins, so that a model can be built but proves nothing."""

import re
from collections.abc import Container
from contextlib import suppress

from sqlglot import exp

from dq_location.sql.dialects import waive
from dq_location.sql.dialects.rewrite import arguments_of, call, cast
from dq_location.sql.families import NUMERIC, TEMPORAL, Family, family_of
from dq_location.sql.parse import Untranslatable, dialect_of, to_duckdb
from dq_location.sql.signatures import COMPARISONS, TAKES

_CALLED = re.compile(r"(\w+)\(")
# They are written like calls, and are part of the grammar.
_SYNTAX = re.compile("array|(try_)?cast|coalesce|cube|extract|grouping|if|ifnull|nullif|rollup|try|unnest")
_STRUCTURAL = (exp.Connector, exp.Case, exp.If, exp.Exists, exp.Unnest, exp.Explode, exp.Columns)
_ROW_SOURCES = (exp.Table, exp.Lateral, exp.TableFromRows)
_MEASURE = re.compile(
    r"^st_(distance|area|length|perimeter|[xy]|[xy]m(in|ax)|numpoints)$|_to_int$|hash|fingerprint"
)
_PREDICATE = re.compile(
    r"^st_(intersects|contains|within|dwithin|covers|coveredby|equals|touches|is\w+)$|^is_"
)
_AGGREGATE = re.compile(r"_agg$|^(init|merge|merge_partial)$")


def approximate(tree: exp.Expr, functions: Container[str]) -> tuple[str, ...]:
    """Rewrites a `portable` tree in place, and gives the names of what it approximated.

    `functions` are the lower-case names that the database has. A stand-in is NULL where its first
    argument is, equal for equal arguments, and of the type that its place calls for. Nothing else about it
    is true, so no verdict and no patch may rest on a query for which any name is given.
    A construct whose meaning is not established is given DuckDB's, and is named too.
    """
    replaced: dict[str, None] = {}
    dialect = dialect_of(tree)
    sound = _sound_calls(tree, dialect, functions)
    for node in reversed(list(tree.dfs())):
        if waive(node, dialect):
            replaced[_name(node)] = None
        if not _is_call(node):
            continue
        whole = _with_qualifiers(node)
        name = _name(node)
        # DuckDB has a few spatial functions, and none of them takes a stand-in.
        foreign = isinstance(whole, exp.Dot | exp.NetFunc) or (replaced and name.startswith("st_"))
        if foreign or not (id(node) in sound or _runs(whole, dialect, functions)):
            whole.replace(_stand_in(node, name, whole))
            replaced[name] = None
    return tuple(sorted(replaced))


def _is_call(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Func) or isinstance(node, _STRUCTURAL):
        return False
    return not isinstance(node.parent, _ROW_SOURCES) and not node.find_ancestor(exp.TableFromRows)


def _sound_calls(tree: exp.Expr, dialect: str, functions: Container[str]) -> dict[int, exp.Expr]:
    """The nodes, by `id`, of each nest of calls that all run. One by one they would take quadratic time."""
    sound: dict[int, exp.Expr] = {}

    def is_sound(node: exp.Expr) -> bool:
        return id(node) in sound

    for node in tree.dfs(prune=is_sound):
        with suppress(Untranslatable):
            if _is_call(node) and all(
                _is_known(name, functions)
                for name in _CALLED.findall(to_duckdb(_with_qualifiers(node), dialect))
            ):
                sound |= {id(it): it for it in node.walk()}
    return sound


def _is_known(name: str, functions: Container[str]) -> bool:
    return name.lower() in functions or bool(_SYNTAX.fullmatch(name.lower()))


def _name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else f"the operator {node.key}"


def _with_qualifiers(node: exp.Expr) -> exp.Expr:
    """The call together with its schema, and with the clauses that belong to it."""
    if isinstance(node.parent, exp.Dot) and node.arg_key == "expression":
        return node.parent
    while node.arg_key == "this" and isinstance(
        node.parent, exp.NetFunc | exp.SafeFunc | exp.IgnoreNulls | exp.WithinGroup | exp.Filter | exp.Window
    ):
        node = node.parent
    return node


def _runs(node: exp.Expr, dialect: str, functions: Container[str]) -> bool:
    try:
        sql = to_duckdb(node, dialect)
    except Untranslatable:
        return False
    called = _CALLED.match(sql)
    return not called or _is_known(called[1], functions)


def _stand_in(node: exp.Expr, name: str, whole: exp.Expr) -> exp.Expr:
    given = [value.expression if isinstance(value, exp.Kwarg) else value for value in arguments_of(node)]
    values = [value.copy() for value in given if not value.find(exp.Lambda, exp.Star) and _is_value(value)]
    number: exp.Expr = call("dq_stand_in", call("hash", name, *values))
    if values:
        number = exp.If(this=exp.Paren(this=values[0].copy()).is_(exp.null()), true=exp.null(), false=number)
    if isinstance(whole, exp.Window):
        number = exp.Window(**{**whole.copy().args, "this": exp.Min(this=number)})
    elif isinstance(node, exp.AggFunc) or _AGGREGATE.search(name):
        number = exp.Min(this=number)
    family = Family.BOOLEAN if _PREDICATE.search(name) else Family.INTEGER if _MEASURE.search(name) else None
    family = family or _expected(whole)
    if family is Family.BOOLEAN:
        return exp.Paren(this=exp.GTE(this=number, expression=exp.convert(0)))
    if family in TEMPORAL:
        return exp.Paren(
            this=exp.Add(this=cast(exp.convert("2020-01-01"), "DATE"), expression=cast(number, "INT"))
        )
    # Digits are also valid JSON, and can be cast to a number further down.
    text = number if family in NUMERIC else cast(number, "TEXT")
    return exp.Array(expressions=[text]) if family is Family.LIST else text


def _is_value(node: exp.Expr) -> bool:
    return not isinstance(node, exp.Var | exp.DataType | exp.Distinct | exp.Order | exp.Limit | exp.JSONPath)


def _expected(node: exp.Expr) -> Family | None:
    user = node.parent
    if isinstance(user, exp.Paren):
        return _expected(user)
    if isinstance(user, exp.Cast):
        return family_of(user.to.sql())
    if isinstance(user, exp.Join) or (isinstance(user, exp.If) and node.arg_key == "this"):
        return Family.BOOLEAN
    if isinstance(user, exp.Add | exp.Sub):
        return Family.DATE if isinstance(user.right, exp.Interval) else Family.INTEGER
    if isinstance(user, exp.Bracket):
        return Family.LIST if user.expressions[0].is_int else None
    if user is not None and isinstance(user, (*COMPARISONS, exp.Between, exp.Coalesce)):
        return Family.INTEGER if any(other.is_number for other in user.iter_expressions()) else None
    arguments, family = TAKES.get(type(user), ((), None)) if user is not None else ((), None)
    return family if node.arg_key in arguments else None
