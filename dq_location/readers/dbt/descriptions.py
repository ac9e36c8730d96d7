"""Adds to a dataset what its properties say in words: its columns and descriptions."""

import re
from contextlib import suppress
from functools import cached_property

from dq_location.model.dataset import Column, Dataset
from dq_location.model.values import replace
from dq_location.readers.dbt.index import Definition
from dq_location.readers.dbt.project import Paths, Project
from dq_location.readers.tree import Unreadable

_CALL = re.compile(r"""\{\{\s*doc\((?:\s*['"]\w+['"]\s*,)?\s*['"]([\w-]+)['"]\s*\)\s*\}\}""")
_TAG = re.compile(r"\{%-?\s*(?:docs\s+([\w-]+)|enddocs)\s*-?%\}")


class Descriptions:
    def __init__(self, project: Project) -> None:
        self._project = project

    def added(self, dataset: Dataset, definition: Definition) -> Dataset:
        if not definition.entry:
            return dataset
        columns = {}
        for entry in definition.columns():
            fields = entry.fields
            name, kind = entry.column_name, fields.get("data_type")
            declared = str(kind) if kind and "{" not in str(kind) else None
            columns[name] = Column(name, fields.span("name"), declared, self._text(fields.get("description")))
        description = self._text(definition.fields.get("description"))
        shared = self._text(definition.source.fields.get("description")) if definition.source else ""
        return replace(
            dataset, columns=tuple(columns.values()), description=description, source_description=shared
        )

    def _text(self, description: object) -> str:
        text = "" if description is None else str(description)
        return _CALL.sub(lambda call: self._blocks.get(call[1], ""), text) if "{{" in text else text

    @cached_property
    def _blocks(self) -> dict[str, str]:
        blocks: dict[str, str] = {}
        for package in self._project.packages.values():
            for path in dict.fromkeys(file.path for paths in Paths for file in package.files(paths, ".md")):
                with suppress(Unreadable):
                    parts = _TAG.split(package.tree.text(path))
                    blocks |= {
                        name: text.strip()
                        for name, text in zip(parts[1::2], parts[2::2], strict=True)
                        if name
                    }
        return blocks
