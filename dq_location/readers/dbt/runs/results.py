"""Jobs that are known only by the run_results.json or sources.json that they left."""

import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dq_location.model.finding import DefectClass
from dq_location.model.job import Invocation, Job, Run, Tool, Trigger
from dq_location.model.policy import DeclaredJob
from dq_location.model.repository import Problem, Repository
from dq_location.model.span import Location, Span
from dq_location.readers.dbt.graph import Node, Resource
from dq_location.readers.dbt.runs.command import Command, Verb
from dq_location.readers.dbt.runs.project import Project
from dq_location.readers.dbt.runs.spec import Rejected
from dq_location.readers.tree import Tree, Unreadable, folder_of, join


def recorded_job(tree: Tree, declared: DeclaredJob, projects: Sequence[Project]) -> Repository:
    records, problems = [], []
    for path in declared.results:
        try:
            command, ids = _record(_text(tree, join(".", path)))
        except (Unreadable, Rejected) as error:
            reason = error.problem.message if isinstance(error, Unreadable) else error
            problems.append(Problem(declared.span, f"{path}: {reason}", True, (DefectClass.NEVER_RUNS,)))
            continue
        chain = (Location(declared.span, "declared here"), Location(Span(join(".", path)), "its results"))
        records.append((Invocation(Tool.DBT, (command.verb,), chain, declared.directory), command, ids))
    calls = tuple(call for call, _, _ in records)
    job = Job(declared.name, "dbt results", declared.span, frozenset({Trigger.SCHEDULE}), calls)
    runs: list[Run] = []
    for call, command, ids in records:
        found = [(project, frozenset(_nodes(project, ids))) for project in projects]
        runs += [project.recorded(job, call, command, nodes) for project, nodes in found if nodes]
        if ids and not any(nodes for _, nodes in found):
            message = "none of these results belongs to a project in this repository"
            problems.append(Problem(call.span, message, False, (DefectClass.NEVER_RUNS,)))
    return Repository(jobs=(job,), runs=tuple(runs), problems=tuple(problems))


def _text(tree: Tree, path: str) -> str:
    """dbt writes its results to `target`, which the tree leaves out as build output."""
    folder = (tree.root / folder_of(path)).resolve()
    if path in tree or not folder.is_relative_to(tree.root.resolve()):
        return tree.text(path)
    return Tree(folder).text(posixpath.basename(path))


def _record(text: str) -> tuple[Command, set[str]]:
    try:
        document = json.loads(text)
        ids = {str(result["unique_id"]) for result in document["results"]}
        return _command(document.get("args") or {}), ids
    except json.JSONDecodeError as error:
        raise Rejected(f"invalid JSON on line {error.lineno}: {error.msg}") from error
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise Rejected("this is neither a run_results.json nor a sources.json") from error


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


def _nodes(project: Project, ids: set[str]) -> Iterator[str]:
    # A generic test's id ends with a hash of its arguments.
    known = ids | {id.rpartition(".")[0] for id in ids if id.startswith("test.")}
    return (node.id for node in project.graph.nodes.values() if _dbt_id(node) in known)


def _dbt_id(node: Node) -> str:
    within = node.fqn[-2:-1] if node.resource in (Resource.SOURCE, Resource.UNIT_TEST) else ()
    version = (f"v{node.version}",) if node.resource is Resource.MODEL and node.version else ()
    return ".".join((node.resource, node.package, *within, node.name, *version))
