"""Jobs that only show or try something. Beside a production job they say nothing of what runs."""

import re

from dq_location.model.dataset import Framework
from dq_location.model.job import Run, Tool, Trigger
from dq_location.model.repository import Repository
from dq_location.model.values import replace

# "sample" and "experiment" are left out, since they are as often what the data is about.
_DEMO_WORDS = frozenset(
    {"demo", "demos", "example", "examples", "experimental", "playground", "poc", "sandbox", "tutorial"}
)


def without_demos(repository: Repository) -> Repository:
    """Drops the runs of a demo job on each project that a production job handles."""
    if not any(map(_demo_words, repository.runs)):
        return repository
    projects = {run: _projects(run, repository) for run in repository.runs}
    demos = {run for run in repository.runs if _is_demo(run, projects[run])}
    handled = {project for run in projects.keys() - demos if _in_production(run) for project in projects[run]}
    idle = {
        run for run in demos if handled and (projects[run] <= handled or run.invocation.tool is Tool.OPAQUE)
    }
    return replace(repository, runs=tuple(run for run in repository.runs if run not in idle))


def _is_demo(run: Run, projects: set[tuple[Framework, str]]) -> bool:
    """A project that is itself an example is run in earnest by the job beside it."""
    return bool(_demo_words(run).difference(*(_words(folder) for _, folder in projects)))


def _in_production(run: Run) -> bool:
    """After a push, work that cannot be read is as likely to publish or to lint."""
    return (
        Trigger.SCHEDULE in run.job.triggers if run.invocation.tool is Tool.OPAQUE else run.job.in_production
    )


def _projects(run: Run, repository: Repository) -> set[tuple[Framework, str]]:
    tests = filter(None, map(repository.tests.get, run.tests))
    built = filter(None, map(repository.datasets.get, run.builds))
    return {(test.framework, test.project) for test in tests} | {(d.framework, d.project) for d in built}


def _demo_words(run: Run) -> frozenset[str]:
    return _DEMO_WORDS.intersection(_words(f"{run.job.span.file} {run.job.name}"))


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]
