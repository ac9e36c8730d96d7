"""The arguments of a command that a job runs, and the files that they name."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.readers.tree import join


class CommandLine(Struct, frozen=True):
    words: tuple[str, ...]
    # A flag's value is empty.
    options: tuple[tuple[str, str], ...]

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.options]

    def has(self, *names: str) -> bool:
        return bool(self.values(*names))


def command_line(
    arguments: Sequence[str], with_value: Collection[str], with_many: Collection[str] = ()
) -> CommandLine:
    """An option `with_many` values takes every word up to the next option.

    >>> command_line(["scan", "-d", "dw", "-V", "--set=a=1", "checks.yml"], {"-d"})
    CommandLine(words=('scan', 'checks.yml'), options=(('-d', 'dw'), ('-V', ''), ('--set', 'a=1')))
    >>> command_line(["-Cdata"], {"-C"}).options
    (('-C', 'data'),)
    """
    words, options, taking = [], [], ""
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, value = argument.partition("=")
        if argument.startswith("-"):
            taking = name if name in with_many else ""
        if not argument.startswith("-") and taking:
            options.append((taking, argument))
        elif not argument.startswith("-"):
            words.append(argument)
        elif name not in with_value and argument[:2] in with_value and argument[2:]:
            options.append((argument[:2], argument[2:]))
        else:
            options.append((name, next(remaining, "") if name in with_value and not equals else value))
    return CommandLine(tuple(words), tuple(options))


def named_by(argument: str, directory: str | None, paths: Collection[str], *, inside: bool) -> list[str]:
    """The paths that an argument names, as a file, a glob or, with `inside`, a folder above them.

    Where the place that it starts from is unknown or outside the repository, its longest tail decides.

    >>> named_by("/opt/app/soda/", None, ["dq/soda/a.yml", "b.yml"], inside=True)
    ['dq/soda/a.yml']
    """
    anchored = directory is not None and not argument.startswith(("/", "~", UNKNOWN))
    path = join(directory or ".", argument) if anchored else join(".", argument)
    if path == "." and inside:
        return list(paths)
    if path in paths:
        return [path]
    parts = [part for part in path.split("/") if part not in ("", "..")]
    if parts and "*" not in parts[-1] and UNKNOWN not in parts[-1]:
        paths = [candidate for candidate in paths if parts[-1] in candidate]
    tails = [("(?:.*/)?", parts[start:]) for start in range(len(parts))]
    for prefix, tail in [("", parts), *tails[:1]] if anchored else [("", parts), *tails]:
        text = re.escape("/".join(tail)).replace(r"\*\*/", "(?:.*/)?").replace(r"\*", "[^/]*")
        pattern = re.compile(prefix + re.sub(f"{UNKNOWN}+", ".*", text) + ("(?:/.*)?" if inside else ""))
        if found := [candidate for candidate in paths if pattern.fullmatch(candidate)]:
            return found
    return []


def is_vague(argument: str) -> bool:
    """Whether run time decides which file is meant. An unknown leading folder does not."""
    return UNKNOWN in argument.removeprefix(f"{UNKNOWN}/")
