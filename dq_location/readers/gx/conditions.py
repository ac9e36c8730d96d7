"""A `row_condition` as DuckDB SQL: a pandas query, GX's own `col("a") > 1`, Spark SQL or a 1.x condition."""

import ast
import re
from typing import Any

from dq_location.sql.parse import Untranslatable, translate
from dq_location.sql.text import identifier, literal

MAX_CONDITION_CHARACTERS = 2_000
# In pandas a missing value differs from everything.
_COMPARISONS: dict[type, str] = {
    ast.Eq: "=",
    ast.NotEq: "is distinct from",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_STORED = {
    "==": ast.Eq,
    "!=": ast.NotEq,
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
    "IN": ast.In,
    "NOT_IN": ast.NotIn,
}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_NULL_TESTS = {"notnull": "is not null", "notna": "is not null", "isnull": "is null", "isna": "is null"}
_TOKEN = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|([&|])""")


def condition_sql(condition: Any, parser: Any = None) -> str:
    """Raises `Untranslatable`.

    >>> condition_sql('status == "paid" & amount > 0')
    '("status" = \\'paid\\' and "amount" > 0)'
    """
    if len(str(condition)) > MAX_CONDITION_CHARACTERS:
        raise Untranslatable(f"it is longer than the limit of {MAX_CONDITION_CHARACTERS:,} characters")
    if isinstance(condition, dict):
        return _structured(condition)
    try:
        if parser != "spark":
            return _sql(ast.parse(_TOKEN.sub(_as_python, str(condition).strip()), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        pass
    return translate(str(condition), "spark")


def value_sql(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(value_sql, value)) or 'null'})"
    return (
        str(value).lower()
        if isinstance(value, int | float)
        else literal(None if value is None else str(value))
    )


def _as_python(token: re.Match[str]) -> str:
    return token[1] or (f"col({token[2]!r})" if token[3] is None else " and " if token[3] == "&" else " or ")


def _structured(condition: dict[str, Any]) -> str:
    match condition:
        case {"type": "and" | "or" as joiner, "conditions": [*parts]} if parts:
            return "(" + f" {joiner} ".join(map(condition_sql, parts)) + ")"
        case {"type": "nullity", "column": {"name": str(name)}, "is_null": is_null}:
            return f"{identifier(name.lower())} is {'null' if is_null else 'not null'}"
        case {
            "type": "comparison",
            "column": {"name": str(name)},
            "operator": str(sign),
            "parameter": value,
        } if sign in _STORED and not isinstance(value, dict):
            return _compared(identifier(name.lower()), _STORED[sign], value_sql(value))
        case {"type": "pass_through", "pass_through_filter": str(text)}:
            return condition_sql(text)
    raise Untranslatable("it is of a kind that is not read")


def _compared(left: str, kind: type, right: str) -> str:
    if kind in (ast.In, ast.NotIn):
        return f"{left} in {right}" if kind is ast.In else f"not coalesce({left} in {right}, false)"
    if kind not in _COMPARISONS:
        raise Untranslatable("it makes a comparison that is not read")
    return f"{left} {_COMPARISONS[kind]} {right}"


def _sql(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
            return identifier(name.lower())
        case ast.Constant(value) | ast.Call(ast.Name("date"), [ast.Constant(value)]):
            return value_sql(value)
        case ast.List(values) | ast.Tuple(values):
            return f"({', '.join(map(_sql, values)) or 'null'})"
        case ast.BoolOp(joiner, values):
            return "(" + (" and " if isinstance(joiner, ast.And) else " or ").join(map(_sql, values)) + ")"
        case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
            return f"not coalesce({_sql(operand)}, false)"
        case ast.UnaryOp(ast.USub(), operand):
            return f"(0 - {_sql(operand)})"
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            return f"({_sql(left)} {_ARITHMETIC[type(sign)]} {_sql(right)})"
        case ast.Compare(first, signs, rest):
            sides = list(map(_sql, [first, *rest]))
            parts = [
                _compared(sides[index], type(sign), sides[index + 1]) for index, sign in enumerate(signs)
            ]
            return parts[0] if len(parts) == 1 else f"({' and '.join(parts)})"
        case ast.Call(ast.Attribute(column, method), []) if method.lower() in _NULL_TESTS:
            return f"{_sql(column)} {_NULL_TESTS[method.lower()]}"
        case ast.Call(ast.Attribute(column, "isin"), [values]):
            return f"{_sql(column)} in {_sql(values)}"
    raise Untranslatable(f"`{ast.unparse(node)}` is not read")
