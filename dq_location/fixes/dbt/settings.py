"""Returns a test's settings to their strict values."""

import re
from collections.abc import Collection

from dq_location.fixes.dbt.project import Project
from dq_location.fixes.files import Declined, line_numbered
from dq_location.fixes.workbench import Draft, is_yaml
from dq_location.fixes.yaml.document import Change, Form, Place
from dq_location.model.data_test import ANY_FAILURE, ROW_COUNT, DataTest, Kind
from dq_location.model.remedy import Edit
from dq_location.model.span import Span

MAX_OVERRIDES = 20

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


def tighten(test: DataTest, setting: str, together: Collection[str], project: Project) -> Draft:
    behind = _GATES[_GATES.index(setting) + 1 :] if setting in _GATES else ()
    names = [setting, *(name for name in behind if _is_lenient(test, name))]
    drafts = [_strict(test, name, together, project) for name in names]
    return Draft(sum((it.changes for it in drafts), ()), sum((it.cautions for it in drafts), ()))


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


def _strict(test: DataTest, name: str, together: Collection[str], project: Project) -> Draft:
    """A line that also governs other tests is overridden on the test, unless that takes too many edits."""
    origin = _origin(test, name)
    if origin is None or name == "tolerated_share":
        raise Declined(f"the tolerance of {test.name} is one of its arguments")
    others = [it for it in project.governed(name, origin) if it.id not in together]
    place = project.bench.key_at(origin, name) if is_yaml(origin) else None
    shared = origin.file != test.span.file or (place is not None and place.shared)
    # One declaration that an alias repeats on other models can only change for all of them.
    if shared and len(together) <= MAX_OVERRIDES and any(it.span != test.span for it in others):
        return Draft((_override(test, name, project),))
    reach = f"{origin} also sets `{name}` for {len(others):,} other tests, which become as strict."
    cautions = (reach,) if shared and others else ()
    if place is None:
        return Draft((_in_config_call(origin, name, project),), cautions)
    return Draft((place.set(_STRICT[name]) if name in _STRICT else place.remove(),), cautions)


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
