"""Jobs that are known only by the run_results.json or sources.json that they left."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from dq_location.model.finding import DefectClass
from dq_location.model.job import Invocation, Job, Tool
from dq_location.model.policy import ArtifactFolder
from dq_location.model.repository import Problem, Repository
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.context import Context
from dq_location.readers.dbt.artifacts.folders import holds, read_artifact
from dq_location.readers.dbt.artifacts.formats import BadArtifact, Results
from dq_location.readers.dbt.artifacts.ids import id_of, without_hash
from dq_location.readers.dbt.runs.command import Command, Verb
from dq_location.readers.dbt.runs.project import Project
from dq_location.readers.dbt.runs.spec import Rejected
from dq_location.readers.tree import join


def recorded_runs(context: Context, job: Job, call: Invocation, projects: Sequence[Project]) -> Repository:
    (path,) = call.arguments
    try:
        folder = _folder_with(path, context)
        results = read_artifact(folder, path, Results)
        command = _command(results.args)
    except (BadArtifact, Rejected) as error:
        return Repository(problems=(Problem(call.span, f"{path}: {error}", True, (DefectClass.NEVER_RUNS,)),))
    chain = (*call.chain, Location(Span(join(folder.name, path)), "its results"))
    call = replace(call, tool=Tool.DBT, arguments=(command.verb,), chain=chain)
    ids = {id for result in results.results for id in (result.unique_id, without_hash(result.unique_id))}
    runs = tuple(
        project.recorded(job, call, command, nodes)
        for project in projects
        if (nodes := frozenset(node.id for node in project.graph.nodes.values() if id_of(node) in ids))
    )
    if ids and not runs:
        message = "none of these results belongs to a project in this repository"
        return Repository(problems=(Problem(call.span, message, False, (DefectClass.NEVER_RUNS,)),))
    return Repository(runs=runs)


def _folder_with(path: str, context: Context) -> ArtifactFolder:
    """The repository, `target` included, or else a folder of artifacts. Raises `BadArtifact`."""
    root = context.tree.root
    given = [replace(it, within=it.within or it.path) for it in context.policy.artifacts]
    for folder in (ArtifactFolder(".", root, root), *given):
        if holds(folder, path):
            return folder
    raise BadArtifact("no such file in the repository, nor among the artifacts")


def _command(arguments: Mapping[str, Any]) -> Command:
    """sources.json records no arguments."""
    which = arguments.get("which", Verb.FRESHNESS)
    if which not in list(Verb) or which == Verb.ANY:
        raise Rejected(f"these are the results of `dbt {which}`, which builds and tests nothing")
    options = {
        f"--{name.replace('_', '-')}": [value if isinstance(value, str) else json.dumps(value)]
        for name in ("target", "vars", "warn_error", "warn_error_options", "empty")
        if (value := arguments.get(name))
    }
    return Command(Verb.BUILD if which == Verb.RETRY else Verb(which), options)
