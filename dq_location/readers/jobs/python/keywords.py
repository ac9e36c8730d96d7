"""Holds the keyword arguments of a call against the words that a reader knows."""

from collections.abc import Iterable

from dq_location.model.job import Invocation
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.jobs.python.values import Term, Value, entries_of, lines_of
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map


def unread_arguments(vocabulary: Vocabulary, *calls: Term) -> list[Location]:
    """An argument that is given as None keeps its default."""
    return [
        place
        for call in calls
        for name, value in call.keywords.items()
        if value is not None
        for place in vocabulary.unread([name], call.line_of(name))
    ]


def as_arguments(value: Value, span: Span) -> Term:
    """A dictionary that a library unpacks into arguments, such as `default_args`."""
    entries = {} if value is None else entries_of(value)
    lines = {
        str(key): value.span(key) if isinstance(value, Map) else lines_of(value).get(key, span)
        for key in entries
    }
    return Term(keywords={str(key): item for key, item in entries.items()}, span=span, lines=lines)


def behind(unread: Iterable[Location], found: Iterable[Invocation]) -> list[Invocation]:
    """Reading a vocabulary costs less once it is known that some command lies behind it."""
    found = list(found)
    places = tuple(dict.fromkeys(unread)) if found else ()
    return [replace(call, unread=places + call.unread) for call in found] if places else found
