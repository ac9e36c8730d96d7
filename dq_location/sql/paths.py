"""Names for the parts of a nested value: `order.items.[].:sku` is a JSON key in each element of a list."""

import re
from collections.abc import Iterable
from itertools import groupby

from sqlglot import exp

from dq_location.sql.text import identifier, literal

ELEMENT = "[]"
JSON_KEY = ":"
JSON_ELEMENT = JSON_KEY + ELEMENT

_PATH_MODE = re.compile(r"^(?:(?:lax|strict)\s+)?\$")
_STEP = re.compile(r'\[(?:\d+|\*)\]|\.?"([^".]+)"|\.?([^.\["\]]+)')


def steps(column: str) -> list[str]:
    """A seed's header may be blank, or end in a dot, and is then no path."""
    return parts if "." in column and all(parts := column.split(".")) else [column]


def json_steps(path: exp.Expr) -> list[str]:
    """
    >>> json_steps(exp.Literal.string('lax $.items[0]."unit price"'))
    [':items', ':[]', ':unit price']
    """
    if isinstance(path, exp.JSONPath):
        parts = [part for part in path.expressions if not isinstance(part, exp.JSONPathRoot)]
        return [JSON_KEY + it.name if isinstance(it, exp.JSONPathKey) else JSON_ELEMENT for it in parts]
    found = _STEP.findall(_PATH_MODE.sub("", path.name)) if path.is_string else []
    return [JSON_KEY + (quoted or plain) if quoted or plain else JSON_ELEMENT for quoted, plain in found]


def assembled(parts: Iterable[tuple[list[str], str]]) -> list[tuple[str, str]]:
    """From (path, SQL) for each part, (name, SQL) for each whole value, in the order of their first parts."""
    listed = list(parts)
    if all(len(path) == 1 for path, _ in listed) and len({path[0] for path, _ in listed}) == len(listed):
        return [(path[0], sql) for path, sql in listed]
    order = {path[0]: index for index, (path, _) in reversed(list(enumerate(listed)))}
    grouped = groupby(sorted(listed, key=lambda part: order[part[0][0]]), key=lambda part: part[0][0])
    return [(name, _whole([(path[1:], sql) for path, sql in own])) for name, own in grouped]


def _whole(parts: list[tuple[list[str], str]]) -> str:
    inner = assembled(part for part in parts if part[0])
    if not inner:
        return parts[0][1]
    members = dict(inner)
    if JSON_ELEMENT in members or (ELEMENT in members and len(members) == 1):
        return f"json_array({members[JSON_ELEMENT]})" if JSON_ELEMENT in members else f"[{members[ELEMENT]}]"
    members.pop(ELEMENT, None)
    if any(name.startswith(JSON_KEY) for name in members):
        pairs = {name.removeprefix(JSON_KEY): sql for name, sql in members.items()}
        return f"json_object({', '.join(f'{literal(name)}, {sql}' for name, sql in pairs.items())})"
    return f"struct_pack({', '.join(f'{identifier(name)} := {sql}' for name, sql in members.items())})"
