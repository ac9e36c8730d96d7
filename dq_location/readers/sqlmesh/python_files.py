"""What `config.py` and Python models declare, read as syntax and spelled as a SQL model would spell it."""

import ast
from collections.abc import Iterator

from dq_location.model.span import Span
from dq_location.readers.python_syntax import parse_python
from dq_location.readers.sqlmesh.definitions import Definition
from dq_location.readers.sqlmesh.syntax import Piece, piece, sql_value
from dq_location.readers.tree import Unreadable
from dq_location.sql.text import literal

# A macro that nothing defines, so whatever holds it has a gap.
_COMPUTED = "@computed_in_python"
_TABLE_LOOKUPS = ("resolve_table", "table")


def python_models(text: str, path: str) -> Iterator[Definition]:
    for function in ast.walk(_module(text, path)):
        if not isinstance(function, ast.FunctionDef):
            continue
        for call in function.decorator_list:
            if isinstance(call, ast.Call) and _called(call) == "model":
                properties = _properties(call, path)
                lookups = [c.args[0] for c in _calls(function, *_TABLE_LOOKUPS) if c.args]
                read = ", ".join(_sql(name) for name in lookups if isinstance(name, ast.Constant))
                properties.setdefault("depends_on", piece(f"({read})", Span(path, call.lineno)))
                comment = ast.get_docstring(function) or ""
                yield Definition(False, Span(path, call.lineno), properties, comment=comment)


def python_config(text: str, path: str) -> tuple[dict[str, Piece], dict[str, str]]:
    """The model defaults and the variables."""
    module = _module(text, path)
    defaults = next((_properties(call, path) for call in _calls(module, "ModelDefaultsConfig")), {})
    variables = {
        _sql(key).lower(): sql_value(value.value)
        for call in _calls(module, "Config")
        for keyword in call.keywords
        if keyword.arg == "variables" and isinstance(keyword.value, ast.Dict)
        for key, value in zip(keyword.value.keys, keyword.value.values, strict=True)
        if key and isinstance(value, ast.Constant)
    }
    return defaults, variables


def _module(text: str, path: str) -> ast.Module:
    try:
        return parse_python(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Unreadable(Span(path, getattr(error, "lineno", None) or 1), "invalid Python") from error


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _calls(node: ast.AST, *names: str) -> list[ast.Call]:
    return [call for call in ast.walk(node) if isinstance(call, ast.Call) and _called(call) in names]


def _properties(call: ast.Call, path: str) -> dict[str, Piece]:
    values = {"name": call.args[0]} if call.args else {}
    values |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    spell = {"audits": _audits, "kind": _kind, "description": _string}
    return {key: piece(spell.get(key, _sql)(node), Span(path, node.lineno)) for key, node in values.items()}


def _string(node: ast.expr) -> str:
    return literal(_sql(node))


def _audits(node: ast.expr) -> str:
    if not isinstance(node, ast.List | ast.Tuple):
        return _COMPUTED
    text, line = "", node.lineno
    for audit in node.elts:
        parts = audit.elts if isinstance(audit, ast.Tuple) else [audit]
        text += "\n" * (audit.lineno - line) + "".join(map(_sql, parts)) + ","
        line = audit.lineno
    return f"({text})"


def _kind(node: ast.expr) -> str:
    entries = _entries(node)
    name = entries.pop("name", node)
    written = name.attr if isinstance(name, ast.Attribute) else _sql(name)
    return f"{written} ({', '.join(f'{key} {_sql(value)}' for key, value in entries.items())})"


def _entries(node: ast.expr) -> dict[str, ast.expr]:
    if isinstance(node, ast.Dict):
        return {_sql(key): value for key, value in zip(node.keys, node.values, strict=True) if key}
    if isinstance(node, ast.Call) and _called(node) == "dict":
        return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    return {}


def _sql(node: ast.expr) -> str:
    """SQLMesh parses a string as SQL."""
    if entries := _entries(node):
        return f"({', '.join(f'{key} := {_sql(value)}' for key, value in entries.items())})"
    match node:
        case ast.Constant(value):
            return str(value)
        case ast.List(members) | ast.Tuple(members) | ast.Set(members):
            return f"({', '.join(map(_sql, members))})"
        case ast.Dict():
            return "()"
        case ast.Call(args=[first, *_]) if _called(node) in ("column", "to_column", "number", "parse_one"):
            return _sql(first)
        case ast.Call(args=[first]) if _called(node) == "string":
            return _string(first)
        case ast.Call(args=[]) if _called(node) in ("true", "false"):
            return _called(node)
        case _:
            return _COMPUTED
