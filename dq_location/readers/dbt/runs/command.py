"""A dbt command line, with the environment variables that stand for its flags."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.readers.dbt.runs.options import HARMLESS_SWITCHES, MODELLED_SWITCHES, OPTIONS, option_of
from dq_location.readers.dbt.runs.spec import Rejected
from dq_location.readers.tree import Unreadable
from dq_location.readers.yaml_nodes import load_all


class Verb(StrEnum):
    BUILD = "build"
    TEST = "test"
    RUN = "run"
    SEED = "seed"
    SNAPSHOT = "snapshot"
    FRESHNESS = "freshness"
    RETRY = "retry"
    # Only known at run time.
    ANY = UNKNOWN


_SPELLINGS = {
    **dict.fromkeys(("-s", "-m", "--models", "--model"), "--select"),
    "-t": "--target",
    "--resource-type": "--resource-types",
    "--exclude-resource-type": "--exclude-resource-types",
}
# Each of these takes every word up to the next option.
_LISTS = ("--select", "--exclude", "--resource-types", "--exclude-resource-types")
_SWITCHES = frozenset(f"{MODELLED_SWITCHES} {HARMLESS_SWITCHES}".split())
# The old `--data` and `--schema` flags of `dbt test`.
_TEST_TYPES = {"--data": "test_type:singular", "--schema": "test_type:generic"}


class Command(Struct, frozen=True):
    verb: Verb
    # By long name. A switch holds "true" or "false".
    options: Mapping[str, Sequence[str]] = {}
    # It has words that are only known at run time and may be any option.
    open_ended: bool = False
    # Its options, operands and variables whose bearing on a test is not known.
    unread: tuple[str, ...] = ()

    def value(self, option: str) -> str | None:
        return next(reversed(self.options.get(option, ())), None)

    def words(self, option: str) -> list[str]:
        return " ".join(self.options.get(option, ())).split()

    def on(self, switch: str) -> bool:
        return (self.value(switch) or "").lower() in ("1", "true", "t", "yes", "y", "on")

    @property
    def select(self) -> tuple[str, ...]:
        given = tuple(self.options.get("--select", ()))
        types = [selector for switch, selector in _TEST_TYPES.items() if self.on(switch)]
        if len(types) != 1:
            return given
        return tuple(f"{term},{types[0]}" for term in self.words("--select")) or (types[0],)


def parse_command(arguments: Sequence[str], environment: Mapping[str, str]) -> Command | None:
    """None for a command that neither builds nor tests.

    >>> command = parse_command(["--warn-error", "test", "-m", "a", "b", "--target=ci"], {})
    >>> command.verb.value, command.select, command.value("--target"), command.on("--warn-error")
    ('test', ('a', 'b'), 'ci', True)
    """
    options, words = _split(arguments)
    if not options.keys().isdisjoint(("--help", "-h", "--version", "-V")):
        return None
    # Run-time words before a known verb can only be global flags, which select nothing.
    words = next((words[place:] for place, word in enumerate(words) if UNKNOWN not in word), words)
    if words[:1] == ["source"]:
        words = [word.removeprefix("snapshot-") for word in words[1:]]
        words[:1] = [Verb.FRESHNESS] if words and UNKNOWN in words[0] else words[:1]
    if not words or (words[0] not in list(Verb) and UNKNOWN not in words[0]):
        return None
    unread = [
        word
        for word in (*(name for name in options if name not in OPTIONS), *words[1:])
        if UNKNOWN not in word
    ]
    # A name with the reserved prefix is the longer, and wins.
    for variable in sorted(filter(option_of, environment), key=len, reverse=True):
        if (option := option_of(variable)) and environment[variable]:
            options.setdefault(option, [environment[variable]])
            unread += [] if option in OPTIONS else [variable]
    verb = Verb.ANY if UNKNOWN in words[0] else Verb(words[0])
    open_ended = verb is Verb.ANY or any(UNKNOWN in word for word in (*words[1:], *options))
    return Command(verb, dict(options), open_ended, tuple(unread))


def mapping_in(text: str, option: str) -> Mapping[str, object]:
    """An option's YAML value. One that is only known at run time gives `UNKNOWN` as its key."""
    try:
        value: object = next(iter(load_all(text, option)), {})
    except Unreadable:
        value = None
    if isinstance(value, Mapping) and not any(UNKNOWN in str(key) for key in value):
        return value
    if UNKNOWN not in text:
        raise Rejected(f"{option} is not a YAML mapping")
    return {UNKNOWN: UNKNOWN}


def _split(arguments: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    options: dict[str, list[str]] = defaultdict(list)
    words: list[str] = []
    taking = None
    for argument in arguments:
        if argument.startswith("-") and argument != "-":
            name, value = _option(argument)
            options[name] += [] if value is None else [value]
            taking = name if value is None or name in _LISTS else None
        # An unknown switch before the verb must not swallow it.
        elif taking and (words or taking in ("--target", "--profile") or not _is_verb(argument)):
            options[taking].append(argument)
            taking = taking if taking in _LISTS else None
        else:
            words.append(argument)
            taking = None
    return options, words


def _is_verb(word: str) -> bool:
    return word == "source" or (word != UNKNOWN and word in list(Verb))


def _option(argument: str) -> tuple[str, str | None]:
    if argument in _SWITCHES:
        return argument, "true"
    if re.fullmatch("-[fxdq]+", argument):
        return argument[:2], "true"
    if argument.startswith("--no-"):
        return argument.replace("no-", "", 1), "false"
    if argument.startswith("--"):
        name, equals, value = argument.partition("=")
        return _SPELLINGS.get(name, name), value if equals else None
    return _SPELLINGS.get(argument[:2], argument[:2]), argument[2:] or None
