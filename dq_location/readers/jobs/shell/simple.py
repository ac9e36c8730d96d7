"""Simple commands: assignments, functions, and the builtins that steer a script."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from tree_sitter import Node

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.jobs.record import RESULT
from dq_location.readers.jobs.scope import MAX_DEPTH, ROOT, TooMuch
from dq_location.readers.jobs.shell import syntax
from dq_location.readers.jobs.shell.programs import Programs
from dq_location.readers.jobs.shell.sketch import FALSE, SUCCESS, TRUE, Piece, alias, sketch
from dq_location.readers.jobs.shell.state import ASSIGNED, State, holds_site
from dq_location.readers.jobs.shell.syntax import outermost, source
from dq_location.readers.jobs.shell.words import Value
from dq_location.readers.vocabulary import unread_word

_ENVIRONMENT_FILE = re.compile(r"(^|/)(activate|\.?env(\.\w+)?|\.?(bashrc|profile|bash_profile))$")
# The grammar takes these for programs where it has lost its way, as after `!`.
_RESERVED = frozenset({"{", "}", "if", "then", "fi", "for", "while", "do", "done", "case", "esac"})
_SUBSTITUTES = re.compile(r"[$<>]\(|`")
# After these, the shell reads its commands and runs none.
_STOPPING = ("noexec", "onecmd")
_OPTIONS = {"errexit": "e", "errtrace": "E"}


@dataclass
class Commands:
    state: State
    block: Callable[[Iterable[Node]], Piece]
    script: Callable[[str, Span], Piece]
    programs: Programs
    _traps: list[tuple[int, str, Span]] = field(default_factory=list)

    def simple(self, node: Node) -> Piece:
        if node.type == "variable_assignment":
            return self._assignment(node)
        if node.type == "declaration_command":
            return self._declaration(node)
        if node.type == "unset_command":
            return self._unset([source(name) for name in node.named_children])
        return self._command(node) if node.type == "command" else SUCCESS

    def substitute(self, node: Node) -> list[str]:
        """Follows each `$(...)`, and returns the skeletons of those that reach a test."""
        state, found = self.state, list[str]()
        if not _SUBSTITUTES.search(source(node)):
            return found
        # `set -e` does not reach inside, so only the last status there counts.
        final = state.final or (state.errexit and not state.unless_last)
        for inner in outermost(node, "command_substitution", "process_substitution"):
            with state.subshell(), state.having(printed=UNKNOWN, deciding=False, errexit=False, final=final):
                script = self.block(inner.named_children).script
                state.variables.printed[inner.id] = RESULT if holds_site(script) else state.printed
            if holds_site(script):
                found.append(f"$( {script} )")
        return found

    def enter(self, folder: str) -> None:
        scope = self.state.scope = self.state.scope.cd(folder)
        self.state.variables.assign("PWD", [(scope.absolute("."),)])

    def define_traps(self) -> None:
        """A handler sees the variables as they are later on, so it is read last."""
        for number, handler, span in self._traps[:]:
            with self.state.having(conditional=True):
                for name in self.state.variables.modelled & self.state.variables.values.keys():
                    self.state.variables.assign(name, [(UNKNOWN,)])
                self.state.definitions[number] = script = self.script(handler, span).script
            if script != SUCCESS.script:
                self.state.trap = Location(span, "this trap takes the place of the failure")

    def _assignment(self, node: Node) -> Piece:
        variables, name = self.state.variables, source(syntax.field(node, "name"))
        value, appends = node.child_by_field_name("value"), node.children[1].type == "+="
        tested = self.substitute(value) if value else []
        if "[" in name:
            self.state.lose(name.partition("[")[0])
            return Piece(f"output={''.join(tested)}") if tested else SUCCESS
        if self.state.reacting:
            variables.telling.add(name)
        is_array = value is not None and value.type == "array"
        words = value.named_children if value and is_array else [value] if value else []
        sketches = [sketch(word, variables) for word in words]
        values = variables.spellings(words, split=is_array) if value else [("",)]
        if None in sketches and self.state.reacting and not is_array:
            values = [(RESULT,)]
        if appends:
            held = variables.values.get(name, ((),))
            values = [(*a, *b) if is_array else ("".join(a + b),) for a in held for b in values]
        variables.assign(name, values)
        if tested or (None in sketches and not is_array):
            variables.modelled.discard(name)
            return Piece(f"output={''.join(tested)}") if tested else SUCCESS
        variables.modelled.add(name)
        spelled = " ".join(f'"{"unknown" if word is None else word}"' for word in sketches)
        if "$!" in spelled or "$?" in spelled:
            variables.saved.add(name)
        operator = "+=" if appends else "="
        return Piece(alias(name) + operator + (f"({spelled})" if is_array else spelled))

    def _unset(self, names: Sequence[str]) -> Piece:
        variables = self.state.variables
        for name in names:
            variables.values.pop(name, None)
        kept = " ".join(f'{alias(name)}=""' for name in names if name in variables.modelled)
        return Piece(kept) if kept else SUCCESS

    def _declaration(self, node: Node) -> Piece:
        keyword, state = node.children[0].type, self.state
        with state.suspecting(node, f"`{keyword}` succeeds whatever its `$(...)` does"):
            pieces = [self._assignment(part) for part in node.children if part.type == "variable_assignment"]
        if keyword == "export":
            names = (part.child_by_field_name("name") or part for part in node.named_children)
            state.variables.exported.update(map(source, names))
        kept = " ".join(piece.script for piece in pieces if piece != SUCCESS)
        keyword = "local" if keyword == "local" and state.scope.depth else "export"
        return Piece(f"{keyword} {kept}") if kept else SUCCESS

    def _command(self, node: Node) -> Piece:
        state, given = self.state, self.programs.take_input()
        for string in (part for part in node.children if part.type == "herestring_redirect"):
            given = replace(given, piped=state.variables.text(string.children[-1]))
        with state.suspecting(node, "a command's own status replaces that of its `$(...)`"):
            tested = self.substitute(node)
        prefix = [part for part in node.children if part.type == "variable_assignment"]
        words = [syntax.field(node, "name"), *node.children_by_field_name("argument")]
        if source(words[0]) in _RESERVED:
            raise SyntaxError(f"line {state.span(node).line} cannot be parsed")
        if not source(words[0]):
            return Piece("; ".join(self._assignment(assignment).script for assignment in prefix) or ":")
        spellings = [argv for argv in state.variables.spellings(words) if argv]
        programs = {argv[0] for argv in spellings}
        if programs == {"true", "false"} and (flag := sketch(words[0], state.variables)):
            return Piece(f'[ "{flag}" = true ]')
        piece = self._builtin(node, spellings, words) if spellings else SUCCESS
        if piece is None:
            with state.subshell():
                for assignment in prefix:
                    self._assignment(assignment)
                    state.variables.exported.add(source(assignment.children[0]))
                piece = self.programs.start(node, spellings, given)
        return Piece(f"{{ : {' '.join(tested)}; {piece.script}; }}") if tested else piece

    def _builtin(self, node: Node, spellings: Sequence[Value], words: Sequence[Node]) -> Piece | None:
        state, span = self.state, self.state.span(node)
        name, *arguments = (a[0] if len(set(a)) == 1 else UNKNOWN for a in zip(*spellings, strict=False))
        if name in state.functions:
            return self._function(name, span, spellings, words[1:])
        match name:
            case "true" | ":" | "false":
                return FALSE if name == "false" else TRUE
            case "exit" | "return" | "wait":
                return self._with_status(name, words[1:], span)
            case "break" | "continue":
                return Piece(name)
            case "test" | "[":
                return state.conditions(node).test(words[1 : -1 if name == "[" else None])
            case "set":
                return self._set(arguments, span)
            case "shopt" if "inherit_errexit" in arguments:
                return Piece("shopt -s inherit_errexit")
            case "trap" if signals := {"EXIT", "0", "ERR"}.intersection(map(str.upper, arguments[1:])):
                return self._trap(arguments[0], signals, span)
            case "let":
                return state.arithmetic_command(" ".join(arguments))
            case "source" | "." if arguments:
                return self._source(span, arguments[0], [argv[1:] for argv in spellings])
            case "eval":
                return self._evaluated([" ".join(argv[1:]) for argv in spellings], span)
        return self._bookkeeping(name, arguments)

    def _trap(self, handler: str, signals: set[str], span: Span) -> Piece:
        state = self.state
        call = state.define(":")
        if handler != "-":
            self._traps.append((len(state.definitions) - 1, handler, span))
        if "ERR" in signals:
            # It may have run by the time that any later line reads what it assigns.
            code = source(state.functions[handler][0]) if handler in state.functions else handler
            for name in ASSIGNED.findall(code):
                state.variables.assign(name, [*state.variables.values.get(name, ()), (UNKNOWN,)])
                state.variables.telling.add(name)
        return Piece(f"trap {call.script} {' '.join(sorted(signals))}")

    def _bookkeeping(self, name: str, arguments: list[str]) -> Piece | None:
        state, variables = self.state, self.state.variables
        operands = [argument for argument in arguments if not argument.startswith("-")]
        if name == "popd" or (name, *arguments) == ("cd", "-"):
            state.scope = replace(state.scope, directory=state.folders.pop() if state.folders else None)
            self.enter(".")
        elif name in ("cd", "pushd"):
            state.folders.append(state.scope.directory)
            self.enter(operands[0] if operands else "~")
        elif name == "shift":
            count = int(operands[0]) if operands and operands[0].isdecimal() else 1
            variables.assign("@", [(given[0], *given[1 + count :]) for given in variables.values["@"]])
        elif name in ("read", "getopts", "mapfile"):
            for variable in operands:
                state.lose(variable)
            return state.coin() if state.deciding else SUCCESS
        elif name == "printf" and arguments[:1] == ["-v"] and operands:
            state.lose(operands[0])
        else:
            return None
        return SUCCESS

    def _with_status(self, name: str, words: Sequence[Node], span: Span) -> Piece:
        status = sketch(words[0], self.state.variables) if words else ""
        if status is None:
            self.state.scope.job.observe(span, "this status is only known at run time")
            status = "" if name == "wait" else "0"
        return Piece(f"{name} {status}".strip(), ends=name != "wait")

    def _set(self, arguments: Sequence[str], span: Span) -> Piece:
        state, kept = self.state, []
        for flag, following in zip(arguments, [*arguments[1:], ""], strict=False):
            if flag == "--":
                given = arguments[arguments.index("--") + 1 :]
                state.variables.assign("@", [(state.variables.values["@"][0][0], *given)])
                break
            if flag[:1] in ("-", "+"):
                letters = flag[1:] + (_OPTIONS.get(following, "") if "o" in flag else "")
                if flag[0] == "-" and ({"n", "t"}.intersection(letters) or following in _STOPPING):
                    state.scope = state.scope.unsure_of([unread_word(flag, span, "option of `set`")])
                kept += [flag[0] + letter for letter in "eE" if letter in letters]
                state.errexit = flag[0] == "-" if "e" in letters else state.errexit
                if "o" in flag and following == "pipefail":
                    kept.append(f"{flag[0]}o pipefail")
                    state.pipefail = flag[0] == "-"
        return Piece(f"set {' '.join(kept)}") if kept else SUCCESS

    def _source(self, span: Span, path: str, spellings: Sequence[Value]) -> Piece:
        state = self.state
        file = state.scope.find(path)
        if file is None:
            if not _ENVIRONMENT_FILE.search(path):
                state.unread = Location(span, "this sourced file is not in the repository")
            return SUCCESS
        before = state.variables.values["BASH_SOURCE"]
        state.variables.assign("BASH_SOURCE", [(f"{ROOT}/{file}",)])
        given = [argv for argv in spellings if argv[1:]]
        text = state.scope.text(file)
        piece = self._called(span, f"sources {file}", given, lambda: self.script(text, Span(file)))
        state.variables.values["BASH_SOURCE"] = before
        return piece

    def _evaluated(self, texts: Sequence[str], span: Span) -> Piece:
        """`eval` of a text that may have been put together in several ways, of which one runs."""
        *others, last = (self._called(span, "", [], partial(self.script, text, span)) for text in texts)
        arms = "".join(f"if {self.state.coin().script}; then {other.script}; else " for other in others)
        return Piece(arms + last.script + "; fi" * len(others))

    def _function(self, name: str, span: Span, spellings: Sequence[Value], words: Sequence[Node]) -> Piece:
        """A status that is handed to a function, as in `check $?`, is an argument in the skeleton too."""
        (body, origin), modelled = self.state.functions[name], self.state.variables.modelled
        sketches = [sketch(word, self.state.variables) or "" for word in words]
        statuses = {str(place) for place, word in enumerate(sketches, 1) if "$" in word}
        aligned = all(len(argv) == len(words) + 1 for argv in spellings) and "shift" not in source(body)
        outer = set(filter(str.isdigit, modelled))
        modelled -= outer
        modelled |= statuses if aligned else set()
        with self.state.having(origin=origin):
            call = self._called(span, f"calls {name}", spellings, lambda: self.block([body]))
        modelled -= statuses
        modelled |= outer
        if not statuses or call == SUCCESS:
            return call
        return Piece(" ".join([call.script, *(f'"{word}"' for word in sketches)]))

    def _called(self, span: Span, note: str, spellings: Sequence[Value], body: Callable[[], Piece]) -> Piece:
        """Inlines one call as a function of the skeleton, where `return` and `set -e` mean the same."""
        state = self.state
        outer, arguments = state.scope, state.variables.values["@"]
        if outer.depth >= MAX_DEPTH:
            raise TooMuch(f"its calls are nested deeper than the limit of {MAX_DEPTH}")
        state.scope = outer.via(span, note) if note else replace(outer, depth=outer.depth + 1)
        if spellings:
            state.variables.assign("@", [(arguments[0][0], *argv[1:]) for argv in spellings])
        with state.having(deciding=False):
            piece = body()
        state.scope = replace(state.scope, chain=outer.chain, depth=outer.depth)
        if spellings:
            state.variables.values["@"] = arguments
        if not re.search(r"[a-z@]", piece.script):
            return state.coin() if state.deciding else SUCCESS
        return state.define(piece.script)
