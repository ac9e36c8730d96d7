"""Gives a script the command line that its job passes, through `argparse` or `click`."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dq_location.model.job import UNKNOWN
from dq_location.readers.jobs.python.values import Perhaps, Term, Value, known, text

_ACTIONS = frozenset({"store", "store_true", "store_false", "store_const", "append", "extend", "count"})


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise ValueError(message)


def namespace_of(trace: Sequence[Term], argv: Sequence[str]) -> Term:
    """What `parse_args` returns, after the calls that have set the parser up."""
    commands = [text(term.given(at=0)) for term in trace if term.name == "add_parser"]
    declarations = [term for term in trace if term.name == "add_argument"]
    values = parsed(declarations, [word for word in argv if word not in commands])
    for term in trace:
        if term.name == "set_defaults" and term.owner and term.owner.given(at=0) in [None, *argv]:
            values |= term.keywords
    return Term(attributes=values)


def parsed(declarations: Sequence[Term], argv: Sequence[str]) -> dict[str, Value]:
    """The value of each option, as far as it can be told. Each declaration is a call that adds one."""
    parser = _Parser(add_help=False)
    defaults: dict[str, Value] = {}
    for declaration in declarations:
        with suppress(ValueError, TypeError, IndexError, argparse.ArgumentError):
            action = parser.add_argument(*_flags(declaration), **_settings(declaration))
            defaults[action.dest] = declaration.given("default", default=action.default)
            action.default, action.required = argparse.SUPPRESS, False
    try:
        given, unclaimed = parser.parse_known_args(argv)
    except ValueError:
        return {}
    if any(word.startswith(UNKNOWN) for word in unclaimed):
        defaults = {}
    return defaults | {name: _value(value) for name, value in vars(given).items()}


def _flags(declaration: Term) -> list[str]:
    names = [name.partition("/")[0] for name in declaration.arguments or () if isinstance(name, str)]
    return [name for name in names if name.startswith("-")] or names[:1]


def _settings(declaration: Term) -> dict[str, Any]:
    settings = {
        key: value for key, value in declaration.keywords.items() if key in ("nargs", "const", "dest")
    }
    names = [name for name in declaration.arguments or () if isinstance(name, str)]
    if declaration.name == "option" and names and not names[-1].startswith("-"):
        settings["dest"] = names[-1]
    action = declaration.given("action")
    if declaration.given("is_flag") is True or any("/" in name for name in names):
        action = "store_true"
    elif declaration.given("multiple") is True:
        action = "append"
    elif isinstance(action, Term) and action.name == "BooleanOptionalAction":
        return {"action": argparse.BooleanOptionalAction}
    if settings.get("nargs") == -1:
        settings["nargs"] = "*"
    if isinstance(action, str) and action in _ACTIONS:
        settings["action"] = action
    return {key: value for key, value in settings.items() if known(value)}


def _value(value: Value) -> Value:
    if isinstance(value, list):
        return [Perhaps(Term()) if item == UNKNOWN else item for item in value]
    return value
