"""Recognises a project's test that only hands its arguments on to a test of an absent package."""

from collections.abc import Mapping
from typing import Any

from dq_location.model.query import GAP
from dq_location.readers.dbt.templates.renderer import Rendered
from dq_location.readers.dbt.templates.scope import Forward
from dq_location.readers.dbt.templates.unknown import without_marks

# Only the absent macro's signature could say where one of these lands when it is passed by position.
_OPTIONS = ("strictly", "row_condition", "group_by")
# What wrappers pass for an option that was not given. "upper" is dbt_expectations' default `transform`.
_DEFAULTS = ("None", "False", "", "upper")


def wrapped_test(rendered: Rendered, declared: Mapping[str, Any]) -> Forward | None:
    """`declared` holds the arguments that the project's macro was given, `model` among them."""
    if len(rendered.forwards) != 1 or rendered.guesses or without_marks(str(rendered.value)).strip() != GAP:
        return None
    (call,) = rendered.forwards
    given, named = _given(declared), _given(call.keywords)
    passed = [*_given(dict(enumerate(call.arguments))).values(), *named.values()]
    unchanged = sorted(passed) == sorted(given.values()) and named.items() <= given.items()
    return call if unchanged and all(key in named for key in given if key in _OPTIONS) else None


def _given(arguments: Mapping[Any, Any]) -> dict[Any, str]:
    return {key: str(value) for key, value in arguments.items() if str(value) not in _DEFAULTS}
