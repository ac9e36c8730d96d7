"""Recognises a project's test whose whole SQL is a call to a test of an absent package."""

from dq_location.model.query import GAP
from dq_location.model.values import replace
from dq_location.readers.dbt.packages.registry import positions
from dq_location.readers.dbt.templates.renderer import Rendered
from dq_location.readers.dbt.templates.scope import Forward
from dq_location.readers.dbt.templates.unknown import reason_of, without_marks


def wrapped_test(rendered: Rendered, model: object) -> Forward | None:
    """The call, with every argument but `model` under the name by which the package's macro receives it."""
    if len(rendered.forwards) != 1 or rendered.guesses or without_marks(str(rendered.value)).strip() != GAP:
        return None
    (call,) = rendered.forwards
    names = positions(call.package, call.name)
    placed = dict(zip(names, call.arguments, strict=False))
    # Jinja refuses an argument that is given twice, and one that the macro has no place for.
    if not placed.keys().isdisjoint(call.keywords) or 1 < len(names) < len(call.arguments):
        return None
    named = {**placed, **call.keywords}
    if str(named.pop("model", None)) != str(model) or reason_of(named):
        return None
    return replace(call, arguments=(), keywords=named)
