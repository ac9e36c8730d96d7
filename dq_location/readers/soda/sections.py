"""The sections of SodaCL files: which datasets their checks are for, and through which filters."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from dq_location.model.dataset import Materialization
from dq_location.model.rule import Reconciles
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.context import name_parts
from dq_location.readers.soda.check import NONE_ALLOWED, BadRows, Check, Unproved
from dq_location.readers.soda.scope import Scope
from dq_location.readers.soda.sodacl import Section, check_line
from dq_location.readers.soda.thresholds import Unsupported
from dq_location.readers.yaml_nodes import Map, Seq

_HEADER = re.compile(
    r"(checks for|checks$|filter|configurations for|for each (?:dataset|table)|reconciliation)"
    r" ?(.*?)(?: ?\[([^\[\]]+)\])?"
)
_DEFAULT = re.compile(r"(.+?) for (.+)")

_Entry = tuple[Scope, re.Match[str], Span, Any]


def sodacl_checks(files: Sequence[tuple[Scope, Map]]) -> list[Check]:
    """One scan takes many files, so a filter or a configuration in one serves the others."""
    entries = [entry for scope, document in files for entry in _entries(scope, document)]
    # Wildcards go last, to match the datasets that other sections name.
    entries.sort(key=lambda entry: entry[1][1].startswith("for each"))
    shared = _Shared(entries)
    checks: list[Check] = []
    for scope, header, span, body in entries:
        try:
            checks += shared.checks(scope, header, span, body)
        except Unsupported as error:
            scope.not_followed(span, error)
    return checks


def _entries(scope: Scope, document: Map) -> Iterator[_Entry]:
    written = [(key, document.lines[key], value) for key, value in document.items()]
    for key, line, body in sorted([*document.repeated, *written], key=lambda entry: entry[1]):
        if header := _HEADER.fullmatch(" ".join(str(key).split())):
            yield scope, header, Span(scope.path, line), body
        elif str(key).lower().startswith("check"):
            scope.not_followed(Span(scope.path, line), f"`{key}` is not a section; write `checks for NAME`")


class _Shared:
    def __init__(self, entries: Sequence[_Entry]) -> None:
        self.filters: dict[tuple[str, str], dict[str, Setting[str]]] = defaultdict(dict)
        self.defaults: dict[str, dict[str, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
        for scope, header, _, body in entries:
            table = name_parts(header[2])[-1]
            if header[1] == "filter" and isinstance(body, Map) and body.get("where"):
                self.filters[table, header[3]][scope.path] = scope.filter(body["where"], body.span("where"))
            elif header[1] == "configurations for" and isinstance(body, Map):
                for key, value in body.items():
                    if found := _DEFAULT.fullmatch(str(key)):
                        self.defaults[table][name_parts(found[2])[-1]][found[1].replace(" ", "_")] = value

    def checks(self, scope: Scope, header: re.Match[str], span: Span, body: Any) -> Iterator[Check]:
        kind, name, label = header.groups()
        if body is None or kind in ("filter", "configurations for"):
            return
        if not isinstance(body, Seq if kind.startswith("checks") else Map):
            raise Unsupported(f"`{header[0]}` does not hold what SodaCL expects; check the indentation")
        if isinstance(body, Seq):
            dataset = scope.dataset(name, span) if name else None
            filters = (self._filter(scope, name, label, span),) if label else ()
            yield from self._section(scope, dataset, filters).checks(body)
        elif kind == "reconciliation":
            yield from _reconciliation(scope, body)
        else:
            datasets = _each_dataset(scope, body.seq("datasets") or body.seq("tables"))
            if not datasets:
                raise Unsupported("no dataset that the repository names matches this `for each`")
            for dataset in datasets:
                yield from self._section(scope, dataset, ()).checks(body.seq("checks"))

    def _section(self, scope: Scope, dataset: str | None, filters: tuple[Setting[str], ...]) -> Section:
        table = scope.context.catalog.datasets[dataset].table if dataset else ""
        return Section(scope, dataset, filters, self.defaults.get(table, {}))

    def _filter(self, scope: Scope, name: str, label: str, span: Span) -> Setting[str]:
        by_file = self.filters.get((name_parts(name)[-1], label))
        if not by_file:
            return Setting(f"${{{label}}}", span, known=False)
        return by_file.get(scope.path) or next(iter(by_file.values()))


def _each_dataset(scope: Scope, patterns: Seq) -> list[str]:
    catalog = scope.context.catalog.datasets
    included: list[str] = []
    excluded: list[str] = []
    for index, entry in enumerate(patterns):
        *verb, name = scope.filled(entry).replace("%", "*").split() or [""]
        glob = name_parts(name)[-1]
        if verb == ["exclude"]:
            excluded.append(glob)
        elif "*" in glob:
            included += [
                dataset.id
                for dataset in catalog.values()
                if dataset.enabled
                and dataset.materialization.value is not Materialization.EPHEMERAL
                and fnmatchcase(dataset.table, glob)
            ]
        else:
            included.append(scope.dataset(name, patterns.span(index)))
    return [d for d in dict.fromkeys(included) if not any(fnmatchcase(catalog[d].table, g) for g in excluded)]


def _reconciliation(scope: Scope, body: Map) -> Iterator[Check]:
    sides = [body.map("datasets").map(side) for side in ("source", "target")]
    source, target = (scope.dataset(side.get("dataset"), side.span("dataset")) for side in sides)
    rule = (Reconciles(source),)
    unproved = Unproved("of reconciliation checks, only `row_count diff = 0` is proved", rules=rule)
    items = body.seq("checks")
    for index, item in enumerate(items):
        span = items.span(index)
        check = Check("reconciliation", span, target, (), unproved)
        line, keys = check_line(item, span)
        if line == "row_count diff = 0" and not any("filter" in each for each in (keys, *sides)):
            check = replace(check, metric=BadRows(rule), fail=Setting(NONE_ALLOWED, span))
        yield check
