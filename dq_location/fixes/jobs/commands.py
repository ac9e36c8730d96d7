"""Finds a command as it is written in a script, a workflow or a string."""

import re

from dq_location.fixes.files import line_numbered

# A word stops at an operator, a comment, a redirection or a quote that is not its own.
# It never gives back what it took, or a line of `${{ }}` could be read in exponentially many ways.
WORD = r"""(?!#|\d?[<>])(?:\$?\{\{.*?\}\}|\$\([^()\n]*\)|'[^'\n]*'|"[^"\n]*"|[^\s|&;<>()'"\\])++"""
GAP = r"(?:[ \t]|\\\n)+"


def logical_line(text: str, number: int) -> tuple[int, int]:
    """The offsets of a line together with the lines that backslashes join to it."""
    line = line_numbered(text, number)
    start, end = line.start, line.end
    while text.endswith("\\\n", 0, start):
        start = text.rfind("\n", 0, start - 1) + 1
    rest = re.compile(r"(?:(?<=\\)\n.*)*").match(text, end)
    return start, rest.end() if rest else end
