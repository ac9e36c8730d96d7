"""The words and versions that a reader understands. Any other on the way to a test makes its answer unknown.

A reader declares a `Vocabulary` for each level of its format, and `Versions` for each tool whose behaviour
it relies on. What they do not cover goes into `Invocation.unread`, and from there into `Run.uncertain`.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from msgspec import Struct

from dq_location.model.job import UNKNOWN, Invocation, Run
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.pins import pins_of
from dq_location.readers.tree import Tree
from dq_location.readers.yaml_nodes import Map


class Vocabulary(Struct, frozen=True, dict=True):
    """Words are parted by spaces, and `*` in one stands for any text.

    >>> step = Vocabulary("key of a step", modelled="run if", harmless="name x-*")
    >>> [place.note for place in step.unread(["run", "x-owner", "retry"], Span("ci.yml", 4))]
    ['`retry` at ci.yml:4 is not a known key of a step']
    """

    # What one of the words is, such as "option of dbt" or "argument of BashOperator".
    noun: str
    # The reader works out what these do to a test.
    modelled: str = ""
    # Whatever their value, these change neither which tests run nor what becomes of a failure.
    harmless: str = ""

    def __contains__(self, word: object) -> bool:
        text = str(word)
        return text in self.words or any(fnmatchcase(text, pattern) for pattern in self._patterns)

    def unread(self, words: Iterable[object], span: Span) -> tuple[Location, ...]:
        """The words of one line that are not listed."""
        return tuple(unread_word(word, span, self.noun) for word in words if word not in self)

    def unread_keys(self, entries: Map) -> tuple[Location, ...]:
        """The keys that are not listed, each at its own line."""
        return tuple(unread_word(key, entries.span(key), self.noun) for key in entries if key not in self)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(f"{self.modelled} {self.harmless}".split())

    @cached_property
    def _patterns(self) -> list[str]:
        return [word for word in self.words if "*" in word]


class Versions(Struct, frozen=True):
    """The releases of a package whose behaviour is known: from `first` up to, but without, `before`."""

    # A `*` takes in the packages that are released with it.
    package: str
    first: str
    before: str

    def unread(self, tree: Tree, *near: str) -> tuple[Location, ...]:
        """The pins that allow none of them, among those closest to the files or folders `near`."""
        return tuple(
            Location(pin.span, f"`{pin}` at {pin.span} pins a version whose behaviour is not known")
            for pin in pins_of(tree, self.package, near)
            if not pin.allows_any(self.first, self.before)
        )

    def unread_by(self, call: Invocation, tree: Tree) -> tuple[Location, ...]:
        """Those closest to a command and to the files that lead to it."""
        return self.unread(tree, call.directory or ".", *(place.span.file for place in call.chain))


def unread_word(word: object, span: Span, noun: str) -> Location:
    """For a word that no `Vocabulary` holds, such as a value that a modelled key does not usually take."""
    if UNKNOWN in str(word):
        return Location(span, f"only run time tells which {noun} is given at {span}")
    return Location(span, f"`{word}` at {span} is not a known {noun}")


def behind(call: Invocation, *unread: Location) -> Invocation:
    """The invocation, with more on its path that was not understood."""
    return replace(call, unread=(*call.unread, *unread)) if unread else call


def with_unread(run: Run) -> Run:
    """The run, made uncertain by the first word on its path that was not understood."""
    unread = run.invocation.unread
    return replace(run, uncertain=unread[0].note) if unread else run
