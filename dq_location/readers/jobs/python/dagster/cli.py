"""`DbtCliResource.cli` and what becomes of the invocation that it returns."""

from dq_location.model.job import Invocation, Tool
from dq_location.model.values import replace
from dq_location.readers.dbt.runs.orchestrated import divided_by
from dq_location.readers.jobs.python.commands import Command, moved, run_tool
from dq_location.readers.jobs.python.dagster.subsets import Subsets
from dq_location.readers.jobs.python.dagster.words import CLI, RESOURCE
from dq_location.readers.jobs.python.flow import Jump
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import unread_arguments
from dq_location.readers.jobs.python.operators import join_path
from dq_location.readers.jobs.python.results import reading
from dq_location.readers.jobs.python.values import (
    Level,
    Result,
    Term,
    Value,
    either,
    items,
    leaves,
    options,
    text,
    texts,
    truth,
)
from dq_location.readers.jobs.scope import Scope

_DBT_VERBS = frozenset(
    (
        "build",
        "test",
        "run",
        "seed",
        "snapshot",
        "source",
        "retry",
        "compile",
        "parse",
        "docs",
        "run-operation",
        "ls",
    )
)
_EVENT = "AssetCheckResult"
_MADE = ("DbtCliResource", "DbtProject")
_RESULT = "dbt result"


def dbt_command(reader: Interpreter, call: Term) -> Command | None:
    if call.name != "cli":
        return None
    arguments = call.given("args", at=0)
    verbs = {text(word) for option in options(arguments) for word in items(option)}
    if not verbs & _DBT_VERBS and "dbt" not in call.dotted.lower():
        return None
    assets = next((term for term in reversed(call.within) if term.name == "dbt_assets"), Term())

    def reach(scope: Scope) -> list[Invocation]:
        declared = [term for term in reader.trace if term.name == "DbtCliResource"]
        resources = [call.owner] if call.owner and call.owner.keywords else declared
        project = declared_project(assets) or _shared_project(resources) or _beside_manifest(assets)
        flags = [*(selection_of(assets) if call.given("context") else []), *_flags(project, resources)]
        # Given the context, dagster-dbt adds what the run has selected, and dbt unites the two selections.
        narrowed = bool(assets.name and call.given("context")) and "source" not in verbs
        widened = any(word.partition("=")[0] in ("--select", "-s") for word in verbs)
        if narrowed and widened and "--select" not in flags:
            flags += ["--select", "fqn:*"]
        argv = [[*items(option), *flags] for option in options(arguments)]
        made = [one for one in (*options(project), *resources) if isinstance(one, Term) and one.name in _MADE]
        unread = unread_arguments(CLI, call) + unread_arguments(RESOURCE, *made)
        scope = moved(scope, project_folder(project)).unsure_of(unread)
        found = [found for one in argv for found in run_tool(scope, Tool.DBT, one, call)]
        return [divided_by(Subsets(widened=widened), one) for one in found] if narrowed else found

    def answer(result: Result) -> Value:
        call.attributes[_RESULT] = result
        return call

    return Command(reach, answer)


def selection_of(assets: Term) -> list[Value]:
    """The flags that dagster-dbt adds for `@dbt_assets(select=..., exclude=...)`."""
    flags: list[Value] = []
    for name in ("select", "exclude", "selector"):
        value = assets.given(name)
        if truth(value) is not False and not (isinstance(value, str) and value == "fqn:*"):
            flags += [f"--{name}", value]
    return flags


def project_folder(project: Value) -> Value:
    projects = [
        option for option in options(project) if isinstance(option, Term) and option.name == "DbtProject"
    ]
    return projects[0].given("project_dir", at=0) if projects else Term() if project is None else project


def declared_project(assets: Term) -> Value:
    """The project that the assets name, or the `DbtProject` from which their manifest was read."""
    origins = [leaf for leaf in leaves(assets.given("manifest")) if isinstance(leaf, Term)]
    # As in `json.loads(project.manifest_path.read_text())`.
    given = leaves([[term.arguments, term.keywords] for term in origins])
    origins += [leaf for leaf in given if isinstance(leaf, Term)]
    projects = (term for origin in origins for term in origin.lineage() if term.name == "DbtProject")
    return assets.given("project") or next(projects, None)


def _shared_project(resources: list[Term]) -> Value:
    """Which resource a step is given is not followed, so they must all agree."""
    projects = {_folder(_project_of(resource)): _project_of(resource) for resource in resources}
    return next(iter(projects.values())) if len(projects) == 1 else None


def _beside_manifest(assets: Term) -> Value:
    manifest = assets.given("manifest")
    return join_path([manifest, "../.."]) if manifest else None


def _project_of(resource: Term) -> Value:
    return resource.given("project_dir", at=0)


def _folder(project: Value) -> tuple[str, ...]:
    return tuple(texts(project_folder(project)))


def _flags(project: Value, resources: list[Term]) -> list[Value]:
    """The flags that the project's resources add. Several may stand for as many deployments."""
    own = [one for one in resources if _folder(_project_of(one)) == _folder(project)] or resources or [Term()]
    fallback = project.given("target") if isinstance(project, Term) else None
    target = either(resource.given("target") or fallback for resource in own)
    return [
        *(["--target", target] if target else []),
        *items(own[0].given("global_config_flags", default=[])),
    ]


def dbt_reply(reader: Interpreter, call: Term) -> Value:
    """The answer of a method of the resource or the invocation; `NotImplemented` for any other call."""
    if call.name == "get_defer_args":
        # `--defer --state PATH` or nothing, and neither changes what is selected.
        return []
    if (answer := _event_reply(call)) is not NotImplemented:
        return answer
    invocation = call.owner
    if not invocation or _RESULT not in invocation.attributes:
        return NotImplemented
    result = invocation.attributes[_RESULT]
    if call.name in ("is_successful", "get_error", "get_artifact"):
        error = Term("DagsterDbtCliRuntimeError") if result.level is Level.FAIL else None
        return error if call.name == "get_error" else reading(result, call.name)
    if call.name in ("wait", "stream", "stream_raw_events"):
        raising = truth(invocation.given("raise_on_error", default=True))
        error = Term("DagsterDbtCliRuntimeError") if result.level is Level.FAIL and raising else None
        if error and call.name == "wait":
            reader.leave(Jump.RAISE, error)
        if result.level is Level.FAIL and raising is None:
            reader.escapes.append(invocation.line_of("raise_on_error"))
        if call.name == "wait":
            return invocation
        # Each test becomes a check result, and one of severity error blocks.
        checked = call.name == "stream" and bool(invocation.given("context"))
        passed = result.level is not Level.FAIL or not checked
        return Term(_EVENT, keywords={"passed": passed, _RESULT: result}, deferred=error)
    return NotImplemented


def _event_reply(call: Term) -> Value:
    converts = call.name == "to_default_asset_events" and call.given("context")
    subject = call.owner if converts else call.given(at=0) if call.dotted == "builtins.isinstance" else None
    events = subject.lineage() if isinstance(subject, Term) else ()
    event = next((term for term in events if _RESULT in term.keywords), None)
    if event and converts:
        return Term(_EVENT, keywords={"passed": event.keywords[_RESULT].level is not Level.FAIL})
    if event and event.given("passed") is False:
        # A program that sorts the events by their type may not yield the failed check.
        event.keywords["passed"] = replace(event.keywords[_RESULT], whole=False)
    return NotImplemented
