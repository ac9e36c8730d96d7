"""Finds calls and statements in Python source, by offset. The source is parsed and never run."""

import ast
import warnings
from collections.abc import Iterator

from dq_location.fixes.files import Declined, line_at, line_numbered
from dq_location.model.remedy import Edit


class PythonSource:
    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        try:
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse(text)
        except (SyntaxError, ValueError) as error:
            raise Declined(f"{file} is not plain Python") from error
        self.parents = {child: node for node in ast.walk(self._tree) for child in ast.iter_child_nodes(node)}

    def calls_on(self, line: int) -> Iterator[ast.Call]:
        """Those that span the line, outermost first."""
        calls = (node for node in ast.walk(self._tree) if isinstance(node, ast.Call))
        return (call for call in calls if call.lineno <= line <= (call.end_lineno or 0))

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return node if isinstance(node, ast.stmt) else self.statement_of(self.parents[node])

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        end = self._offset(node.end_lineno or 1, node.end_col_offset or 0)
        return self._offset(node.lineno, node.col_offset), end

    def of(self, node: ast.expr | ast.stmt) -> str:
        return self.text[slice(*self.span(node))]

    def after(self, statement: ast.stmt, *lines: str) -> Edit:
        """New lines in the statement's block."""
        start, end = self.span(statement)
        first, end = line_at(self.text, start), line_at(self.text, end).end
        if not first.opens_at(start):
            raise Declined(f"{self.file}:{statement.lineno} holds more than one statement")
        return Edit(self.file, end, end, "".join(f"\n{first.indent}{line}" for line in lines))

    def _offset(self, number: int, column: int) -> int:
        # The parser counts columns in bytes.
        line = line_numbered(self.text, number)
        return line.start + len(line.text.encode()[:column].decode())
