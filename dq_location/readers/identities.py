"""Ids for tests that their framework does not name."""

from collections.abc import Container
from itertools import count


def unused_id(wanted: str, taken: Container[str]) -> str:
    """
    >>> unused_id("a", {"b"}), unused_id("a", {"a", "a.2"})
    ('a', 'a.3')
    """
    if wanted not in taken:
        return wanted
    return next(name for number in count(2) if (name := f"{wanted}.{number}") not in taken)
