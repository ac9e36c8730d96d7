"""Finds expectations files."""

import re

from dq_location.model.dataset import Framework
from dq_location.model.repository import Lane, Problem, Repository
from dq_location.model.span import Span
from dq_location.readers.context import Context

_MARK = re.compile(rb"^tables:", re.MULTILINE)


def read_expectations(context: Context) -> Repository:
    tree = context.tree
    paths = [path for path in tree.files if path.endswith("expectations.yaml") and _MARK.search(tree.head(path, 2000))]
    return Repository(
        lanes=(Lane(Framework.EXPECTATIONS, "."),) if paths else (),
        problems=tuple(Problem(Span(path), "its checks were not read", blocks=False) for path in paths),
    )
