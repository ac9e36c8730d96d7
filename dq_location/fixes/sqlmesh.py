"""Writes remedies into SQLMesh's `MODEL` and `AUDIT` blocks."""

import re
from collections.abc import Collection

from dq_location.fixes.files import Declined, line_numbered, separator_after
from dq_location.fixes.workbench import Draft, Member, Writer
from dq_location.model import rule as rules
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.remedy import Edit
from dq_location.sql.text import literal

# For each setting, the lenient ways to write it, and what takes the place of the group.
_STRICT = {
    "severity": ((r"""\bblocking["']?\s*(?::=|:|=)?\s*(false)\b""", "true"), (r"\w(_non_blocking)\b", "")),
    "enabled": ((r"\bskip\s+(true)\b", "false"),),
    "tolerated_share": ((r"\bthreshold\s*:?=\s*([\d.]+)", "1"),),
}
_NOT_CODE = re.compile(r"""--[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.)*'|"[^"]*\"""", re.DOTALL)


class SqlmeshWriter(Writer):
    def tighten(self, test: DataTest, setting: str, together: Collection[str]) -> Draft:
        origin = getattr(test.settings, setting).origin or test.span
        text = self.bench.files.text(origin.file)
        line = line_numbered(text, origin.line)
        # Several audits may be listed on one line.
        start = line.start + max(line.text.lower().find(test.name), 0)
        for pattern, strict in _STRICT.get(setting, ()):
            if found := re.compile(pattern, re.IGNORECASE).search(text, start, line.end):
                strict = strict.title() if found[1].istitle() else strict
                return Draft((Edit(origin.file, *found.span(1), strict),))
        raise Declined(f"the setting at {origin} is not in a form that can be edited")

    def add_test(self, dataset: Dataset, rule: rules.Rule) -> Draft:
        (name, arguments), file = _audit(rule), dataset.span.file
        if not file.endswith(".sql"):
            raise Declined(f"{dataset.name} has no MODEL block in which to list an audit")
        text = self.bench.files.text(file)
        return Draft((_listed(f"{name}({arguments})", file, text),))


def _audit(rule: rules.Rule) -> tuple[str, str]:
    match rule:
        case rules.Unique(columns):
            name = "unique_combination_of_columns" if columns[1:] else "unique_values"
            return name, f"columns := ({', '.join(columns)})"
        case rules.NotNull(column):
            return "not_null", f"columns := ({column})"
        case rules.AcceptedValues(column, values, negated=False):
            members = map(literal, values) if rule.quoted else values
            return "accepted_values", f"column := {column}, is_in := ({', '.join(members)})"
        case rules.RowCount():
            # It demands more rows than its threshold.
            return "number_of_rows", "threshold := 0"
    raise Declined("SQLMesh has no built-in audit that does it")


def _listed(call: str, file: str, text: str) -> Edit | Member:
    code = _NOT_CODE.sub(lambda it: (" " if it[0][0] in "-/" else "_") * len(it[0]), text)
    block = re.search(r"\bMODEL\s*\(", code, re.IGNORECASE)
    if block is None:
        raise Declined(f"{file} has no MODEL block")
    properties = _members(code, block.end())
    start, end = next((it for it in properties if re.match(r"(?i)audits\b", code[it[0] :])), properties[-1])
    listing = re.compile(r"audits\s*(?:array\s*)?[(\[]", re.IGNORECASE).match(code, start, end)
    if listing and (audits := _members(code, listing.end())):
        return Edit(file, audits[-1][1], audits[-1][1], separator_after(text, audits[-1][0]) + call)
    if code[start:end].lower().startswith("audits"):
        raise Declined(f"the audits of {file} are not listed in brackets")
    return Member(file, end, f"{separator_after(text, start)}audits (", call, ")")


def _members(code: str, start: int) -> list[tuple[int, int]]:
    """Where each member of the list that opens just before `start` begins and ends."""
    members, depth = [], 0
    for mark in re.compile(r"[][(){},]").finditer(code, start):
        if depth == 0 and mark[0] in ",)]":
            piece = code[start : mark.start()]
            if piece.strip():
                members.append((mark.start() - len(piece.lstrip()), start + len(piece.rstrip())))
            if mark[0] != ",":
                return members
            start = mark.end()
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
    raise Declined("a bracket is not closed")
