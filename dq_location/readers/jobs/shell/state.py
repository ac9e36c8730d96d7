"""What is known at one point of a script that is being followed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from tree_sitter import Node

from dq_location.model.job import UNKNOWN, Invocation, Skeleton, Tool
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.jobs.record import RESULT, RETRIES
from dq_location.readers.jobs.scope import TEST_COMMAND, Scope, Shell
from dq_location.readers.jobs.shell.conditions import Conditions
from dq_location.readers.jobs.shell.sketch import Piece, arithmetic, is_plain
from dq_location.readers.jobs.shell.switches import Switches
from dq_location.readers.jobs.shell.syntax import source
from dq_location.readers.jobs.shell.words import Variables
from dq_location.readers.vocabulary import behind

FAILS = re.compile(r"\bexit [1-9]")
ASSIGNED = re.compile(r"(\w+) *(?:\+?=|\+\+|--)")
# Stands for a site until the skeleton is finished; with no number, marks a call that leads to one.
_SITE = re.compile(r"@(\d*)@")


@dataclass
class Site:
    """A command that reaches data tools."""

    # Sites that run the same tests share a number, as they would fail together.
    number: int
    span: Span
    invocations: list[Invocation]
    # The construct that looks as if it hides the failure.
    suspect: Location | None
    observers_before: int


@dataclass
class State:
    scope: Scope
    variables: Variables
    # Where the text that is being read starts.
    origin: Span
    errexit: bool
    pipefail: bool
    functions: dict[str, tuple[Node, Span]] = field(default_factory=dict)
    folders: list[str | None] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    # The skeleton's own functions: one for each call, sourced file and trap.
    definitions: list[str] = field(default_factory=list)
    coins: int = 0
    # What the last command wrote to its standard output.
    printed: str = ""
    # The construct around this point that looks as if it hides a failure, and one that only does so if
    # another command follows. None does where the status here is `final`, the one that the script ends with.
    suspect: Location | None = None
    unless_last: Location | None = None
    final: bool = True
    # In a subshell, which `exit` leaves without ending the script.
    nested: bool = False
    # A trap that does more than tidy up.
    trap: Location | None = None
    # In the condition of a branch or a loop.
    deciding: bool = False
    # In a branch that may not be taken, and in one that a test's result decides.
    conditional: bool = False
    reacting: bool = False
    # A sourced file that could not be read.
    unread: Location | None = None
    switches: Switches = field(default_factory=Switches)

    def span(self, node: Node) -> Span:
        return Span(self.origin.file, self.origin.line + node.start_point[0])

    @contextmanager
    def having(self, **values: object) -> Iterator[None]:
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)

    def suspecting(self, node: Node, note: str) -> AbstractContextManager[None]:
        return self.having(suspect=self.suspect or Location(self.span(node), note))

    @contextmanager
    def subshell(self) -> Iterator[None]:
        variables = self.variables
        copy = replace(variables, values=dict(variables.values), exported=set(variables.exported))
        options = {"errexit": self.errexit, "pipefail": self.pipefail}
        with self.having(scope=self.scope, variables=copy, nested=True, **options):
            yield

    def conditions(self, node: Node) -> Conditions:
        def coin(operands: Sequence[Node]) -> Piece:
            words = [word for spelled in self.variables.spellings(operands) for word in spelled]
            self.scope.job.notice([RESULT] if self.variables.tell(operands) else words, self.span(node))
            piece, texts = self.coin(), list(map(source, operands))
            self.switches.note(piece.script, texts, self.span(node), self.variables, self.scope)
            return piece

        return Conditions(self.variables, self.scope.holds, coin)

    def coin(self) -> Piece:
        self.coins += 1
        return Piece(f"coin {self.coins - 1}")

    def reacts_to(self, condition: Piece) -> bool:
        """Whether a test's result may decide what comes under the condition."""
        return self.reacting or holds_site(condition.script) or "$" in condition.script

    def calculate(self, text: str) -> str | None:
        """An arithmetic expression as the skeleton spells it. Only the skeleton knows what it assigns."""
        expression = arithmetic(text, self.variables)
        for name in ASSIGNED.findall(text.replace("==", " ")):
            self.variables.assign(name, [(RESULT if self.reacting else UNKNOWN,)])
            (self.variables.modelled.add if expression else self.variables.modelled.discard)(name)
        return expression

    def arithmetic_command(self, text: str) -> Piece:
        expression = self.calculate(text)
        return Piece(f"(( {expression} ))") if expression else self.coin()

    def lose(self, name: str) -> None:
        """The variable is given a value that neither the files nor the skeleton know."""
        self.variables.assign(name, [(UNKNOWN,)])
        self.variables.modelled.discard(name)
        if self.reacting:
            self.variables.telling.add(name)

    def define(self, body: str) -> Piece:
        self.definitions.append(body)
        return Piece(f"f{len(self.definitions) - 1}{'@@' if holds_site(body) else ''}")

    def site(self, span: Span, invocations: list[Invocation]) -> Piece:
        if self.switches.ended_on:
            invocations = [behind(call, self.switches.ended_on) for call in invocations]
        repeats = any(RETRIES.search(" ".join(call.arguments)) for call in invocations)
        same = [s for s in self.sites if repeats or _work(s.invocations) == _work(invocations)]
        number = same[-1].number if same else len(self.sites)
        unless_last = self.unless_last
        if not self.errexit:
            unless_last = Location(span, "without `set -e`, the commands after it decide how the script ends")
        suspect = self.suspect or (None if self.final else unless_last)
        self.sites.append(Site(number, span, invocations, suspect, len(self.scope.job.observers)))
        return Piece(f"@{number}@")

    def may_skip(self, conditions: Sequence[Piece], ways: Sequence[tuple[Piece, Sequence[Site]]]) -> None:
        """A switch may choose, among ways and their sites, one that tests nothing and stays green."""
        idle = [way for way, sites in ways if not any(map(_tests, sites)) and not FAILS.search(way.script)]
        if idle and (switch := self.switches.among(condition.script for condition in conditions)):
            for site in (site for _, sites in ways for site in sites):
                site.invocations = [behind(call, switch) for call in site.invocations]
            if any(way.ends and "exit" in way.script for way in idle):
                self.switches.ended_on = switch

    def invocations(self, body: str, shell: Shell) -> Iterator[Invocation]:
        """Each invocation, with the skeleton in which it alone fails."""
        definitions = (f"f{number}() {{ {text}; }}" for number, text in enumerate(self.definitions))
        script = "\n".join([*definitions, body])
        for site in self.sites:
            own = _SITE.sub(":", script.replace("@@", "").replace(f"@{site.number}@", "fail"))
            suspect, plain = site.suspect or self.trap, is_plain(own)
            skeleton = Skeleton(own, shell.flags, site.span, self.coins, shell.passing, suspect, plain)
            for call in site.invocations:
                doubt = self.scope.job.observer_since(site.observers_before, call) or self.unread
                yield replace(call, skeletons=(skeleton, *call.skeletons), doubt=call.doubt or doubt)


def holds_site(script: str) -> bool:
    return bool(_SITE.search(script))


def _tests(site: Site) -> bool:
    return any(
        call.tool is not Tool.DBT or TEST_COMMAND.search(call.chain[-1].note) for call in site.invocations
    )


def _work(invocations: Sequence[Invocation]) -> list[object]:
    return [(call.tool, call.arguments, call.directory) for call in invocations]
