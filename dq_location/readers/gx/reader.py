"""Finds Great Expectations. The rest of the package is loaded only where there is some."""

import re

from dq_location.model.job import Tool
from dq_location.model.repository import Problem, Repository
from dq_location.model.values import replace
from dq_location.readers.context import Context
from dq_location.readers.gx.stored import read_stored
from dq_location.readers.jobs.python.sources import sources_of

_BUILDS = re.compile(
    r"\.expect_(?<!dbt_expectations\.expect_)(column|table|compound|multicolumn|select)_"
    r"|Expectation(Suite|Configuration)\(|\bExpect(Col|Tab|Com|Mul)|Checkpoint\(|_checkpoint\("
)


def read_gx(context: Context) -> Repository:
    problems: list[Problem] = []
    store, sources = read_stored(context.tree, problems), sources_of(context.tree)
    programs = [file for file in sources.files if _builds_suites(sources.text(file))]
    if not (store.suites or programs or context.invocations(Tool.GX)):
        return Repository(problems=tuple(problems))
    from dq_location.readers.gx.inventory import read_suites

    repository = read_suites(context, store, programs)
    return replace(repository, problems=(*problems, *repository.problems))


def _builds_suites(text: str) -> bool:
    hinted = ".expect_" in text or "great_expectations" in text
    # A plugin defines a kind of expectation, and its examples are no tests of the repository's data.
    return hinted and bool(_BUILDS.search(text)) and "print_diagnostic_checklist" not in text
