"""Writes experiments as a standalone dbt project. Nothing of the audited repository is in it but SQL."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import yaml
from msgspec import Struct
from sqlglot import exp

from dq_location.model.data_test import ANY_FAILURE, ROW_COUNT, Basis, DataTest, Kind
from dq_location.model.dataset import Framework
from dq_location.model.proof import Experiment, Step
from dq_location.model.query import RELATION
from dq_location.model.rule import AcceptedValues, NotNull, Recency, Reference, Rule, Unique, rule_columns
from dq_location.oracles.bench import slice_of
from dq_location.sql.clock import NOW
from dq_location.sql.parse import parse, to_duckdb
from dq_location.sql.portable import fix_clock
from dq_location.sql.text import identifier
from dq_location.twin.functions import FUNCTIONS
from dq_location.twin.probe import Probe
from dq_location.twin.scratch import CONFINEMENT
from dq_location.twin.tables import ROW_MARKER, table_sql

_PLUGIN = f'''"""Keeps DuckDB from reaching any file or host, and adds some warehouse functions."""

from dbt.adapters.duckdb.plugins import BasePlugin


class Plugin(BasePlugin):
    def configure_connection(self, conn):
        if not conn.execute("select current_setting('lock_configuration')").fetchone()[0]:
            for statement in {[*CONFINEMENT, *FUNCTIONS]!r}:
                conn.execute(statement)
'''
_OUTPUT = {
    "type": "duckdb",
    "path": "scratch.duckdb",
    "module_paths": ["."],
    "plugins": [{"module": "confine"}],
}
_BUILT_IN = {
    Unique: "unique",
    NotNull: "not_null",
    AcceptedValues: "accepted_values",
    Reference: "relationships",
}
_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")


class Nodes(Struct, frozen=True):
    """What dbt calls the parts of one experiment."""

    models: tuple[str, ...]
    # A freshness test has the name of its source table.
    tests: Mapping[str, DataTest]


@dataclass
class Project:
    """With the variable `planted` false, every table is as it was before the violation."""

    # Tables that a person can look at, and not only CTEs, which dbt gets through faster.
    materialized: bool
    _files: dict[str, str] = field(default_factory=dict)
    _declared: dict[str, list[Any]] = field(default_factory=dict)
    _names_given: int = 0
    _sources: list[dict[str, Any]] = field(default_factory=list)
    _unit_tests: list[dict[str, Any]] = field(default_factory=list)

    @property
    def has_freshness(self) -> bool:
        return bool(self._sources)

    def add(self, experiment: Experiment, probes: Sequence[Probe], names: Mapping[str, str]) -> Nodes:
        """`names` are what people call the datasets."""
        read = [d for probe in probes for d in (*probe.program.datasets, *probe.test.reads[:1])]
        stored = self.materialized or any(probe.test.kind is Kind.FRESHNESS for probe in probes)
        models = self._add_models(experiment, read, names, stored=stored)
        return Nodes(tuple(models.values()), {self._add_test(probe, models): probe.test for probe in probes})

    def add_unit_test(self, experiment: Experiment, test: DataTest, names: Mapping[str, str]) -> Nodes:
        assert experiment.expected is not None
        (step,) = experiment.steps
        # dbt takes the columns of a unit test's inputs from tables that exist.
        models = self._add_models(experiment, [], {**names, step.dataset: test.name}, stored=True)
        name, expected = self._new_name(test.name), experiment.expected
        given = [
            {"input": f"ref('{models[d]}')", "format": "sql", "rows": _text(table_sql(experiment.clean[d]))}
            for d in dict.fromkeys(step.inputs)
        ]
        rows = [dict(zip(expected.columns, row, strict=True)) for row in expected.rows]
        self._unit_tests.append(
            {"name": name, "model": models[step.dataset], "given": given, "expect": {"rows": rows}}
            | ({} if test.enabled else {"config": {"enabled": False}})
        )
        return Nodes(tuple(models.values()), {name: test})

    def _add_models(
        self, experiment: Experiment, read: Sequence[str], names: Mapping[str, str], *, stored: bool
    ) -> dict[str, str]:
        """The model that stands for each dataset which is read or built."""
        steps = experiment.steps
        datasets = dict.fromkeys([*read, *(d for step in steps for d in (*step.inputs, step.dataset))])
        models = {dataset: self._new_name(names.get(dataset, dataset)) for dataset in datasets}
        versions = {s.dataset: (s, m) for s, m in zip(steps, experiment.mutated_steps or steps, strict=True)}
        for dataset, model in models.items():
            if dataset in versions:
                clean, planted = (_step_sql(step, models) for step in versions[dataset])
            else:
                before = experiment.clean[dataset]
                clean, planted = (
                    _text(table_sql(t)) for t in (before, experiment.planted.get(dataset, before))
                )
            body = f"{{% if var('planted') %}}\n{planted}\n{{% else %}}\n{clean}\n{{% endif %}}"
            kind = "table" if stored or dataset in versions else "ephemeral"
            header = f"{{{{ config(materialized='{kind}') }}}}"
            self._files[f"models/{model}.sql"] = f"{header}\n{clean if clean == planted else body}\n"
        return models

    def files(self) -> dict[str, str]:
        flags = {"send_anonymous_usage_stats": False}
        project = {"name": "replay", "profile": "replay", "vars": {"planted": True}, "flags": flags}
        properties: dict[str, Any] = {
            "models": [{"name": m, "data_tests": t} for m, t in self._declared.items()]
        }
        if self._unit_tests:
            properties["unit_tests"] = self._unit_tests
        if self._sources:
            properties["sources"] = [{"name": "feeds", "schema": "main", "tables": self._sources}]
        documents = {
            "dbt_project.yml": project,
            "profiles.yml": {"replay": {"target": "scratch", "outputs": {"scratch": _OUTPUT}}},
            "models/properties.yml": properties,
        }
        written = {path: yaml.safe_dump(document, sort_keys=False) for path, document in documents.items()}
        return {**self._files, **written, "confine.py": _PLUGIN}

    def _new_name(self, name: str) -> str:
        """A name of its own that is safe in a path, in Jinja and in SQL."""
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:60]
        self._names_given += 1
        return f"{stem if stem[:1].isalpha() else 't_' + stem}_{self._names_given}"

    def _add_test(self, probe: Probe, models: Mapping[str, str]) -> str:
        test, name = probe.test, self._new_name(probe.test.name)
        rule = test.rules[0] if len(test.rules) == 1 else None
        plain = (
            test.framework is Framework.DBT and not test.definition and "{" not in f"{rule}{slice_of(test)}"
        )
        encoded = any(use.time_encoding for use in probe.program.uses.values())
        freshness = plain and test.kind is Kind.FRESHNESS and not encoded
        if freshness and isinstance(rule, Recency) and _is_plain(rule.column):
            self._sources.append(_source(name, models[test.reads[0]], rule, test))
        elif plain and rule and (arguments := _built_in_arguments(test, rule, models)):
            config = {**_config(probe), **({"where": where} if (where := _fixed_slice(test)) else {})}
            declared = {test.name: {"name": name, "arguments": arguments, "config": config}}
            self._declared.setdefault(models[test.reads[0]], []).append(declared)
        else:
            settings = ", ".join(f"{key}={value!r}" for key, value in _config(probe).items())
            sql = _step_sql(probe.program.step(name), models)
            header = f"{{{{ config({settings}) }}}}\n" if settings else ""
            self._files[f"tests/{name}.sql"] = f"{header}{sql}\n"
        return name


def _is_plain(column: str | None) -> bool:
    return column is not None and _PLAIN.fullmatch(column) is not None


def _built_in_arguments(test: DataTest, rule: Rule, models: Mapping[str, str]) -> dict[str, Any] | None:
    """Arguments for dbt's own macro, so that its SQL and not ours has the last word."""
    if _BUILT_IN.get(type(rule)) != test.name or test.basis is not Basis.OWN_SQL:
        return None
    # A slice that reads another table exists only inside the test's own SQL.
    if test.settings.where.value and (slice_of(test) is None or "SELECT" in (slice_of(test) or "")):
        return None
    columns = rule_columns(rule)
    if len(columns) != 1 or not _is_plain(columns[0]):
        return None
    arguments: dict[str, Any] = {"column_name": identifier(columns[0])}
    if isinstance(rule, AcceptedValues):
        arguments |= {"values": [value.replace("'", "''") for value in rule.values], "quote": True}
        return arguments if rule.quoted else None
    if isinstance(rule, Reference):
        arguments |= {"to": f"ref('{models[rule.parent]}')", "field": identifier(rule.parent_columns[0])}
    return arguments


def _config(probe: Probe) -> dict[str, Any]:
    """The settings that are not dbt's defaults."""
    settings = probe.test.settings
    config = {
        "enabled": (probe.test.enabled, True),
        "severity": (settings.severity.value, "error"),
        "error_if": (_comparison(probe.error_if), _comparison(f"failures {ANY_FAILURE}")),
        "warn_if": (_comparison(probe.warn_if), _comparison(f"failures {ANY_FAILURE}")),
        "limit": (settings.limit.value, None),
        "fail_calc": (probe.fail_calc, ROW_COUNT),
    }
    return {key: value for key, (value, default) in config.items() if value != default}


def _comparison(condition: str) -> str:
    """dbt puts the count in front of its conditions."""
    text = condition.replace("<>", "!=")
    return text.removeprefix("failures ") if text.startswith("failures ") else f"is not null and {text}"


def _fixed_slice(test: DataTest) -> str | None:
    if (where := slice_of(test)) is None:
        return None
    holder = exp.paren(parse(where, "duckdb"))
    fix_clock(holder)
    return to_duckdb(holder.this)


def _source(name: str, model: str, rule: Recency, test: DataTest) -> dict[str, Any]:
    level = "error_after" if test.settings.severity.value == "error" else "warn_after"
    freshness = {level: {"count": ceil(rule.seconds / 60), "period": "minute"}, "filter": _fixed_slice(test)}
    # dbt reads the real clock, so the rows are moved by as much as the experiment's clock differs from it.
    loaded_at = (
        f"cast({identifier(rule.column or '')} as timestamp) + (timezone('UTC', now()) - timestamp '{NOW}')"
    )
    config = {"enabled": test.enabled, "loaded_at_field": loaded_at, "freshness": freshness}
    return {"name": name, "identifier": model, "config": config}


def _step_sql(step: Step, models: Mapping[str, str]) -> str:
    inputs = []
    for index, (dataset, names) in enumerate(zip(step.inputs, step.names, strict=True)):
        roots = dict.fromkeys((old.partition(".")[0], new.partition(".")[0]) for old, new in names or ())
        columns = ", ".join(f"{identifier(old)} as {identifier(new)}" for old, new in roots)
        # A table may lack a column: that is what a test of its columns is about.
        if names and "DESCRIBE" in step.sql:
            columns = "*"
        selected = _text(columns or ("*" if names is None else f"1 as {ROW_MARKER}"))
        inputs.append(f"input_{index} as (select {selected} from {{{{ ref('{models[dataset]}') }}}})")
    sql = _text(RELATION.sub(r"input_\1", step.sql))
    return f"with {', '.join(inputs)}\nselect * from ({sql}) as result" if inputs else sql


def _text(sql: str) -> str:
    """SQL that Jinja passes on as it is."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", sql)
