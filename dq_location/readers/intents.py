"""Gives a hand-written test the rule that its SQL spells out, in whichever framework."""

from dq_location.model.data_test import DataTest, Kind
from dq_location.model.repository import Repository
from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.sql.intent import intent_of


def with_intents(repository: Repository) -> Repository:
    runs = tuple(
        replace(run, variants={name: _recognised(test) for name, test in run.variants.items()})
        for run in repository.runs
    )
    tests = {name: _recognised(test) for name, test in repository.tests.items()}
    return replace(repository, tests=tests, runs=runs)


def _recognised(test: DataTest) -> DataTest:
    intent = intent_of(test.query) if test.query and not test.rules else None
    # Only a test that stands alone may turn out to guard another dataset than the first that it names.
    if intent is None or (intent.dataset != test.dataset and test.kind is not Kind.SINGULAR):
        return test
    settings = test.settings
    if intent.where and not settings.where.value:
        where = Setting(intent.where, test.definition or test.span)
        settings = replace(settings, where=where, written_where=settings.written_where or settings.where)
    return replace(test, dataset=intent.dataset, rules=intent.rules, settings=settings)
