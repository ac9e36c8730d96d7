"""JSON text, for every format that is or carries JSON."""

import json

import msgspec


def json_text(value: object, *, indent: int = 1) -> str:
    """A negative `indent` gives one line. A file name that is not UTF-8 gets "?" for its stray bytes."""
    try:
        compact = msgspec.json.encode(value)
    except UnicodeEncodeError:
        compact = json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")
    return (msgspec.json.format(compact, indent=indent) + b"\n").decode()
