"""`[`, `[[`, `test` and `case` patterns: decided from the files, left to the skeleton, or left to chance."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tree_sitter import Node

from dq_location.model.job import UNKNOWN
from dq_location.readers.jobs.shell.sketch import FALSE, TRUE, Piece, harmless, sketch
from dq_location.readers.jobs.shell.syntax import source
from dq_location.readers.jobs.shell.words import Variables

_NUMERIC = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_SCRIPT = re.compile(r"[\w.].*/.*\.(sh|py)")
_TEXTUAL = ("=", "==", "!=")
_EXPRESSIONS = ("binary_expression", "unary_expression", "parenthesized_expression")


def tokens_of(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield from tokens_of(child) if child.type in _EXPRESSIONS else [child]


def joined(left: Piece, connective: str, right: Piece) -> Piece:
    """`left && right` or `left || right`."""
    decisive = connective == "||"
    truths = (left.truth, right.truth)
    truth = decisive if decisive in truths else None if None in truths else not decisive
    return Piece(f"{left.script} {connective} {right.script}", truth)


def negated(piece: Piece) -> Piece:
    return Piece(f"! {piece.script}", None if piece.truth is None else not piece.truth)


@dataclass
class Conditions:
    variables: Variables
    exists: Callable[[str], bool]
    # A condition that only run time decides, given the words that it looks at.
    coin: Callable[[Sequence[Node]], Piece]

    def test(self, tokens: Sequence[Node]) -> Piece:
        """One command in the skeleton, so that `set -e` treats it as it does the original."""
        piece = self._expression(tokens)
        if piece.truth is not None:
            return TRUE if piece.truth else FALSE
        return Piece(f"( {piece.script} )") if "{" in piece.script or "!" in piece.script else piece

    def matches(self, subject: Node, patterns: Sequence[Node]) -> Piece:
        globs = [self.variables.text(pattern) for pattern in patterns]
        values = [value for (value,) in self.variables.spellings([subject], split=False)]
        truths = {any(fnmatchcase(value, glob) for glob in globs) for value in values}
        if "*" in globs or (len(truths) == 1 and UNKNOWN not in "".join(values + globs)):
            return TRUE if True in truths else FALSE
        if (word := sketch(subject, self.variables)) is not None and all(map(str.isalnum, globs)):
            word = word.replace("$?", "$subject")
            return Piece(" || ".join(f'[ "{word}" = "{harmless(glob)}" ]' for glob in globs))
        return self.coin([subject])

    def _expression(self, tokens: Sequence[Node]) -> Piece:
        words = [source(token) for token in tokens]
        if "(" in words or "\\(" in words:
            return self.coin(tokens)
        for connective, spellings in (("||", ("||", "-o")), ("&&", ("&&", "-a"))):
            for place in (place for place, word in enumerate(words) if place and word in spellings):
                left, right = self._expression(tokens[:place]), self._expression(tokens[place + 1 :])
                piece = joined(left, connective, right)
                return piece._replace(script=f"{{ {piece.script}; }}")
        if words[:1] == ["!"]:
            return negated(self._expression(tokens[1:]))
        if len(tokens) == 3:
            return self._comparison(words[1], [tokens[0], tokens[2]])
        if len(tokens) in (1, 2):
            return self._comparison(words[0] if tokens[1:] else "-n", tokens[-1:])
        return self.coin(tokens)

    def _comparison(self, test: str, operands: Sequence[Node]) -> Piece:
        truths = {self._truth(test, values) for values in self.variables.spellings(operands, split=False)}
        if truths in ({True}, {False}):
            return TRUE if True in truths else FALSE
        words = [sketch(operand, self.variables) for operand in operands]
        if None in words or test not in ("-n", "-z", *_NUMERIC, *_TEXTUAL) or "*" in source(operands[-1]):
            return self.coin(operands)
        quoted = [f'"{word}"' for word in words]
        return Piece(" ".join(["[", *quoted[:-1], test, quoted[-1], "]"]))

    def _truth(self, test: str, values: Sequence[str]) -> bool | None:
        if UNKNOWN in "".join(values):
            return None
        match values:
            case [value] if test in ("-n", "-z"):
                return bool(value) == (test == "-n")
            case [path] if test in ("-f", "-e", "-d", "-r"):
                # A job may make a file that the repository lacks, but hardly a script.
                return self.exists(path) or (False if _SCRIPT.fullmatch(path) else None)
            case [left, right] if test in _TEXTUAL:
                return (left == right or fnmatchcase(left, right)) == (test != "!=")
            case [left, right] if test in _NUMERIC and left.isdecimal() and right.isdecimal():
                return bool(_NUMERIC[test](int(left), int(right)))
        return None
