"""Loops: unrolled where the files give their rounds, and otherwise read once and left to the skeleton."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from dq_location.model.job import UNKNOWN
from dq_location.readers.jobs.shell.simple import Commands
from dq_location.readers.jobs.shell.sketch import SUCCESS, Piece, alias, harmless
from dq_location.readers.jobs.shell.state import ASSIGNED, State, holds_site
from dq_location.readers.jobs.shell.syntax import field, source
from dq_location.readers.jobs.shell.words import Variables

MAX_UNROLLED = 100


@dataclass
class Loops:
    state: State
    commands: Commands
    block: Callable[[Iterable[Node]], Piece]
    condition: Callable[[Sequence[Node], Node], Piece]

    def follow(self, node: Node) -> Piece:
        kinds = {"for_statement": self._over_words, "while_statement": self._conditional}
        # Another round may come after any.
        with self.state.having(final=False):
            return kinds.get(node.type, self._counting)(node)

    def _over_words(self, node: Node) -> Piece:
        variables, name = self.state.variables, source(field(node, "variable"))
        lists = node.children_by_field_name("value")
        for listed in lists:
            self.commands.substitute(listed)
        spellings = variables.spellings(lists) if lists else [value[1:] for value in variables.values["@"]]
        words = [word.replace("*", UNKNOWN) for spelled in spellings for word in spelled]
        if array := _saved_array(lists, variables):
            variables.assign(name, [(word,) for word in words])
            variables.modelled.add(name)
            inside = self._once(field(node, "body"), SUCCESS)
            return Piece(f"for {alias(name)} in {array}; do {inside.script}; done")
        rounds = []
        for word in words if len(words) <= MAX_UNROLLED else [UNKNOWN]:
            variables.assign(name, [(word,)])
            (variables.modelled.discard if UNKNOWN in word else variables.modelled.add)(name)
            body = self.block(field(node, "body").children)
            if body != SUCCESS:
                rounds.append(f'{alias(name)}="{harmless(word)}"; {body.script}')
        return _in_turn(rounds)

    def _conditional(self, node: Node) -> Piece:
        conditions, body = node.children_by_field_name("condition"), field(node, "body")
        keyword, rounds = node.children[0].type, list[str]()
        # The loop that takes a script's options apart can be followed to its end.
        while re.search(r"\$\{?[#1]", source(conditions[0])) and len(rounds) < MAX_UNROLLED:
            truth = self.condition(conditions, node).truth
            if truth is None:
                break
            if truth == (keyword == "until"):
                return _in_turn(rounds)
            rounds.append(self.block(body.children).script)
        self._widen(body)
        condition = self.condition(conditions, node)
        inside = self._once(body, condition)
        if condition.script.startswith("coin") and not holds_site(condition.script):
            return _one_round(inside)
        return Piece(f"{keyword} spin; {condition.script}; do {inside.script}; done")

    def _counting(self, node: Node) -> Piece:
        header = source(node).partition("((")[2].partition("))")[0]
        parts = [self.state.calculate(part) for part in header.split(";")]
        self._widen(field(node, "body"))
        inside = self._once(field(node, "body"), SUCCESS)
        if inside == SUCCESS or None in parts:
            return _one_round(inside)
        return Piece(f"for (( {'; '.join(map(str, parts))} )); do spin; {inside.script}; done")

    def _widen(self, body: Node) -> None:
        """The body is read once, so what it assigns may already have changed."""
        variables = self.state.variables
        for name in variables.values.keys() & set(ASSIGNED.findall(source(body))):
            variables.assign(name, [*variables.values[name], (UNKNOWN,)])

    def _once(self, body: Node, condition: Piece) -> Piece:
        state, before = self.state, dict(self.state.variables.values)
        with state.having(conditional=True, reacting=state.reacts_to(condition)):
            inside = self.block(body.children)
        state.variables.merge([before, state.variables.values])
        return inside


def _saved_array(lists: Sequence[Node], variables: Variables) -> str | None:
    """The skeleton's spelling of a loop's one list, if that is a variable which holds `$!` or `$?`."""
    whole = re.fullmatch(r'"?\$\{?(\w+)(\[[@*]\])?\}?"?', source(lists[0])) if len(lists) == 1 else None
    saved = whole and whole[1] in variables.modelled & variables.saved
    return f"${{{alias(whole[1])}[@]}}" if whole and saved else None


def _one_round(body: Piece) -> Piece:
    return SUCCESS if body == SUCCESS else _in_turn([body.script])


def _in_turn(rounds: Sequence[str]) -> Piece:
    """A real loop, so that `break` and `continue` keep their meaning."""
    if not rounds:
        return SUCCESS
    arms = " ".join(f"{number}) {script};;" for number, script in enumerate(rounds))
    return Piece(f"for round in {{0..{len(rounds) - 1}}}; do case $round in {arms} esac; done")
