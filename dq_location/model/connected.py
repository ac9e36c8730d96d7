"""Sorts things into the sets that links join."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def groups(members: Iterable[T], links: Iterable[tuple[T, T]]) -> list[list[T]]:
    """The connected sets, in the order of their first members."""
    group_of = {member: [member] for member in members}
    for first, second in links:
        smaller, larger = sorted((group_of[second], group_of[first]), key=len)
        if smaller is not larger:
            larger += smaller
            group_of.update(dict.fromkeys(smaller, larger))
    return list({id(group): group for group in group_of.values()}.values())


def sharing(keys: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """The positions that have a key in common, directly or through others.

    >>> [sorted(group) for group in sharing(["ab", "c", "d", "bd"])]
    [[0, 2, 3], [1]]
    """
    first_with: dict[Hashable, int] = {}
    links = [(first_with.setdefault(key, index), index) for index, own in enumerate(keys) for key in own]
    return groups(range(len(keys)), links)
