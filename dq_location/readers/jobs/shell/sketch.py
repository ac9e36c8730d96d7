"""The pieces of a skeleton. No text of the repository reaches one unless it is letters and digits."""

import re
import zlib
from typing import NamedTuple

from tree_sitter import Node

from dq_location.model.job import UNKNOWN
from dq_location.readers.jobs.shell.syntax import source
from dq_location.readers.jobs.shell.words import PARAMETER, Variables

_ARITHMETIC = re.compile(r"\$\{#(\w+)\[[@*]\]\}|\$?\{?([A-Za-z_]\w*)\}?|\$\?|[0-9]+|[-+*|&<>=!()?:]+|\s+")
_SUCCEEDS = re.compile(r':|true|(set|shopt) .*|(export )?(v_\w+="[^"]*" ?)+')


class Piece(NamedTuple):
    script: str
    # Its exit status as a truth value, where the files decide it.
    truth: bool | None = None
    # It always exits or returns, so nothing after it runs.
    ends: bool = False


SUCCESS = Piece(":")
TRUE = Piece("true", True)
FALSE = Piece("false", False)


def is_plain(script: str) -> bool:
    """Whether a finished skeleton runs straight through, and nothing after its test command can fail.

    >>> is_plain("set -e\\nfail | :"), is_plain("fail || exit 1")
    (True, False)
    """
    commands = [command.strip() for command in re.split(r"&&|\|\|?|[;\n]", script)]
    fallible = (command for command in commands if not _SUCCEEDS.fullmatch(command))
    return bool(re.fullmatch(r"(coin \d+ )*fail", " ".join(fallible)))


def alias(name: str) -> str:
    """A variable's name in the skeleton, where it cannot be one that bash gives a meaning."""
    return "v_" + re.sub(r"[^A-Za-z0-9]", "_", name)


def harmless(text: str) -> str:
    """
    >>> harmless("true"), harmless("$(rm -rf /)")
    ('true', 'w15c08241')
    """
    return text if re.fullmatch(r"[A-Za-z0-9 ]*|-[0-9]+", text) else f"w{zlib.crc32(text.encode()):08x}"


def sketch(node: Node, variables: Variables) -> str | None:
    """A word as the skeleton spells it between double quotes; None if its value is not there."""
    if "$" not in source(node) and "`" not in source(node):
        return _constant(node, variables)
    match node.type:
        case "string" | "concatenation" | "command_name":
            return _joined(node, variables)
        case "arithmetic_expansion":
            expression = arithmetic(source(node).strip()[3:-2], variables)
            return expression and f"$(( {expression} ))"
        case "simple_expansion" | "expansion":
            return _parameter(node, variables) or _constant(node, variables)
    return _constant(node, variables)


def arithmetic(expression: str, variables: Variables) -> str | None:
    tokens = list(_ARITHMETIC.finditer(expression))
    names = {token[1] or token[2] for token in tokens} - {None}
    if sum(len(token[0]) for token in tokens) != len(expression):
        return None
    # A bare name that was never set is 0, and a `$name` from the runner's environment could be anything.
    unmodelled = names - variables.modelled
    if any(name in variables.values or f"${name}" in expression.replace("{", "") for name in unmodelled):
        return None
    # Spaces keep `<` and `(` from joining into a process substitution.
    spelled = " ".join(
        f"${{#{alias(token[1])}[@]}}" if token[1] else alias(token[2]) if token[2] else token[0].strip()
        for token in tokens
    )
    return spelled.replace("(", " ( ") if _is_balanced(spelled) else None


def _is_balanced(expression: str) -> bool:
    depth = 0
    for character in expression:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return False
    return depth == 0


def _joined(node: Node, variables: Variables) -> str | None:
    spelled, position = "", node.start_byte + 1
    for child in node.named_children:
        if (part := sketch(child, variables)) is None:
            return None
        # The grammar leaves the white space before an expansion out, or puts it inside.
        spaced = child.start_byte > position or (child.type != "string_content" and source(child)[0] == " ")
        spelled, position = f"{spelled} {part}" if spaced else spelled + part, child.end_byte
    return spelled


def _constant(node: Node, variables: Variables) -> str | None:
    text = variables.text(node)
    return None if UNKNOWN in text else harmless(text)


def _parameter(node: Node, variables: Variables) -> str | None:
    if not (parts := PARAMETER.fullmatch(source(node).strip())):
        return None
    length, name, index, operator, default = parts.groups()
    if name in ("?", "!"):
        # `${!name}` is no process id.
        return None if operator else f"${name}"
    if name.isdigit() and name in variables.modelled:
        return f"${{{name}}}"
    if name != "PIPESTATUS" and name not in variables.modelled:
        return None
    if not re.fullmatch(r"[0-9]*|[@*]", index or "") or operator not in (None, ":-", "-"):
        return None
    subscript = f"[{index}]" if index else ""
    fallback = operator + harmless(default) if operator else ""
    return f"${{{length or ''}{name if name == 'PIPESTATUS' else alias(name)}{subscript}{fallback}}}"
