"""The comments beside the lines that make a test or a job lenient, since one may give the reason."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile

from dq_location.model.repository import Repository
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.tree import Tree, Unreadable

# A setting that lies further below its test is not written in the test's own entry.
_LONGEST_ENTRY = 12
_MARKS = {".sql": r"--|\{#|/\*", "": r"#+(?= |$)|^\s*#+|(?:description|reason):"}
_OPENINGS = ("#", "--", "{#", "/*")
_COMMENTS = {suffix: re.compile(rf"(?:^|\s)(?:{mark})(.*)") for suffix, mark in _MARKS.items()}


def with_comments(repository: Repository, tree: Tree) -> Repository:
    lines = cache(lambda file: tree.text(file).split("\n"))
    comments = {}
    for span, start in dict(_lenient_lines(repository)).items():
        with suppress(Unreadable):
            if comment := _beside(span, start, lines(span.file)):
                comments[span] = comment
    return replace(repository, comments=comments)


def _lenient_lines(repository: Repository) -> Iterator[tuple[Span, int]]:
    """Each with the line on which its entry starts."""
    variants = (test for run in repository.runs for test in run.variants.values())
    for test in (*repository.tests.values(), *variants):
        its = test.settings
        for setting in (its.enabled, its.severity, its.error_if, its.warn_if, its.where, its.tolerated_share):
            if span := setting.origin:
                own = span.file == test.span.file and 0 <= span.line - test.span.line <= _LONGEST_ENTRY
                yield span, test.span.line if own else span.line
    for call in (run.invocation for run in repository.runs):
        places = (call.tolerated, *(skeleton.suspect for skeleton in call.skeletons))
        yield from ((place.span, place.span.line) for place in places if place)


def _beside(span: Span, start: int, lines: Sequence[str]) -> Location | None:
    """The comments from just above `start` down to the span.

    >>> _beside(Span("a.yml", 4), 3, ["a: 1  # no", "# Why.", "- unique:", "  warn: 1  # And so."]).note
    'Why. And so.'
    """
    pattern = _COMMENTS[".sql" if span.file.endswith(".sql") else ""]
    # A description above the entry is the column's, and says nothing of the test.
    comments = (lines[number - 1].lstrip().startswith(_OPENINGS) for number in range(start - 1, 0, -1))
    first = start - sum(takewhile(bool, comments)) if span.line <= len(lines) else span.line + 1
    numbers = range(first, span.line + 1)
    found = [(number, match[1]) for number in numbers if (match := pattern.search(lines[number - 1]))]
    text = " ".join(comment.strip(" \t\"'#}*/|>") for _, comment in found).strip()
    return Location(Span(span.file, found[0][0]), text) if text else None
