"""Walks a script's statements, and writes the skeleton of each."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from tree_sitter import Node

from dq_location.model.job import UNKNOWN, Invocation
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.jobs.record import RESULT
from dq_location.readers.jobs.scope import ROOT, TOOL_WORDS, Scope, Shell, TooMuch
from dq_location.readers.jobs.shell.conditions import joined, negated, tokens_of
from dq_location.readers.jobs.shell.loops import Loops
from dq_location.readers.jobs.shell.programs import Input, Programs
from dq_location.readers.jobs.shell.simple import Commands
from dq_location.readers.jobs.shell.sketch import SUCCESS, TRUE, Piece
from dq_location.readers.jobs.shell.state import FAILS, Site, State, holds_site
from dq_location.readers.jobs.shell.syntax import buried_list, field, outermost, parse, source
from dq_location.readers.jobs.shell.words import Variables

# A handler that only prints, and then ends the script with a failure.
_RETHROWS = re.compile(
    r"""exit( \$\?)?|(\{\s+)?((echo|printf) ("[^"]*"|'[^']*'|>&2|[^;&|\n"'])*[;\n]\s*)*exit 1[;\s}]*"""
)
_CALLS_OUT = re.compile(r"\bmake\b|\.(sh|py)\b")

# The condition of a branch, and its statements.
Branch = tuple[Callable[[], Piece], Sequence[Node]]


def follow_script(texts: Sequence[tuple[str, Span]], shell: Shell, scope: Scope) -> list[Invocation]:
    if not texts:
        return []
    text, span = "\n".join(text for text, _ in texts), texts[0][1]
    own = f"{ROOT}/{span.file}"
    values: dict[str, tuple[tuple[str, ...], ...]] = {k: ((v,),) for k, v in scope.environment.items()}
    values |= {"@": ((own, *shell.arguments),), "BASH_SOURCE": ((own,),)}
    variables = Variables(values, set(scope.environment))
    state = State(scope, variables, span, "-e" in shell.flags, "pipefail" in shell.flags)
    walker = Walker(state)
    try:
        walker.commands.enter(".")
        parts = [(text, span)] if any(parse(part).has_error for part, _ in texts) else texts
        with state.having(final=False):
            pieces = [walker.script(part, start, "\n") for part, start in parts[:-1]]
        body = "\n".join(piece.script for piece in (*pieces, walker.script(*parts[-1], "\n")))
        walker.commands.define_traps()
    except (SyntaxError, RecursionError, TooMuch) as error:
        if not TOOL_WORDS.search(text) and not _CALLS_OUT.search(text):
            return []
        why = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        scope.report(
            span, f"this shell script was not followed: {why}", blocks=not isinstance(error, SyntaxError)
        )
        return [scope.opaque(span, f"its shell script was not followed: {why}")]
    return list({_identity(call): call for call in state.invocations(body, shell)}.values())


def _identity(call: Invocation) -> object:
    return call.tool, call.arguments, call.chain, call.directory, tuple(call.environment.items())


def _pipes(redirect: Node) -> list[Node]:
    return [child for child in redirect.named_children if child.type == "pipeline"]


class Walker:
    def __init__(self, state: State) -> None:
        self.state = state
        self._programs = Programs(state)
        self.commands = Commands(state, self.block, self.script, self._programs)
        self._loops = Loops(state, self.commands, self.block, self._condition)
        self._lifted: set[Node] = set()

    def script(self, text: str, origin: Span, separator: str = "; ") -> Piece:
        root = parse(text)
        if root.has_error:
            line = origin.line + next(outermost(root, "ERROR"), root).start_point[0]
            raise SyntaxError(f"line {line} cannot be parsed")
        with self.state.having(origin=origin):
            return self.block(root.children, separator)

    def block(self, nodes: Iterable[Node], separator: str = "; ") -> Piece:
        pieces: list[Piece] = []
        statements, final = (
            [node for node in nodes if node.is_named and node.type != "comment"],
            self.state.final,
        )
        for node in statements:
            self.state.final = final and node is statements[-1]
            if node.next_sibling and node.next_sibling.type == "&":
                with self.state.suspecting(node, "it runs in the background"):
                    pieces.append(Piece(f"{{ {self._apart(node).script} & }}"))
            elif (piece := self.statement(node)) != SUCCESS or pieces[-1:] != [SUCCESS]:
                pieces.append(piece)
            # A job that always failed would have been mended, so such a guard has been misjudged.
            if pieces[-1].ends and not FAILS.search(pieces[-1].script):
                break
        self.state.final = final
        return pieces[-1]._replace(script=separator.join(p.script for p in pieces)) if pieces else SUCCESS

    def statement(self, node: Node) -> Piece:
        self.state.scope.reading.spend()
        if (buried := buried_list(node)) and buried not in self._lifted:
            return self._lift(buried, node)
        match node.type:
            case "list" if node in self._lifted:
                return self.statement(node.named_children[-1])
            case "list":
                return self._list(node, node.named_children[-1])
            case "pipeline":
                return self._pipeline([part for part in node.named_children if part.type != "comment"])
            case "negated_command":
                with self.state.suspecting(node, "`!` turns the failure into success"):
                    return negated(self.statement(node.named_children[0]))
            case "redirected_statement":
                return self._redirected(node)
            case "subshell":
                with self.state.subshell():
                    return self._enclosed("( {} )", self.block(node.children)._replace(ends=False))
            case "compound_statement" | "test_command" if source(node).startswith("(("):
                return self.state.arithmetic_command(source(node)[2:-2])
            case "compound_statement" | "variable_assignments":
                return self._enclosed("{{ {}; }}", self.block(node.children))
            case "if_statement":
                return self._branches(self._clauses(node))
            case "case_statement":
                return self._case(node)
            case "for_statement" | "while_statement" | "c_style_for_statement":
                return self._loops.follow(node)
            case "function_definition":
                self.state.functions[source(field(node, "name"))] = (field(node, "body"), self.state.origin)
                return SUCCESS
            case "test_command":
                self.commands.substitute(node)
                return self.state.conditions(node).test(list(tokens_of(node))[1:-1])
        return self.commands.simple(node)

    def _apart(self, node: Node) -> Piece:
        with self.state.subshell():
            return self.statement(node)

    @staticmethod
    def _enclosed(form: str, piece: Piece) -> Piece:
        return piece if piece == SUCCESS else piece._replace(script=form.format(piece.script))

    def _lift(self, buried: Node, statement: Node) -> Piece:
        """Reads the statement as the right side of the list, with only that side left inside it."""
        self._lifted.add(buried)
        try:
            return self._list(buried, statement)
        finally:
            self._lifted.discard(buried)

    def _list(self, node: Node, second: Node) -> Piece:
        state, first, connective = self.state, node.children[0], node.children[1].type
        around: AbstractContextManager[None]
        if connective == "||" and self._rethrows([second]):
            around = state.having(final=True, errexit=False)
        elif connective == "||":
            around = state.suspecting(node.named_children[-1], "`||` takes the place of the failure")
        else:
            around = state.having(
                unless_last=Location(state.span(first), "`set -e` ignores a failure before `&&`")
            )
        with around:
            left = self.statement(first)
        if left.truth is (connective == "||"):
            return joined(left, connective, SUCCESS)
        certain = left.truth is not None or (connective == "&&" and left == SUCCESS)
        before, scope, sites = dict(state.variables.values), state.scope, len(state.sites)
        with state.having(conditional=state.conditional or not certain, reacting=state.reacts_to(left)):
            right = self.statement(second)
        if not certain:
            state.may_skip([left], [(right, state.sites[sites:]), (SUCCESS, [])])
            state.variables.merge([before, state.variables.values])
            state.scope = scope if connective == "||" else state.scope
        if left == SUCCESS and connective == "||":
            return joined(state.coin(), "||", right) if holds_site(right.script) else SUCCESS
        both = joined(left, connective, right)._replace(ends=right.ends and left.truth is not None)
        return SUCCESS if left == right == SUCCESS else both

    def _rethrows(self, handler: Sequence[Node]) -> bool:
        """Whether the status that leads to the handler is as good as the one that the script ends with."""
        return not self.state.nested and bool(_RETHROWS.fullmatch("\n".join(map(source, handler))))

    def _pipeline(self, parts: Sequence[Node], printed: str = "") -> Piece:
        """`printed` is what the first part reads."""
        state, pieces = self.state, list[Piece]()
        for part in parts:
            hidden = part != parts[-1] and not state.pipefail
            note = "without `pipefail`, a pipe ends as its last command does"
            fed = RESULT if any(holds_site(piece.script) for piece in pieces) else ""
            with state.suspecting(part, note) if hidden else nullcontext():
                self._programs.input = replace(
                    self._programs.input, piped=fed or (state.printed if pieces else printed)
                )
                pieces.append(self._apart(part))
                self._programs.input = Input()
        return SUCCESS if set(pieces) == {SUCCESS} else Piece(" | ".join(piece.script for piece in pieces))

    def _redirected(self, node: Node) -> Piece:
        body = node.child_by_field_name("body")
        redirects = [child for child in node.named_children if child != body]
        documents = [part for redirect in redirects for part in outermost(redirect, "heredoc_body")]
        self._programs.input = replace(self._programs.input, document=next(iter(documents), None))
        self._programs.written = []
        # The grammar puts the rest of the line inside a here-document's redirect.
        goes_on = any(redirect.child_by_field_name("right") or _pipes(redirect) for redirect in redirects)
        with (
            self.state.suspecting(node, "the rest of the line hides the failure")
            if goes_on
            else nullcontext()
        ):
            piece = self.statement(body) if body else SUCCESS
        self._programs.input = Input()
        printed = source(documents[0]) if documents and body and source(body) == "cat" else ""
        for redirect in redirects:
            if (target := redirect.child_by_field_name("destination")) and ">" in source(redirect):
                self._programs.redirect(self.state.variables.text(target), tested=holds_site(piece.script))
            if right := redirect.child_by_field_name("right"):
                piece = joined(piece, source(field(redirect, "operator")), self.statement(right))
            for rest in _pipes(redirect):
                piped = self._pipeline(rest.named_children, printed)
                piece = Piece(f"{piece.script} | {piped.script}")
        return piece

    def _condition(self, nodes: Sequence[Node], owner: Node) -> Piece:
        with self.state.having(deciding=True), self.state.suspecting(owner, "a condition may fail freely"):
            return self.block(nodes)

    def _clauses(self, node: Node) -> list[Branch]:
        own = [child for child in node.children if child.type not in ("elif_clause", "else_clause")]
        then = next((place for place, child in enumerate(own) if child.type == "then"), None)
        if then is None:
            return [(lambda: TRUE, own)]
        others = [branch for child in node.children if child not in own for branch in self._clauses(child)]
        condition, body = ([child for child in part if child.is_named] for part in (own[:then], own[then:]))
        negation = [child.type for child in condition] == ["negated_command"]
        # After `!`, a bare `exit` would end with 0.
        if negation and self._rethrows(body) and FAILS.match(source(body[-1])):
            return [(partial(self._rethrown, condition[0].named_children[0]), body), *others]
        return [(partial(self._condition, own[:then], node), own[then:]), *others]

    def _rethrown(self, node: Node) -> Piece:
        with self.state.having(deciding=True, final=True, errexit=False):
            return negated(self.statement(node))

    def _case(self, node: Node) -> Piece:
        subject, branches = field(node, "value"), list[Branch]()
        self.commands.substitute(subject)
        for item in (child for child in node.named_children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            matches = partial(self.state.conditions(node).matches, subject, patterns)
            branches.append((matches, [child for child in item.children if child not in patterns]))
        piece = self._branches(branches)
        return Piece(f"{{ subject=$?; {piece.script}; }}") if "$subject" in piece.script else piece

    def _branches(self, branches: Sequence[Branch]) -> Piece:
        state, arms, ends = self.state, list[tuple[Piece, Piece]](), []
        printed: set[str] = set()
        ways: list[tuple[Piece, Sequence[Site]]] = []
        for decide, body in branches:
            condition = decide()
            if condition.truth is False:
                continue
            reacting = state.reacts_to(condition) or any(state.reacts_to(earlier) for earlier, _ in arms)
            before, scope = dict(state.variables.values), state.scope
            doubtful, sites = state.conditional or bool(arms) or not condition.truth, len(state.sites)
            with state.having(conditional=doubtful, reacting=reacting, deciding=False):
                arms.append((condition, self.block(body)))
            ways.append((arms[-1][1], state.sites[sites:]))
            if not arms[-1][1].ends:
                ends.append((state.variables.values, state.scope))
            printed.add(state.printed)
            state.variables.values, state.scope = before, scope
            if condition.truth:
                break
        else:
            ends.append((dict(state.variables.values), state.scope))
            ways.append((SUCCESS, []))
        state.may_skip([condition for condition, _ in arms], ways)
        state.variables.merge([values for values, _ in ends])
        state.printed = printed.pop() if len(printed) == 1 else UNKNOWN
        folders = {scope.directory for _, scope in ends} or {state.scope.directory}
        state.scope = replace(state.scope, directory=folders.pop() if len(folders) == 1 else None)
        if all(body == SUCCESS and not holds_site(condition.script) for condition, body in arms):
            return SUCCESS
        clauses = "; elif ".join(f"{when.script}; then {body.script}" for when, body in arms)
        return Piece(f"if {clauses}; fi", ends=not ends)
