"""Lets an older Python parse the f-strings of 3.12, whose fields may hold any quote and span lines."""

import re

_START = r"""(?P<prefix>\b[A-Za-z]{1,2})?(?P<quote>'{3}|"{3}|['"])"""
_CODE = re.compile(rf"#[^\n]*|{_START}")
_FIELD = re.compile(rf"[{{}}]|{_START}")


def without_f_strings(code: str) -> str:
    """The code with each f-string emptied, and everything else on its line. Raises `RecursionError`."""
    parts, position = [], 0
    while found := _CODE.search(code, position):
        end = _string_end(code, found) if found["quote"] else found.end()
        emptied = "f'''" + "\n" * code.count("\n", found.start(), end) + "'''"
        parts += [code[position : found.start()], emptied if _formats(found) else code[found.start() : end]]
        position = end
    return "".join(parts) + code[position:]


def _formats(start: re.Match[str]) -> bool:
    return (start["prefix"] or "").lower() in ("f", "fr", "rf")


def _string_end(code: str, start: re.Match[str]) -> int:
    fields = r"|\{\{?" if _formats(start) else ""
    marks, position = re.compile(rf"\\[^{{]|{start['quote']}{fields}"), start.end()
    while mark := marks.search(code, position):
        if mark[0] == start["quote"]:
            return mark.end()
        position = _field_end(code, mark.end()) if mark[0] == "{" else mark.end()
    return len(code)


def _field_end(code: str, position: int) -> int:
    depth = 1
    while depth and (mark := _FIELD.search(code, position)):
        depth += (mark[0] == "{") - (mark[0] == "}")
        position = _string_end(code, mark) if mark["quote"] else mark.end()
    return position
