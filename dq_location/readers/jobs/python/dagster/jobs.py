"""Dagster assets, checks, ops and dbt components as jobs."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from dq_location.model.job import Invocation, Job, Trigger
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.dbt.runs.orchestrated import Orchestrated
from dq_location.readers.jobs.clues import Clues
from dq_location.readers.jobs.python.dagster.cli import declared_project, project_folder
from dq_location.readers.jobs.python.dagster.components import BUILDS, components_in
from dq_location.readers.jobs.python.dagster.launchers import LAUNCHES, Step, dbt_selection, launchers_of
from dq_location.readers.jobs.python.dagster.selection import (
    EVERYTHING,
    SOME,
    Selected,
    of_one_step,
    perhaps,
    surely,
)
from dq_location.readers.jobs.python.dagster.steps import STEPS, invocations_of_step
from dq_location.readers.jobs.python.dagster.subsets import Launcher, Subsets
from dq_location.readers.jobs.python.dagster.translators import Translator
from dq_location.readers.jobs.python.dagster.words import DEFINITIONS, VERSIONS
from dq_location.readers.jobs.python.decorators import call_wrapped, function_of
from dq_location.readers.jobs.python.definitions import explore, explore_file, unread_functions
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import behind, unread_arguments
from dq_location.readers.jobs.python.library import Libraries
from dq_location.readers.jobs.python.sources import TOOLS, Sources
from dq_location.readers.jobs.python.values import Function, Term, known, leaves
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.tree import folder_of

_PACKAGE = re.compile(r"(^|/)(pyproject\.toml|setup\.py)$")
_LAZY = ("definitions", "repository")
# What makes a step worth reading, as opposed to a file that merely talks about dbt.
_RUNS_TESTS = Clues(
    *TOOLS.patterns, "DbtProjectComponent", "load_assets_from_dbt", "dbt_cloud", "DbtCloud", "sqlmesh_assets"
)
_DEFINES = Clues(rf"@(\w+\.)?({'|'.join(sorted(STEPS))}|definitions)\b", r"Definitions\(", "dagster_dbt")
_LAUNCHES = Clues(
    *(
        r"ScheduleDefinition\(",
        r"SensorDefinition\(",
        "build_schedule_from",
        r"@(\w+\.)?(schedule|\w*sensor)\b",
    )
)
# These set conditions or schedules from outside an asset's own definition.
_AUTOMATES_IN_YAML = Clues("automation_condition", "cron_schedule")
_AUTOMATES_LATER = Clues(
    r"(?s)(map_\w*asset_specs|with_attributes|load_assets_from_).*auto(mation|_materialize)_"
)
_ALERTS = Clues(
    "run_failure_sensor", "failure_hook", "_on_failure", r"DagsterRunStatus\.FAILURE", "alert_policies"
)


def dagster_jobs(files: list[str], components: list[str], sources: Sources, scope: Scope) -> list[Job]:
    scope, reader = replace(scope, directory=None), Interpreter(sources, Libraries({}))
    defining = [
        file for file in files if sources.mentions(file, _DEFINES) and sources.reaches(file, _RUNS_TESTS)
    ]
    steps = list(_python_steps(defining, reader, scope))
    steps += [
        (folder_of(path), *component)
        for path in components
        for component in components_in(path, sources, scope)
    ]
    if not steps:
        return []
    notifies = any(sources.mentions(file, _ALERTS) for file in (*files, *components))
    nearby = _beside({term.span.file for _, term, _ in steps}, files, sources)
    files = list(filter(nearby, files))
    launching, unseen = _launching(
        [file for file in files if sources.mentions(file, _LAUNCHES)], reader, scope
    )
    unseen += [path for path in filter(nearby, components) if sources.mentions(path, _AUTOMATES_IN_YAML)]
    unseen += [file for file in files if sources.mentions(file, _AUTOMATES_LATER)]
    vague = [Launcher(SOME, Location(Span(file), "the automation")) for file in unseen[:1]]
    listed = unread_arguments(DEFINITIONS, *(term for term in reader.trace if term.name == "Definitions"))
    asset_jobs = [term for term in reader.trace if term.name == "define_asset_job"]
    jobs = []
    for name, term, found in steps:
        translator = Translator(term, reader, scope) if term.name in ("dbt_assets", *BUILDS) else None
        step = Step(term, translator, _identity)
        launchers = (*launchers_of(step, launching, asset_jobs), *_automation(step), *vague)
        trigger, doubt = _trigger(term, launchers)
        if trigger is None:
            continue
        pinned = [place for versions in VERSIONS for place in versions.unread(scope.tree, term.span.file)]
        unread = [*pinned, *listed, *(translator.unread() if translator else ())]
        calls = behind(unread, (_launched(call, step, launchers, doubt) for call in found))
        jobs.append(Job(name, "Dagster", term.span, frozenset({trigger}), tuple(calls), notifies))
    return jobs


def _beside(steps: set[str], files: list[str], sources: Sources) -> Callable[[str], bool]:
    """A package with definitions of its own is another code location, and starts none of these steps."""
    packages = [folder_of(path) for path in sources.tree.matching(_PACKAGE)]

    def package_of(file: str) -> str:
        return max((folder for folder in packages if file.startswith(f"{folder}/")), key=len, default=".")

    located = {package_of(file) for file in files if "Definitions(" in sources.text(file)}
    own = set(map(package_of, steps))
    return lambda file: not own <= located or package_of(file) not in located - own


def _python_steps(
    files: list[str], reader: Interpreter, scope: Scope
) -> Iterator[tuple[str, Term, list[Invocation]]]:
    for file in files:
        if not explore_file(reader, file, scope):
            yield (
                file,
                Term(span=Span(file)),
                [scope.opaque(Span(file), "these definitions could not be read")],
            )
    for lazy in [term for term in reader.trace if term.wrapped and term.name in _LAZY]:
        explore(reader, partial(call_wrapped, reader, lazy, [], {}), lazy.span, scope)
    _read_factories(files, re.compile("|".join(STEPS)), reader, scope)
    for step in _distinct(reader.trace):
        function = function_of(step)
        name = function.name if isinstance(function, Function) else step.name
        if found := invocations_of_step(step, reader, scope.via(step.span, f"{step.name} {name}")):
            yield name, step, found


def _launching(files: list[str], reader: Interpreter, scope: Scope) -> tuple[list[Term], list[str]]:
    """The schedules and sensors, and the files with some that could not be read."""
    reader.library = Libraries({})
    unread = [file for file in files if not explore_file(reader, file, scope)]
    _read_factories(files, LAUNCHES, reader, scope)
    terms = [
        term for term in reader.trace if term.package.startswith("dagster") and LAUNCHES.fullmatch(term.name)
    ]
    # A decorator is traced twice, and only the second time with its function.
    return [term for term in terms if term.wrapped or not term.name.endswith(("schedule", "sensor"))], unread


def _read_factories(files: list[str], made: re.Pattern[str], reader: Interpreter, scope: Scope) -> None:
    """Calls the functions that nothing was seen to call, and that make such a definition."""
    for file in [file for file in files if reader.sources.syntax(file)]:
        for factory in unread_functions(reader, file):
            if any(map(made.fullmatch, _made_by(factory))):
                explore(reader, partial(reader.call, factory, [], {}, {}), factory.span, scope)


def _automation(step: Step) -> Iterator[Launcher]:
    term = step.term
    specs = [leaf for leaf in leaves(term.given("specs", "outs")) if isinstance(leaf, Term)]
    if any(one.given("automation_condition", "auto_materialize_policy") for one in (term, *specs)):
        yield Launcher(EVERYTHING, Location(term.span, "the automation condition"))
    if step.translator and (conditions := step.translator.automation()):
        yield Launcher(
            conditions, Location(term.line_of("dagster_dbt_translator"), "the automation condition")
        )


def _trigger(step: Term, launchers: Sequence[Launcher]) -> tuple[Trigger | None, Location | None]:
    """How a step starts, and what leaves this in doubt. None for a check that its asset's jobs leave out."""
    check = step.name in ("asset_check", "multi_asset_check")
    states = [of_one_step(launcher.selection) for launcher in launchers]
    if any(surely(one, Selected.CHECK if check else Selected.ASSET) for one in states):
        return Trigger.SCHEDULE, None
    doubts = [launcher.unread for launcher in launchers]
    dropping = [
        launcher for launcher, one in zip(launchers, states, strict=True) if check and one[Selected.ASSET]
    ]
    doubts += [launcher.doubt for launcher in dropping]
    parts = [Selected.CHECK] if check else [Selected.ASSET, *[Selected.CHECK] * (step.name == "dbt_assets")]
    if any(perhaps(one, part) for one in states for part in parts):
        return Trigger.SCHEDULE, next(filter(None, doubts), None)
    return None if dropping else Trigger.MANUAL, None


def _launched(
    call: Invocation, step: Step, launchers: tuple[Launcher, ...], doubt: Location | None
) -> Invocation:
    if not (isinstance(call, Orchestrated) and isinstance(call.division, Subsets) and step.translator):
        return replace(call, unread=(*call.unread, doubt)) if doubt else call
    subsets = replace(
        call.division,
        assets=dbt_selection(*map(step.term.given, ("select", "exclude", "selector"))),
        launchers=launchers,
        checks=step.translator.enables("enable_asset_checks", default=True),
        source_checks=step.translator.enables("enable_source_tests_as_checks", default=False),
    )
    return replace(call, division=subsets)


def _distinct(trace: list[Term]) -> list[Term]:
    """The calls into Dagster. A factory that is called twice in the same way makes one step."""
    steps: dict[object, Term] = {}
    for term in trace:
        if term.package.startswith("dagster") and (term.wrapped or term.arguments is not None):
            steps.setdefault(_identity(term), term)
    return list(steps.values())


def _identity(step: Term) -> object:
    given = leaves([step.keywords, project_folder(declared_project(step))])
    return step.span, step.name, bool(step.wrapped), repr(list(filter(known, given))), _captured(step)


def _captured(step: Term) -> str:
    """The arguments of the factory that made the step."""
    function = function_of(step)
    inner = isinstance(function, Function) and function.closure.parent
    return repr([value for value in function.closure.variables.values() if known(value)]) if inner else ""


def _made_by(function: Function) -> Iterator[str]:
    """The last name of each decorator inside the function, and of each class or builder that it calls."""
    for node in (node for statement in ast.iter_child_nodes(function.node) for node in ast.walk(statement)):
        if isinstance(node, ast.FunctionDef):
            yield from (
                ast.unparse(getattr(one, "func", one)).rpartition(".")[2] for one in node.decorator_list
            )
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            yield from [name] * name.startswith(("Schedule", "Sensor", "build_schedule"))
