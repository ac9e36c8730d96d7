"""Parses a repository's Python, which may be newer than ours."""

import ast
import re
import warnings

# Type aliases and type parameters, which change nothing here.
_TYPE_SYNTAX = re.compile(
    r"^([ \t]*)type (?=\w+ =)|^([ \t]*(?:async def|def|class) \w+)\[(?:[^][\n]|\[[^][\n]*\])*\]", re.MULTILINE
)
_BARE_EXCEPTIONS = re.compile(r"^([ \t]*except )([\w.]+(?:, *[\w.]+)+):", re.MULTILINE)
_OPENING = r"""(?:\b(?P<prefix>[rRbBfFuU]{1,2}))?(?P<quote>'{3}|"{3}|'|")"""
_IN_CODE = re.compile(rf"#.*|{_OPENING}")
_IN_FIELD = re.compile(rf"[{{}}]|{_OPENING}")


def parse_python(code: str) -> ast.Module:
    """Raises as `ast.parse` does."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(code)
        except SyntaxError as error:
            try:
                return ast.parse(for_older_python(code))
            except SyntaxError as later:
                raise (later if later.lineno else error) from None


def for_older_python(code: str) -> str:
    """Respells what only a newer Python can parse, and keeps every statement on its line.

    >>> print(for_older_python('f"dbt test -t {config["target"]}"'))
    f"dbt test -t {config['target']}"
    """
    parts, position = [], 0
    while found := _IN_CODE.search(code, position):
        written, end = _string(code, found) if found["quote"] else (found[0], found.end())
        parts += [code[position : found.start()], written]
        position = end
    code = "".join([*parts, code[position:]])
    return _BARE_EXCEPTIONS.sub(r"\1(\2):", _TYPE_SYNTAX.sub(r"\1\2", code))


def _string(code: str, opening: re.Match[str]) -> tuple[str, int]:
    """The literal as it is to be written, and where it ends."""
    quote, formatted = opening["quote"], "f" in (opening["prefix"] or "").lower()
    stops = re.compile(rf"\\N\{{|\\[^{{]|\{{\{{|\{{|{quote}" if formatted else rf"\\[\s\S]|{quote}")
    parts, position = [opening[0]], opening.end()
    while stop := stops.search(code, position):
        end = _end_of_field(code, stop.end()) if stop[0] == "{" else stop.end()
        piece = code[stop.start() : end]
        parts += [code[position : stop.start()], _field(piece, quote) if stop[0] == "{" else piece]
        position = end
        if stop[0] == quote:
            return "".join(parts), position
    raise SyntaxError("a string does not end")


def _end_of_field(code: str, position: int) -> int:
    depth = 1
    while depth and (found := _IN_FIELD.search(code, position)):
        position = _string(code, found)[1] if found["quote"] else found.end()
        depth += (found[0] == "{") - (found[0] == "}")
    return position


def _field(field: str, quote: str) -> str:
    """Before 3.12 a field holds no backslash, and no quote or line break that would end its string."""
    other = "'" if quote[0] == '"' else '"'
    breaks = field.count("\n")
    if "\\" in field or (breaks and len(quote) == 1) or (quote in field and other in field):
        return "{unknown}" + "\\\n" * breaks
    return field.replace(quote, other)
