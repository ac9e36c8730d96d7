"""Writes remedies into Great Expectations suites, whether stored as JSON or built in Python."""

import ast
import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from dq_location.fixes.files import Declined, line_at, line_numbered, separator_after
from dq_location.fixes.python_source import PythonSource
from dq_location.fixes.workbench import Draft, Writer
from dq_location.model import rule as rules
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.remedy import Edit
from dq_location.model.span import Span

_MOSTLY = re.compile(r"""\bmostly["']?\s*[:=]\s*([\w.]+)""")


class GxWriter(Writer):
    def tighten(self, test: DataTest, setting: str, together: Collection[str]) -> Draft:
        origin = test.settings.tolerated_share.origin
        if setting == "tolerated_share" and origin:
            text = self.bench.files.text(origin.file)
            if found := _MOSTLY.search(text, line_numbered(text, origin.line).start):
                return Draft((Edit(origin.file, *found.span(1), "1.0"),))
        raise Declined(f"the setting of {test.name} is not in a form that can be edited")

    def add_test(self, dataset: Dataset, rule: rules.Rule) -> Draft:
        """The new expectation is written as one of its neighbours is."""
        neighbours = self.guarding(dataset)
        name, arguments = _expectation(rule)
        for span in reversed([test.span for test in neighbours]):
            with suppress(Declined):
                write = self._stored if span.file.endswith(".json") else self._in_python
                return Draft((write(span, name, self._respelled(arguments, span)),))
        raise Declined(f"the suite of {dataset.name} is not built in a form that can be extended")

    def _respelled(self, arguments: dict[str, Any], span: Span) -> dict[str, Any]:
        """A data frame's columns are case-sensitive, so take them as the suite spells them."""
        text = self.bench.files.text(span.file)

        def spelled(column: str) -> str:
            found = re.search(rf"""["']({re.escape(column)})["']""", text, re.IGNORECASE)
            return found[1] if found else column

        if "column_list" in arguments:
            return {"column_list": list(map(spelled, arguments["column_list"]))}
        return {"column": spelled(arguments["column"])} if "column" in arguments else arguments

    def _stored(self, span: Span, name: str, arguments: dict[str, Any]) -> Edit:
        document = self.bench.document(span.file)
        entries = list(document.root["expectations"].children())
        if not entries or not (last := entries[-1].node) or not last.keys:
            raise Declined("the suite does not end with an expectation")
        # GX 1.0 renamed the key.
        entry = {
            "type" if "type" in entries[-1] else "expectation_type": name,
            "kwargs": arguments,
            "meta": {},
        }
        margin = line_at(document.text, last.start).indent
        step = len(line_at(document.text, last.keys[0].start).indent) - len(margin)
        text = json.dumps(entry, indent=step or None, ensure_ascii=False).replace("\n", f"\n{margin}")
        return Edit(span.file, last.end, last.end, f",\n{margin}{text}" if margin else f", {text}")

    def _in_python(self, span: Span, name: str, arguments: dict[str, Any]) -> Edit:
        source = PythonSource(span.file, self.bench.files.text(span.file))
        keywords = ", ".join(f"{key}={json.dumps(it, ensure_ascii=False)}" for key, it in arguments.items())
        for call in source.calls_on(span.line):
            if isinstance(call.func, ast.Attribute) and re.match("expect_|Expect(?!ation)", call.func.attr):
                member = name if call.func.attr.islower() else name.title().replace("_", "")
                return _beside(call, f"{source.of(call.func.value)}.{member}({keywords})", source)
        raise Declined("the expectation is not reached through a module or a validator")


def _beside(call: ast.Call, new: str, source: PythonSource) -> Edit:
    holder, statement = source.parents[call], source.statement_of(call)
    if isinstance(holder, ast.List):
        start, end = source.span(call)
        return Edit(source.file, end, end, separator_after(source.text, start) + new)
    if isinstance(statement, ast.Expr) and holder is statement:
        return source.after(statement, new)
    if isinstance(statement, ast.Expr) and isinstance(holder, ast.Call) and holder is statement.value:
        return source.after(statement, f"{source.of(holder.func)}({new})")
    raise Declined("the expectation's result is used by itself")


def _expectation(rule: rules.Rule) -> tuple[str, dict[str, Any]]:
    match rule:
        case rules.Unique((column,)):
            return "expect_column_values_to_be_unique", {"column": column}
        case rules.Unique(columns):
            return "expect_compound_columns_to_be_unique", {"column_list": columns}
        case rules.NotNull(column):
            return "expect_column_values_to_not_be_null", {"column": column}
        case rules.RowCount():
            return "expect_table_row_count_to_be_between", {"min_value": 1}
        case rules.Recency():
            raise Declined("GX has no expectation on the age of the newest row")
    raise Declined("no expectation is written for this rule")
