"""Expands the `@` macros that need no Python. Any other leaves a gap."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import count

from msgspec import Struct, field
from sqlglot import exp

from dq_location.model.query import GAP
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.sqlmesh.syntax import Piece, piece
from dq_location.sql.parse import MAX_SQL_CHARACTERS, Untranslatable, parse

MAX_NESTING = 40
MAX_EXPANSIONS = 20_000

_MACRO = re.compile(r"(?<!@)@(?:\{(\w+)\}|([A-Za-z_]\w*)(\()?)")
_QUOTED_NAME = re.compile(r"""("[^"\n]*?|`[^`\n]*?)@\{(\w+)\}""")
_TABLE = re.compile(r'[\w"`-]+(\.[\w"`-]+)+')
_TEMPLATE_STRING = re.compile(r"@('[^']*')")


class Macros(Struct, frozen=True):
    dialect: str
    # By lower-case name, as SQL text.
    variables: Mapping[str, str]
    functions: Mapping[str, Piece] = {}
    gaps: list[str] = []
    depth: int = 0
    # Counts the macros expanded, here and in every nested expansion.
    expansions: Iterator[int] = field(default_factory=lambda: count(1))

    def given(self, variables: Mapping[str, str]) -> "Macros":
        return replace(self, variables={**self.variables, **variables})

    def define(self, statement: Piece) -> "Macros":
        """After `@DEF(name, value)`."""
        arguments = statement.rest.items()
        if len(arguments) != 2:
            raise Untranslatable("@DEF needs a name and a value")
        name, value = arguments
        if _lambda(value):
            return replace(self, functions={**self.functions, name.word: value})
        return self.given({name.word: self.expand(value)})

    def expand(self, source: Piece) -> str:
        if "@" not in source.text:
            return source.text
        if self.depth > MAX_NESTING:
            raise Untranslatable(f"macros nest deeper than the limit of {MAX_NESTING}")
        inner = replace(self, depth=self.depth + 1)
        text, position = "", 0
        while found := _MACRO.search(source.mask, position):
            text += source.text[position : found.start()]
            end = source.closing(found.end() - 1) if found[3] else None
            position = found.end() if end is None else end + 1
            name = (found[1] or found[2]).lower()
            if end is not None:
                text += inner._call(name, source.cut(found.end(), end).split(","))
            else:
                value = self.variables.get(name) or self._gap(name)
                in_name = found[1] or re.match(r"[\w.]", text[-1:]) or source.mask.startswith(".", position)
                text += value.strip("'") if in_name else value
            if len(text) > MAX_SQL_CHARACTERS or next(self.expansions) > MAX_EXPANSIONS:
                raise Untranslatable(f"macros expand past the limit of {MAX_EXPANSIONS:,} calls, or of size")
        return self._inside_quotes(text + source.text[position:])

    def _inside_quotes(self, text: str) -> str:
        def bare(name: str) -> str:
            return (self.variables.get(name.lower()) or self._gap(name)).strip("'")

        text = _QUOTED_NAME.sub(lambda found: found[1] + bare(found[2]), text)
        spans = {found.start() for found in re.finditer("@'", piece(text, Span(""), self.dialect).mask)}
        return _TEMPLATE_STRING.sub(
            lambda s: _MACRO.sub(lambda m: bare(m[1] or m[2]), s[1]) if s.start() in spans else s[0], text
        )

    def _call(self, name: str, arguments: list[Piece]) -> str:
        result = None
        if name in self.functions:
            result = self._apply(self.functions[name], [self.expand(argument) for argument in arguments])
        elif name in _BUILT_IN and len(arguments) >= _BUILT_IN[name][0]:
            result = _BUILT_IN[name][1](self, arguments)
        return self._gap(name) if result is None else result

    def _gap(self, name: str) -> str:
        self.gaps.append(f"@{name}")
        return GAP

    def _apply(self, function: Piece, values: list[str]) -> str | None:
        parts = _lambda(function)
        if not parts or len(parts[0]) != len(values):
            return None
        names, body = parts
        # A parameter may be written with or without its "@".
        bare = re.compile(rf"(?<![@\w{{])({'|'.join(map(re.escape, names))})\b", re.IGNORECASE)
        text = body.text
        for found in reversed(list(bare.finditer(body.mask))):
            text = f"{text[: found.start()]}@{text[found.start() :]}"
        return self.given(dict(zip(names, values, strict=True))).expand(piece(text, body.span, self.dialect))

    def _members(self, listed: Piece) -> list[str] | None:
        text = self.expand(listed)
        members = piece(text, listed.span, self.dialect).items()
        if len(members) == 1:
            members = members[0].split(",")
        return None if GAP in text else [member.text for member in members]

    def _each(self, arguments: list[Piece]) -> str | None:
        members = self._members(arguments[0])
        results = [self._apply(arguments[-1], [member]) for member in members or ()]
        return None if members is None or None in results else ", ".join(filter(None, results))

    def _reduce(self, arguments: list[Piece]) -> str | None:
        members = self._members(arguments[0]) or []
        result = members[0] if members else None
        for member in members[1:]:
            result = result and self._apply(arguments[-1], [result, member])
        return result

    def _folded(self, expression: Piece) -> exp.Expr:
        from sqlglot.optimizer.simplify import simplify

        folded: exp.Expr = simplify(parse(self.expand(expression), self.dialect))
        return folded

    def _eval(self, arguments: list[Piece]) -> str | None:
        value = self._folded(arguments[0])
        return value.sql(self.dialect) if isinstance(value, exp.Boolean) or value.is_number else None

    def _if(self, arguments: list[Piece]) -> str | None:
        decided = self._folded(arguments[0])
        if not isinstance(decided, exp.Boolean):
            return None
        branch = arguments[1:2] if decided.this else arguments[2:3]
        return self.expand(branch[0]) if branch else ""

    def _var(self, arguments: list[Piece]) -> str:
        default = self.expand(arguments[1]) if arguments[1:] else "NULL"
        return self.variables.get(arguments[0].value.lower(), default)

    def _joined(self, arguments: list[Piece], operator: str) -> str:
        terms = [f"({term})" for term in map(self.expand, arguments) if term.lower() not in ("", "null")]
        return f"({f' {operator} '.join(terms) or 'true'})"

    def _surrogate_key(self, arguments: list[Piece]) -> str:
        fields = [self.expand(argument) for argument in arguments if ":=" not in argument.mask]
        text = exp.DataType.build("text").sql(self.dialect)
        parts = ", '|', ".join(f"coalesce(cast({name} as {text}), '_null_')" for name in fields)
        return f"md5(concat({parts}))"

    def _safe_div(self, arguments: list[Piece]) -> str:
        return f"({self.expand(arguments[0])}) / nullif({self.expand(arguments[1])}, 0)"

    def _safe(self, arguments: list[Piece], operator: str) -> str:
        fields = [f"({self.expand(argument)})" for argument in arguments]
        missing = " and ".join(f"{name} is null" for name in fields)
        result = f" {operator} ".join(f"coalesce({name}, 0)" for name in fields)
        return f"case when {missing} then null else {result} end"

    def _union(self, arguments: list[Piece]) -> str | None:
        """SQLMesh lines the columns up by name. One that starts with a condition is not followed."""
        kind = arguments[0].value.lower() if arguments[0].text.startswith("'") else ""
        members = [self._members(argument) for argument in arguments[bool(kind) :]]
        tables = [table for each in members for table in each or [""]]
        if not all(_TABLE.fullmatch(table) for table in tables):
            return None
        return f" union {kind or 'all'} by name ".join(f"select * from {table}" for table in tables)

    def _deduplicate(self, arguments: list[Piece]) -> str:
        key = ", ".join(map(self.expand, arguments[1].items()))
        order = ", ".join(term.value for term in arguments[2].items())
        first = f"row_number() over (partition by {key} order by {order}) = 1"
        return f"select * from {self.expand(arguments[0])} qualify {first}"


# With the least number of arguments that each takes.
_BUILT_IN: dict[str, tuple[int, Callable[[Macros, list[Piece]], str | None]]] = {
    "each": (2, Macros._each),
    "reduce": (2, Macros._reduce),
    "if": (2, Macros._if),
    "var": (1, Macros._var),
    "blueprint_var": (1, Macros._var),
    "and": (1, lambda macros, arguments: macros._joined(arguments, "and")),
    "or": (1, lambda macros, arguments: macros._joined(arguments, "or")),
    "generate_surrogate_key": (1, Macros._surrogate_key),
    "safe_div": (2, Macros._safe_div),
    "safe_add": (1, lambda macros, arguments: macros._safe(arguments, "+")),
    "safe_sub": (1, lambda macros, arguments: macros._safe(arguments, "-")),
    "eval": (1, Macros._eval),
    "union": (2, Macros._union),
    "deduplicate": (3, Macros._deduplicate),
}


def _lambda(function: Piece) -> tuple[tuple[str, ...], Piece] | None:
    found = re.match(r"(\w+|\([\w\s,]+\))\s*->", function.mask)
    return (function.cut(0, found.end(1)).names(), function.cut(found.end())) if found else None


def time_variables(start: datetime, end: datetime) -> dict[str, str]:
    """`@start_ds`, `@end_ts` and their like, for the interval that is being processed."""
    variables: dict[str, str] = {}
    for prefix, moment in (("start", start), ("end", end), ("execution", end), ("latest", end)):
        day, time = f"'{moment.date()}'", f"'{moment:%Y-%m-%d %H:%M:%S}'"
        epoch = int(moment.replace(tzinfo=UTC).timestamp())
        forms = {
            **dict.fromkeys(("dt", "dtntz"), f"cast({time} as timestamp)"),
            **dict.fromkeys(("ts", "tstz"), time),
            "ds": day,
            "date": f"cast({day} as date)",
            "hour": str(moment.hour),
            "epoch": str(epoch),
            "millis": str(epoch * 1000),
        }
        variables |= {f"{prefix}_{suffix}": text for suffix, text in forms.items()}
    return variables
