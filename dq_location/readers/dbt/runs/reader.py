"""Turns each dbt command that a job reaches into the runs that it stands for."""

from collections.abc import Iterator, Sequence

from dq_location.model.finding import DefectClass
from dq_location.model.job import Invocation, Job, Run, Tool
from dq_location.model.repository import Problem, Repository
from dq_location.model.values import replace
from dq_location.readers.context import Context
from dq_location.readers.dbt.graph import Graph
from dq_location.readers.dbt.runs.command import Command, Verb, parse_command
from dq_location.readers.dbt.runs.locate import projects_at
from dq_location.readers.dbt.runs.orchestrated import divided
from dq_location.readers.dbt.runs.project import Project
from dq_location.readers.dbt.runs.results import recorded_runs
from dq_location.readers.dbt.runs.spec import Rejected
from dq_location.readers.dbt.runs.tables import Tables
from dq_location.readers.tree import Unreadable


def dbt_runs(context: Context, graphs: Sequence[Graph]) -> Repository:
    projects = {graph.folder: Project(context.tree, graph) for graph in graphs}
    runs: list[Run] = []
    problems: list[Problem] = []
    for job in context.jobs:
        tables = Tables()
        for call, command in _commands(job, graphs):
            candidates = projects_at(graphs, call.directory, command.value("--project-dir"))
            answers = [_answer(projects[graph.folder], job, call, command) for graph in candidates]
            if all(isinstance(answer, Problem) for answer in answers):
                problems += [answer for answer in answers[:1] if isinstance(answer, Problem)]
                reason = "dbt would reject the command"
                runs += [Run(job, call, frozenset(graph.tests), uncertain=reason) for graph in candidates]
                continue
            for graph, answer in zip(candidates, answers, strict=True):
                for run in () if isinstance(answer, Problem) else answer:
                    if len(candidates) > 1:
                        reason = "the files do not say which dbt project it runs in"
                        runs.append(replace(run, uncertain=reason, unmatched={}))
                    else:
                        runs += tables.by_rows_seen(run, command, graph)
    recorded = [
        recorded_runs(context, job, call, list(projects.values()))
        for job, call in context.invocations(Tool.DBT_RESULTS)
    ]
    return Repository(
        runs=(*divided(runs, context.tree, graphs), *(run for part in recorded for run in part.runs)),
        problems=(*dict.fromkeys(problems), *(problem for part in recorded for problem in part.problems)),
    )


def _commands(job: Job, graphs: Sequence[Graph]) -> Iterator[tuple[Invocation, Command]]:
    """`dbt retry` repeats what failed in the command before it; on its own it adds nothing to any run."""
    previous = None
    for call in job.invocations:
        command = _command(call, graphs) if call.tool is Tool.DBT else None
        if command and command.verb is not Verb.RETRY:
            previous = command
        if command and previous:
            yield call, previous


def _command(call: Invocation, graphs: Sequence[Graph]) -> Command | None:
    """`.env` can set a flag as the job's environment can."""
    command = parse_command(call.arguments, call.environment)
    found = projects_at(graphs, call.directory, command.value("--project-dir")) if command else ()
    if len(found) == 1 and found[0].environment:
        return parse_command(call.arguments, {**found[0].environment, **call.environment})
    return command


def _answer(project: Project, job: Job, call: Invocation, command: Command) -> list[Run] | Problem:
    try:
        return project.runs(job, call, command)
    except Rejected as error:
        return Problem(call.span, f"dbt would reject this command: {error}", True, (DefectClass.NEVER_RUNS,))
    except Unreadable as error:
        return replace(error.problem, classes=(DefectClass.NEVER_RUNS,))
