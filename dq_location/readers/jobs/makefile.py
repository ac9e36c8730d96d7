"""A Makefile's variables and rules."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Location, Span
from dq_location.readers.jobs.conditions import switch
from dq_location.readers.jobs.scope import MAX_DEPTH, Scope
from dq_location.readers.jobs.shell.output import printed_by

_ASSIGNMENT = re.compile(r"(?:(export|override)\s+)?([\w.-]+)\s*(\?|\+|!|:{0,3})=\s*(.*)", re.DOTALL)
_RULE = re.compile(
    r"(?P<targets>[^:=#\t][^:=#]*?)\s*(?P<colons>::?)(?!=)(?P<needs>[^;#]*)(?:;(?P<recipe>.*)|#.*)?",
    re.DOTALL,
)
_CONDITION = re.compile(r"(else\s+)?if(n?)(eq|def)\s*(.*)")
_MAX_EXPANSION = 100_000


@dataclass
class Rule:
    span: Span
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[tuple[str, Span]] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # The target has been named again with one colon, so a recipe that follows replaces the one before.
    restated: bool = False

    def add(self, line: str, span: Span) -> None:
        self.recipe = [*([] if self.restated else self.recipe), (line, span)]
        self.restated = False


class _Branch(NamedTuple):
    """Of a conditional that is still open."""

    read: bool
    # It, or one before it, is sure to be the one.
    taken: bool
    switch: Location | None


@dataclass
class Makefile:
    scope: Scope
    # Those of the command line, which no assignment changes.
    overrides: Mapping[str, str]
    variables: dict[str, str] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    rules: dict[str, Rule] = field(default_factory=dict)
    # The recipe lines that count only under a variable which the files do not set.
    switched: dict[Span, list[Location]] = field(default_factory=dict)
    _read: set[str] = field(default_factory=set)

    def read(self, file: str) -> None:
        if file in self._read:
            return
        self._read.add(file)
        current: list[Rule] = []
        branches: list[_Branch] = []
        lines = _logical_lines(self.scope.text(file), file)
        for raw, span in lines:
            line = re.sub(r"\s*\\\n\s*", " ", raw).strip()
            is_recipe = raw.startswith("\t") and bool(current)
            if (not is_recipe and self._conditional(line, span, branches)) or not all(
                b.read for b in branches
            ):
                continue
            if is_recipe:
                self.switched[span] = [branch.switch for branch in branches if branch.switch]
                for rule in current:
                    rule.add(raw[1:].replace("\n\t", "\n"), span)
            elif line.startswith("define "):
                body = iter(lambda: next(lines, ("endef", None))[0].strip(), "endef")
                self.variables[line.split()[1]] = "\n".join(body)
            elif line and not line.startswith("#"):
                current = self._statement(line, span, undecided=any(it.switch for it in branches))

    def expand(self, text: str, local: Mapping[str, str], depth: int = 0) -> str:
        pieces, position = [], 0
        while (start := text.find("$", position)) != -1:
            self.scope.reading.spend()
            end = _reference_end(text, start)
            name = text[start + 2 : end - 1] if end - start > 2 else text[start + 1 : end]
            pieces += [text[position:start], "$" if name == "$" else self._value(name, local, depth + 1)]
            position = end
        expanded = "".join(pieces) + text[position:]
        return expanded if len(expanded) < _MAX_EXPANSION else UNKNOWN

    def _value(self, reference: str, local: Mapping[str, str], depth: int) -> str:
        if depth > MAX_DEPTH:
            return UNKNOWN
        function, _, rest = reference.partition(" ")
        if rest:
            arguments = [self.expand(part, local, depth).strip() for part in re.split(r",(?![^()]*\))", rest)]
            match function, arguments:
                case "call", [name, *given]:
                    numbered = {str(place): value for place, value in enumerate(given, 1)}
                    return self._value(name, {**local, **numbered}, depth)
                case "if", [condition, then, *otherwise]:
                    # It asks whether an option was given, and the files give none.
                    return then if condition.strip(UNKNOWN) else "".join(otherwise)
                case "or" | "strip", _:
                    return next(filter(None, arguments), "")
                case "shell", [command] if command:
                    return printed_by(command.split(), self.scope) or UNKNOWN
            return UNKNOWN
        name = self.expand(reference, local, depth)
        defaults = {"MAKE": "make", "CURDIR": self.scope.absolute("."), "PWD": self.scope.absolute(".")}
        for known in (self.overrides, local, self.variables, self.scope.environment, defaults):
            if name in known:
                return self.expand(known[name], local, depth)
        # An option that nobody passes is empty; any other name may come from the runner's environment.
        return "" if re.search(r"^\d|ARG|FLAG|OPT|EXTRA", name, re.IGNORECASE) else UNKNOWN

    def _conditional(self, line: str, span: Span, branches: list[_Branch]) -> bool:
        condition = _CONDITION.fullmatch(line)
        if line.split()[:1] == ["endif"]:
            del branches[-1:]
        elif condition or line == "else":
            _, taken, undecided = branches.pop() if line.startswith("else") and branches else (0, False, None)
            holds = self._holds(condition[3], condition[4]) if condition else True
            holds = holds if holds is None or not condition else holds != bool(condition[2])
            undecided = switch(line, span) if holds is None else undecided
            branches.append(_Branch(not taken and holds is not False, taken or bool(holds), undecided))
        else:
            return False
        return True

    def _holds(self, kind: str, text: str) -> bool | None:
        if kind == "def":
            return self._value(text.strip(), {}, 0) not in ("", UNKNOWN)
        sides = [self.expand(side, {}).strip(" \"'") for side in text.strip()[1:-1].split(",", 1)]
        return None if len(sides) != 2 or UNKNOWN in "".join(sides) else sides[0] == sides[1]

    def _statement(self, line: str, span: Span, *, undecided: bool) -> list[Rule]:
        first, *rest = line.split()
        if assignment := _ASSIGNMENT.fullmatch(line):
            self._assign(assignment, self.variables)
        elif first in ("include", "-include", "sinclude"):
            for name in self.expand(" ".join(rest), {}).split():
                if (file := self.scope.resolve(name)) and file in self.scope.tree:
                    self.read(file)
        elif first == "export":
            self.exported.update(rest or ["*"])
        elif rule := _RULE.fullmatch(line):
            rules = [
                self.rules.setdefault(name, Rule(span)) for name in self.expand(rule["targets"], {}).split()
            ]
            own = _ASSIGNMENT.fullmatch(rule["needs"].strip())
            for one in rules:
                if own:
                    self._assign(own, one.variables)
                else:
                    one.prerequisites += self.expand(rule["needs"], {}).replace("|", " ").split()
                    one.restated = rule["colons"] == ":" and not undecided
                    if rule["recipe"]:
                        one.add(rule["recipe"].strip(), span)
            return rules
        return []

    def _assign(self, assignment: re.Match[str], variables: dict[str, str]) -> None:
        keyword, name, operator, value = assignment.groups()
        value = re.sub(r"\s*(?<!\\)#.*", "", value)
        self.exported.update([name] if keyword == "export" else [])
        if operator == "+":
            variables[name] = f"{variables.get(name, '')} {value}".strip()
        elif operator == "!":
            variables[name] = UNKNOWN
        elif operator.startswith(":"):
            variables[name] = self.expand(value, {}).replace("$", "$$")
        elif operator != "?" or (name not in variables and name not in self.scope.environment):
            variables[name] = value


def _logical_lines(text: str, file: str) -> Iterator[tuple[str, Span]]:
    number = 1
    for line in re.split(r"(?<!\\)\n", text):
        yield line, Span(file, number)
        number += line.count("\n") + 1


def _reference_end(text: str, start: int) -> int:
    opening = text[start + 1 : start + 2]
    if opening not in ("(", "{"):
        return start + 2
    depth = 0
    for place in range(start + 1, len(text)):
        depth += (text[place] == opening) - (text[place] == {"(": ")", "{": "}"}[opening])
        if depth == 0:
            return place + 1
    return len(text)
