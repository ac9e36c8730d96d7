"""Commands that start a program: what they reach, and where their output goes."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from tree_sitter import Node

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.jobs.record import RESULT
from dq_location.readers.jobs.scope import TEST_COMMAND, Scope
from dq_location.readers.jobs.shell.output import printed_by, settings_in
from dq_location.readers.jobs.shell.sketch import SUCCESS, Piece
from dq_location.readers.jobs.shell.state import State
from dq_location.readers.jobs.shell.syntax import source
from dq_location.readers.jobs.shell.words import Value

# Programs whose exit status is an answer, so that neither status can be assumed.
_QUESTIONS = frozenset({"grep", "egrep", "rg", "diff", "cmp", "which", "command", "type", "hash"})
# Programs that show, copy or keep what they are given, and decide nothing by it.
_CARRIERS = re.compile(r"cat|tee|head|tail|sed|cp|mv|rm|ls|mkdir|tar|g?zip|aws|gsutil|gcloud|az|curl|ts")
_ENDS_RED = re.compile(r"\bexit[ (]+[^0\s)]|\braise\b")
_MAX_HANDLER_BYTES = 100_000


class Input(Struct, frozen=True):
    """What a command reads: from a pipe, and from a here-document."""

    piped: str = ""
    document: Node | None = None


@dataclass
class Programs:
    state: State
    # For the next command.
    input: Input = Input()
    # The lines that the present statement has echoed.
    written: list[str] = field(default_factory=list)

    def take_input(self) -> Input:
        taken, self.input = self.input, Input()
        return taken

    def start(self, node: Node, spellings: Sequence[Value], given: Input) -> Piece:
        state, span = self.state, self.state.span(node)
        scope = replace(state.scope, environment=state.variables.environment())
        if given.document:
            scope = replace(scope, standard_input=(source(given.document), state.span(given.document)))
        elif TEST_COMMAND.search(given.piped):
            scope = replace(scope, standard_input=(given.piped, span))
        program = posixpath.basename(spellings[0][0])
        if texts := [text for argv in spellings if (text := printed_by(argv, scope)) is not None]:
            self.written += texts
            state.printed = texts[0] if len(texts) == 1 else RESULT if scope.job.tells(texts) else UNKNOWN
            return state.coin() if program in _QUESTIONS else SUCCESS
        self.written += settings_in(spellings[0], scope)
        state.printed = self._passed_on(program, spellings[0], given.piped, span)
        if state.reacting and _may_end_red(spellings[0], scope):
            scope.job.observe(span, "this runs on the failure and may end the job")
        reached = [call for argv in spellings for call in scope.command(argv, span)]
        piece = state.site(span, reached) if reached else SUCCESS
        if program == "exec" and spellings[0][1:]:
            return Piece(f"{{ {piece.script}; exit; }}")
        return state.coin() if not reached and (state.deciding or program in _QUESTIONS) else piece

    def redirect(self, target: str, *, tested: bool) -> None:
        lines = [line for text in self.written for line in text.split("\n")]
        self._write(target, lines, tested=tested)

    def _write(self, target: str, lines: Sequence[str], *, tested: bool = False) -> None:
        state = self.state
        telling = tested or state.reacting or any(RESULT in line for line in lines)
        state.scope.job.write(target, lines, telling=telling, certain=not state.conditional)

    def _passed_on(self, program: str, argv: Value, piped: str, span: Span) -> str:
        """What a program prints, as far as it bears on a test's result."""
        if program in ("tee", "touch"):
            for target in (word for word in argv[1:] if not word.startswith("-")):
                self._write(target, [piped])
            return piped
        job, words = self.state.scope.job, [piped, *argv]
        carries = _CARRIERS.fullmatch(program) or (program == "grep" and "-v" in argv)
        tells = job.tells(words) if carries else job.notice(words, span)
        return RESULT if tells else UNKNOWN


def _may_end_red(argv: Value, scope: Scope) -> bool:
    """Whether the command, its inline code or the repository's file that it runs can exit with a failure."""
    if any(posixpath.basename(word) in ("false", "kill") for word in argv[:2]):
        return True
    heads = (scope.tree.head(file, _MAX_HANDLER_BYTES) for file in map(scope.find, argv[:3]) if file)
    inline = argv[2:3] if "-c" in argv[:2] else ()
    return any(map(_ENDS_RED.search, (*inline, *(head.decode(errors="replace") for head in heads))))
