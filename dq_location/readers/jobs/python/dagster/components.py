"""The dbt commands of `DbtProjectComponent` and of the older `load_assets_from_dbt_*`."""

import re
from collections.abc import Iterator

from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.values import replace
from dq_location.readers.dbt.runs.orchestrated import divided_by
from dq_location.readers.jobs.python.commands import moved, run_tool
from dq_location.readers.jobs.python.dagster.cli import selection_of
from dq_location.readers.jobs.python.dagster.subsets import Subsets
from dq_location.readers.jobs.python.dagster.words import COMPONENT, COMPONENT_FILE, RESOURCE
from dq_location.readers.jobs.python.keywords import as_arguments, unread_arguments
from dq_location.readers.jobs.python.sources import Sources
from dq_location.readers.jobs.python.values import Term, Value, items, text
from dq_location.readers.jobs.scope import ROOT, Scope
from dq_location.readers.tree import Unreadable, folder_of
from dq_location.readers.yaml_nodes import Map, load_all

BUILDS = frozenset({"DbtProjectComponent", "load_assets_from_dbt_project", "load_assets_from_dbt_manifest"})
REMOTE = re.compile(r"dbt_cloud_(assets|run_op|job)|DbtCloud\w*Component|sqlmesh_assets")


def build(component: Term, folder: Value, scope: Scope) -> list[Invocation]:
    verb = ["run"] if component.given("use_build_command") is False else ["build"]
    argv = []
    for word in items(component.given("cli_args", default=verb)):
        argv += [part for pair in word.items() for part in pair] if isinstance(word, dict) else [word]
    argv = [UNKNOWN if "{{" in text(word) else word for word in (*argv, *selection_of(component))]
    scope = moved(scope, folder).unsure_of(unread_arguments(COMPONENT, component))
    return [divided_by(Subsets(), call) for call in run_tool(scope, Tool.DBT, argv, component)]


def components_in(path: str, sources: Sources, scope: Scope) -> Iterator[tuple[Term, list[Invocation]]]:
    """Each component of a YAML file as the call that it stands for, with its commands."""
    try:
        documents = load_all(sources.text(path), path) if "dbt" in sources.text(path).lower() else []
    except Unreadable as error:
        scope.report(error.problem.span, error.problem.message, blocks=True)
        return
    for document in [document for document in documents if isinstance(document, Map)]:
        kind, attributes, span = str(document.get("type")), document.map("attributes"), document.span("type")
        inner = scope.via(span, kind.rpartition(".")[2])
        call = replace(as_arguments(attributes, span), name="DbtProjectComponent")
        if REMOTE.search(kind):
            yield call, [inner.opaque(span, "it starts a dbt Cloud job")]
        elif re.search(r"Dbt\w*Component$", kind) and "project" in attributes:
            project = attributes.map("project")
            written = text(project.get("project_dir") or attributes["project"])
            folder = f"{ROOT}/{folder_of(path)}/{written}"
            if "{{" in written:
                folder = re.sub(r"\{\{.*?\}\}", UNKNOWN, written)
            unread = (*COMPONENT_FILE.unread_keys(document), *RESOURCE.unread_keys(project))
            yield call, build(call, folder, inner.unsure_of(unread))
