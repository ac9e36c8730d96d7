"""What the commands that scripts use to work out a path or a setting would print."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase

from dq_location.model.job import UNKNOWN
from dq_location.readers.jobs.scope import ROOT, Scope
from dq_location.readers.jobs.shell.words import counted

_MAX_SETTINGS_BYTES = 20_000


def printed_by(argv: Sequence[str], scope: Scope) -> str | None:
    """None for a command whose output is not known."""
    operands = [word for word in argv[1:] if not word.startswith("-")]
    match argv[0]:
        case "echo":
            return " ".join(word for word in argv[1:] if word not in ("-e", "-n"))
        case "printf" if operands:
            first, *rest = operands[0].replace("\\n", "\n").rstrip("\n").split("%s")
            values = [*operands[1:], *[""] * len(rest)]
            return first + "".join(value + text for value, text in zip(values, rest, strict=False))
        case "pwd" | "realpath" | "readlink":
            return scope.absolute(operands[0] if operands else ".")
        case "dirname" if operands:
            return posixpath.dirname(operands[0]) or UNKNOWN
        case "basename" if operands:
            return posixpath.basename(operands[0]) or UNKNOWN
        case "seq":
            return " ".join(counted(operands))
        case "git" if "--show-toplevel" in argv:
            return ROOT
        case "which" | "command" if operands and (argv[0] == "which" or "-v" in argv):
            return operands[0]
    return None


def settings_in(argv: Sequence[str], scope: Scope) -> list[str]:
    """The `NAME=value` lines of the file that `cat`, or a filter that drops comments, passes on."""
    passes_on = argv[0] == "cat" or (argv[0] in ("sed", "grep") and "#" in "".join(argv[1:-1]))
    pattern = scope.resolve(argv[-1]) if passes_on else None
    files = scope.tree.under(posixpath.dirname(pattern) or ".") if pattern else ()
    heads = (scope.tree.head(file, _MAX_SETTINGS_BYTES) for file in files if fnmatchcase(file, str(pattern)))
    lines = (line for head in heads for line in head.decode(errors="replace").splitlines())
    return [line for line in lines if "=" in line and not line.startswith("#")]
