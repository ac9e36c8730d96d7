"""Expectations as tests of the neutral model, and the commands that run them."""

import re
from collections.abc import Iterator, Mapping, Sequence

from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import DatasetKind, Framework
from dq_location.model.job import Invocation, Job, Run
from dq_location.model.repository import Lane, Repository
from dq_location.model.rule import Recency, Reference
from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.readers.command_line import is_vague, named_by
from dq_location.readers.context import Context
from dq_location.readers.expectations.document import Entry, entries_of
from dq_location.readers.expectations.expectation import Tier, expectations_of
from dq_location.readers.identities import unused_id
from dq_location.readers.tree import MAX_FILE_BYTES, Unreadable, folder_of
from dq_location.sql.rules import failing_rows

_TABLES = re.compile(rb"(?:^|\r)(?:\xef\xbb\xbf)?tables:", re.MULTILINE)
_NOT_LOCKED = "its count is not locked yet; run `dq-scan expect --lock`"

# With the file that it names.
Command = tuple[Job, Invocation, str]


def read_files(context: Context, paths: Sequence[str], commands: Sequence[Command]) -> Repository:
    tree, lanes, problems = context.tree, {}, []
    tests: dict[str, DataTest] = {}
    snapshot = set()
    for path in paths:
        try:
            # Other tools use the name too. An empty file is nobody's, and `dq-scan expect` rejects it.
            content = tree.head(path, MAX_FILE_BYTES)
            if content.strip() and not _TABLES.search(content):
                continue
            lanes[folder_of(path)] = Lane(Framework.EXPECTATIONS, folder_of(path), version="1")
            for entry in entries_of(tree, path):
                for tier, test in _tests(context, entry):
                    test_id = unused_id(test.id, tests)
                    tests[test_id] = replace(test, id=test_id)
                    if tier is Tier.SNAPSHOT:
                        snapshot.add(test_id)
        except Unreadable as error:
            problems.append(error.problem)
    runs = tuple(_run(context, command, tests, snapshot) for command in commands) if tests else ()
    return Repository(lanes=tuple(lanes.values()), tests=tests, runs=runs, problems=tuple(problems))


def _tests(context: Context, entry: Entry) -> Iterator[tuple[Tier, DataTest]]:
    project, catalog = folder_of(entry.span.file), context.catalog
    dataset = catalog.resolve(entry.name, Framework.EXPECTATIONS, entry.span, project)
    if entry.table.allow_empty:
        catalog.add(replace(catalog.datasets[dataset], optional=True))
    for each in expectations_of(entry):
        rules = tuple(
            replace(rule, parent=catalog.resolve(rule.parent, Framework.EXPECTATIONS, each.span, project))
            if isinstance(rule, Reference)
            else rule
            for rule in each.rules
        )
        if each.name == "primary_key" and not catalog.datasets[dataset].grain.value:
            catalog.add(replace(catalog.datasets[dataset], grain=Setting(each.columns, each.span)))
        test = DataTest(
            id=".".join(["expectations", dataset, each.name, *each.columns]),
            name=each.name,
            framework=Framework.EXPECTATIONS,
            kind=Kind.FRESHNESS if rules and isinstance(rules[0], Recency) else Kind.CHECK,
            span=each.span,
            dataset=dataset,
            columns=each.columns,
            project=project,
            rules=rules,
            query=failing_rows(rules, dataset) if rules else None,
            unreadable="" if rules else _NOT_LOCKED,
        )
        yield each.tier, test


def _run(context: Context, command: Command, tests: Mapping[str, DataTest], snapshot: set[str]) -> Run:
    job, call, argument = command
    paths = sorted({test.span.file for test in tests.values()})
    named = named_by(argument, call.directory, paths, inside=False)
    chosen = [test for test in tests.values() if test.span.file in (named or paths)]
    guarded = [context.catalog.datasets[test.dataset] for test in chosen if test.dataset]
    if "--lock" in call.arguments:
        # It rewrites the snapshot instead of checking it.
        chosen = [test for test in chosen if test.id not in snapshot]
    return Run(
        job,
        call,
        tests=frozenset(test.id for test in chosen),
        builds=frozenset(dataset.id for dataset in guarded if dataset.kind is DatasetKind.TABLE),
        uncertain="" if named and not is_vague(argument) else "which file it checks is not known",
    )
