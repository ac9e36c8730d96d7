"""Reads the jobs, then each framework, into one `Repository`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from typing import Any

from dq_location.model.dataset import Column, Consumer, ConsumerKind, Dataset, Framework
from dq_location.model.job import Invocation, Job, Run, Tool
from dq_location.model.policy import DatasetFacts, Policy
from dq_location.model.repository import Problem, Repository
from dq_location.model.span import Location, Setting, Span
from dq_location.model.values import replace
from dq_location.model.wording import internal_error
from dq_location.readers.comments import with_comments
from dq_location.readers.context import Context
from dq_location.readers.cycles import cycle_problems
from dq_location.readers.dbt.reader import read_dbt
from dq_location.readers.expectations.reader import read_expectations
from dq_location.readers.gaps import Gap
from dq_location.readers.gx.reader import read_gx
from dq_location.readers.intents import with_intents
from dq_location.readers.jobs.demos import without_demos
from dq_location.readers.jobs.reader import read_jobs
from dq_location.readers.soda.reader import read_soda
from dq_location.readers.sqlmesh.reader import read_sqlmesh
from dq_location.readers.tree import Tree
from dq_location.readers.vocabulary import with_unread
from dq_location.workers import meanwhile

# Frameworks that define datasets come before those that only name them.
READERS = (read_dbt, read_sqlmesh, read_soda, read_gx, read_expectations)
# With fewer files, the jobs are read sooner than another process could hand them over.
_FILES_WORTH_A_FORK = 500
_TEST_FOLDERS = {
    Framework.GX: ("expectations", "checkpoints"),
    Framework.SODA: ("soda", "checks", "contracts"),
}


class _AwaitedJobs(Sequence[Job]):
    """The dbt reader needs the jobs last of all, so another core reads them while it reads the rest."""

    def __init__(self, awaited: Callable[[], Repository]) -> None:
        self._awaited = awaited

    def __getitem__(self, index: Any) -> Any:
        return self._awaited().jobs[index]

    def __len__(self) -> int:
        return len(self._awaited().jobs)


def read_repository(tree: Tree, policy: Policy, *, static: bool = False) -> Repository:
    context, parts = Context(tree, policy, static=static), []
    large = len(tree.files) >= _FILES_WORTH_A_FORK
    with meanwhile(partial(_contained, read_jobs, context), worth_a_fork=large) as jobs:
        context = replace(context, jobs=_AwaitedJobs(jobs))
        for reader in READERS:
            parts.append(_contained(reader, context))
            for dataset in parts[-1].datasets.values():
                context.catalog.add(dataset)
        parts.insert(0, jobs())
    parts.append(Repository(problems=tuple(cycle_problems(context.catalog.datasets))))
    parts.append(Repository(problems=tuple(_other_gaps(tree, parts))))
    repository = Repository(
        lanes=tuple(chain.from_iterable(part.lanes for part in parts)),
        datasets=context.catalog.datasets,
        tests={test.id: test for part in parts for test in part.tests.values()},
        consumers=tuple(chain.from_iterable(part.consumers for part in parts)),
        jobs=tuple(chain.from_iterable(part.jobs for part in parts)),
        runs=tuple(with_unread(run) for part in parts for run in part.runs),
        waivers=tuple(chain.from_iterable(part.waivers for part in parts)),
        imports=tuple(chain.from_iterable(part.imports for part in parts)),
        artifacts=tuple(chain.from_iterable(part.artifacts for part in parts)),
        outdated=frozenset().union(*(part.outdated for part in parts)),
        templates={name: it for part in parts for name, it in part.templates.items()},
        problems=tuple(dict.fromkeys(chain.from_iterable(part.problems for part in parts))),
    )
    repository = with_intents(repository)
    unread = (*_opaque_runs(context, repository), *_unplaced_runs(repository, policy))
    repository = replace(repository, runs=repository.runs + unread)
    return _with_facts(with_comments(without_demos(repository), tree), policy)


def _contained(reader: Callable[[Context], Repository], context: Context) -> Repository:
    """A fault in one reader blocks the audit, and the other frameworks are still read."""
    try:
        return reader(context)
    except Exception as error:
        message = internal_error(error, reader.__name__)
        return Repository(problems=(Problem(Span("."), message, blocks=True),))


def _other_gaps(tree: Tree, parts: Sequence[Repository]) -> Iterator[Problem]:
    """GX and Soda have no setting that says where their tests are, and any submodule may hold a project."""
    named = {problem.span.file for part in parts for problem in part.problems}
    used = {lane.framework for part in parts for lane in part.lanes}
    usual = {name for framework in used for name in _TEST_FOLDERS.get(framework, ())}
    for path, gap in tree.gaps.items():
        blocks = not usual.isdisjoint(path.split("/"))
        if path not in named and (blocks or gap is Gap.SUBMODULE):
            yield Problem(Span(path), gap.value, blocks)


def _opaque_runs(context: Context, repository: Repository) -> tuple[Run, ...]:
    everything = frozenset(repository.tests)
    return tuple(
        Run(job, call, everything, uncertain=call.chain[-1].note or "it cannot be read from the files")
        for job, call in context.invocations(Tool.OPAQUE)
    )


def _unplaced_runs(repository: Repository, policy: Policy) -> Iterator[Run]:
    """Results from the production target show that something runs a test, though no job here selects it."""
    selected = {test for run in repository.runs for test in run.tests}
    by_file = defaultdict(set)
    for test in repository.tests.values():
        if test.last_run and test.last_run.target == policy.target and test.id not in selected:
            by_file[test.last_run.file].add(test.id)
    for file, tests in by_file.items():
        why = f"{file} shows a run on the target {policy.target}, and not which job made it"
        call = Invocation(Tool.OPAQUE, (), (Location(Span(file), why),))
        job = Job(file, "dbt results", Span(file), frozenset(), (call,))
        yield Run(job, call, frozenset(tests), uncertain=why)


def _with_facts(repository: Repository, policy: Policy) -> Repository:
    datasets, consumers, problems = dict(repository.datasets), [], []
    for facts in policy.datasets:
        named = [d for d in datasets.values() if fnmatchcase(d.name.lower(), facts.name.lower())]
        datasets |= {dataset.id: _declared(dataset, facts) for dataset in named}
        if not named:
            problems.append(
                Problem(facts.span, f"no dataset is named {facts.name}", blocks=False, classes=())
            )
        elif facts.consumed_by:
            read = tuple(dataset.id for dataset in named)
            consumers.append(Consumer(ConsumerKind.ELSEWHERE, facts.consumed_by, read, facts.span))
    return replace(
        repository,
        datasets=datasets,
        consumers=(*repository.consumers, *consumers),
        problems=(*repository.problems, *problems),
    )


def _declared(dataset: Dataset, facts: DatasetFacts) -> Dataset:
    columns = {column.name: column for column in dataset.columns}
    for name in map(str.lower, facts.optional_columns):
        columns[name] = replace(columns.get(name, Column(name, facts.span)), optional=True)
    load_column = facts.load_column and facts.load_column.lower()
    return replace(
        dataset,
        columns=tuple(columns.values()),
        grain=Setting(tuple(map(str.lower, facts.grain)), facts.span) if facts.grain else dataset.grain,
        load_column=Setting(load_column, facts.span) if load_column else dataset.load_column,
        static=Setting(True, facts.span) if facts.static else dataset.static,
        optional=dataset.optional or facts.optional,
        max_age_hours=facts.max_age_hours or dataset.max_age_hours,
    )
