"""Returns a test's settings to their strict values."""

import re
from collections.abc import Container, Iterator

from dq_location.fixes.dbt.project import Project
from dq_location.fixes.files import Declined, line_numbered
from dq_location.fixes.workbench import Draft, is_yaml
from dq_location.fixes.yaml.document import Change, Form, Place
from dq_location.model.data_test import ANY_FAILURE, ROW_COUNT, DataTest, Kind
from dq_location.model.remedy import Edit
from dq_location.model.span import Span

# Written out, since deleting a line could uncover a lenient value that it overrides.
_STRICT: dict[str, str | bool] = {
    "enabled": True,
    "severity": "error",
    "error_if": ANY_FAILURE,
    "warn_if": ANY_FAILURE,
    "fail_calc": ROW_COUNT,
}
# Each of these only has a say once the one before it lets the test fail.
_GATES = ("enabled", "severity", "error_if")
_ARGUMENT = r"""(?:'[^']*'|"[^"]*"|\((?:[^()]|\([^()]*\))*\)|[^,()'"])+?(?=\s*[,)])"""


def tighten(test: DataTest, setting: str, together: Container[str], project: Project) -> Draft:
    """A line that also governs tests outside `together` is left alone and overridden on the test."""
    behind = _GATES[_GATES.index(setting) + 1 :] if setting in _GATES else ()
    names = [setting, *(name for name in behind if _is_lenient(test, name))]
    return Draft(tuple(_strict(test, name, together, project) for name in names))


def overrides(file: str, project: Project) -> dict[str, str | bool]:
    """The config that a new test in this file needs, to escape what dbt_project.yml hands down."""
    return {
        name: _STRICT[name]
        for name in _GATES
        if any(
            (origin := _origin(test, name)) and origin.file == project.file and _is_lenient(test, name)
            for test in project.inherited(file)
        )
    }


def config_call(settings: dict[str, str | bool]) -> str:
    return f"{{{{ config({', '.join(f'{key}={value!r}' for key, value in settings.items())}) }}}}\n\n"


def _is_lenient(test: DataTest, name: str) -> bool:
    return str(getattr(test.settings, name).value).replace(" ", "") not in (
        str(_STRICT[name]).replace(" ", ""),
        ">0",
    )


def _origin(test: DataTest, name: str) -> Span | None:
    origin: Span | None = getattr(test.settings, name).origin
    return origin


def _strict(test: DataTest, name: str, together: Container[str], project: Project) -> Change | Edit:
    origin = _origin(test, name)
    if origin is None or name == "tolerated_share":
        raise Declined(f"the tolerance of {test.name} is one of its arguments")
    # One declaration that an alias repeats on other models can only change for all of them.
    others = any(it.id not in together and it.span != test.span for it in _governed(origin, name, project))
    place = project.bench.key_at(origin, name) if is_yaml(origin) else None
    if others and (origin.file != test.span.file or (place and place.shared)):
        return _override(test, name, project)
    if place is None:
        return _in_config_call(origin, name, project)
    return place.set(_STRICT[name]) if name in _STRICT else place.remove()


def _governed(origin: Span, name: str, project: Project) -> Iterator[DataTest]:
    return (test for test in project.tests if _origin(test, name) == origin)


def _override(test: DataTest, name: str, project: Project) -> Change | Edit:
    if name not in _STRICT:
        raise Declined(f"other tests share the `{name}` at {_origin(test, name)}")
    if test.kind is Kind.SINGULAR:
        return Edit(test.span.file, 0, 0, config_call({name: _STRICT[name]}))
    body = _body(test, project)
    # dbt refuses a setting that stands both in `config:` and beside it, and older projects write it beside.
    beside = "config" not in body and any(key in body for key in _STRICT)
    holder = body if beside else body["config"]
    if holder.node and holder.shared:
        raise Declined(f"other tests share the config at {test.span} through a YAML anchor")
    return holder[name].set(_STRICT[name])


def _body(test: DataTest, project: Project) -> Place:
    """The mapping that holds a generic test's arguments and config."""
    for item in project.bench.document(test.span.file).on_line(test.span.line):
        if item["test_name"].text == test.name:
            return item
        bare = item.node is not None and item.node.form is Form.SCALAR and item.text == test.name
        if isinstance(item.step, int) and (bare or test.name in item):
            return item[test.name]
    raise Declined(f"the declaration at {test.span} is not in a form that can be edited")


def _in_config_call(origin: Span, name: str, project: Project) -> Edit:
    text = project.bench.files.text(origin.file)
    setting = re.compile(rf"""\b{name}(?:\s*=|['"]\s*:)\s*({_ARGUMENT})""")
    found = setting.search(text, line_numbered(text, origin.line).start)
    if found is None:
        raise Declined(f"{origin} does not set `{name}` in a form that can be edited")
    written = repr(_STRICT.get(name))
    if found[1].startswith('"'):
        written = written.replace("'", '"')
    return Edit(origin.file, *found.span(1), written)
