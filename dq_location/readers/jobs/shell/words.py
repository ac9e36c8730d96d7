"""Variables, and what the shell expands a word to."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from math import prod

from tree_sitter import Node

from dq_location.model.job import UNKNOWN
from dq_location.readers.jobs.record import RESULT
from dq_location.readers.jobs.shell.syntax import source

# Ways that one command can be spelled before its variables count as unknown.
MAX_SPELLINGS = 16
MAX_VALUE_LENGTH = 100_000
PARAMETER = re.compile(r"\$\{?(#(?=\w))?(\w+|[@*?!#$-])(?:\[([^\]]*)\])?(:?[-+=?]|[^}])?(.*?)\}?", re.DOTALL)
_LITERAL = re.compile(r"[\w./:=+,-]+")
_NAME = re.compile(r"\$\{?#?(\w+|[@*#])")
_ESCAPED = re.compile(r"\\(?:\n|(.))")
_ESCAPED_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')
# Separates the fields of one word.
_BREAK = "\0"

# An array; a scalar has one element.
Value = tuple[str, ...]


def counted(bounds: Sequence[str]) -> list[str]:
    """What `seq` and `{1..3}` give.

    >>> counted(["2"]), counted(["0", "1"]), counted(["1", "5000"])
    (['1', '2'], ['0', '1'], ['…'])
    """
    if len(bounds) not in (1, 2) or not all(re.fullmatch(r"[0-9]{1,2}", bound) for bound in bounds):
        return [UNKNOWN]
    return [str(number) for number in range(int(bounds[0]) if bounds[1:] else 1, int(bounds[-1]) + 1)]


def _unescaped(text: str, escape: re.Pattern[str]) -> str:
    return escape.sub(r"\1", text) if "\\" in text else text


@dataclass
class Variables:
    # Each value that a variable may hold, after branches that the files do not decide.
    values: dict[str, tuple[Value, ...]]
    exported: set[str]
    # Those whose true value the skeleton also holds.
    modelled: set[str] = field(default_factory=set)
    # Those that have been given a process id or a status, which only the skeleton knows.
    saved: set[str] = field(default_factory=set)
    # Those whose value may depend on how a test ended.
    telling: set[str] = field(default_factory=set)
    # What each command substitution printed when it was last followed.
    printed: dict[int, str] = field(default_factory=dict)

    def assign(self, name: str, values: Iterable[Value]) -> None:
        distinct = tuple(dict.fromkeys(values))
        size = sum(len(part) + 1 for value in distinct for part in value)
        self.values[name] = (
            distinct if len(distinct) <= MAX_SPELLINGS and size < MAX_VALUE_LENGTH else ((UNKNOWN,),)
        )

    def merge(self, branches: Sequence[Mapping[str, tuple[Value, ...]]]) -> None:
        """After branches of which any may have run. A variable that a branch never set counts as empty."""
        for name in {name for branch in branches for name in branch}:
            held = [branch.get(name, (("",),)) for branch in branches]
            if held.count(self.values.get(name, ())) < len(held):
                self.assign(name, chain.from_iterable(held))

    def environment(self) -> dict[str, str]:
        held = {name: self.values[name] for name in sorted(self.exported) if name in self.values}
        return {name: " ".join(values[0]) if len(values) == 1 else UNKNOWN for name, values in held.items()}

    def spellings(self, nodes: Sequence[Node], *, split: bool = True) -> list[Value]:
        """Each list of words that the nodes may expand to."""
        texts = tuple(map(source, nodes))
        if all(map(_LITERAL.fullmatch, texts)):
            return [texts]
        used = {"@" if name.isdigit() or name in "*#" else name for name in _NAME.findall(" ".join(texts))}
        names = sorted(used & self.values.keys())
        choices = [self.values[name] for name in names]
        if prod(map(len, choices)) > MAX_SPELLINGS:
            choices = [values if len(values) == 1 else ((UNKNOWN,),) for values in choices]
        found = []
        for chosen in product(*choices):
            expansion = _Expansion(self, dict(zip(names, chosen, strict=True)))
            found.append(tuple(word for node in nodes for word in expansion.fields(node, split=split)))
        return list(dict.fromkeys(found))

    def tell(self, nodes: Sequence[Node]) -> bool:
        return any(name in self.telling for node in nodes for name in _NAME.findall(source(node)))

    def text(self, node: Node) -> str:
        """The one text that a word stands for."""
        spelled = self.spellings([node], split=False)
        return spelled[0][0] if len(spelled) == 1 else UNKNOWN


@dataclass
class _Expansion:
    variables: Variables
    chosen: Mapping[str, Value]

    def fields(self, node: Node, *, split: bool) -> list[str]:
        text = "".join(self._parts(node, quoted=not split))
        if not split:
            return [text.replace(_BREAK, " ")]
        is_empty_string = not text and node.type in ("string", "raw_string") and "@" not in source(node)
        return [""] if is_empty_string else [word for word in text.split(_BREAK) if word]

    def _parts(self, node: Node, *, quoted: bool) -> Iterator[str]:
        text = source(node)
        match node.type:
            case "raw_string" | "ansi_c_string":
                yield text.removeprefix("$")[1:-1]
            case "string":
                yield from self._quoted(node)
            case "concatenation" | "command_name":
                for child in node.children:
                    yield from self._parts(child, quoted=quoted)
            case "simple_expansion" | "expansion" | "command_substitution":
                value = self._value(node, quoted=quoted)
                yield value if quoted else re.sub(r"\s+", _BREAK, value)
            case "brace_expression":
                yield _BREAK.join(counted(re.findall(r"\d+", text)))
            case "arithmetic_expansion" | "process_substitution":
                yield UNKNOWN
            case _:
                yield _unescaped(text, _ESCAPED)

    def _quoted(self, node: Node) -> Iterator[str]:
        """The grammar leaves white space out of a string's children, so its text is cut by position."""
        raw, position = node.text or b"", 1
        for child in node.named_children:
            if child.type != "string_content":
                lead = len(source(child)) - len(source(child).lstrip())
                start = child.start_byte - node.start_byte + lead
                yield _unescaped(raw[position:start].decode(), _ESCAPED_IN_QUOTES)
                yield from self._parts(child, quoted=True)
                position = child.end_byte - node.start_byte
        yield _unescaped(raw[position:-1].decode(), _ESCAPED_IN_QUOTES)

    def _value(self, node: Node, *, quoted: bool) -> str:
        if node.type == "command_substitution":
            return self.variables.printed.get(node.id, UNKNOWN)
        if not (parts := PARAMETER.fullmatch(source(node).strip())):
            return UNKNOWN
        length, name, index, operator, rest = parts.groups()
        value = self._lookup(name, index, measured=bool(length))
        if operator in (":-", "-", ":=", "="):
            # `"${NAME:-}"` only keeps `set -u` quiet about a variable that the runner may well set.
            if value is None and quoted and not rest and not name.isdigit():
                return UNKNOWN
            # What the files do not set is taken to have its declared default.
            unset = value is None or (not value and ":" in operator)
            return self._operand(node, rest) if unset else value or ""
        if operator in (":+", "+"):
            return self._operand(node, rest) if value else ""
        if operator in (None, ":?", "?") and value is not None:
            return value
        return "" if name.isdigit() and not operator else UNKNOWN

    def _lookup(self, name: str, index: str | None, *, measured: bool) -> str | None:
        if name in ("?", "PIPESTATUS"):
            return RESULT
        positional = name.isdigit() or name in "@*#"
        array = self.chosen.get("@" if positional else name)
        if array is None or (array == (UNKNOWN,) and not positional):
            return None if array is None else UNKNOWN
        if name in "@*#":
            return str(len(array) - 1) if name == "#" else _BREAK.join(array[1:])
        if index in ("@", "*"):
            return str(len(array)) if measured else _BREAK.join(array)
        place = name if positional else index or "0"
        if measured or not place.isdigit():
            return UNKNOWN
        return next(iter(array[int(place) :]), None)

    def _operand(self, node: Node, rest: str) -> str:
        words = node.named_children[1:] if rest else []
        return "".join(part for word in words for part in self._parts(word, quoted=True))
