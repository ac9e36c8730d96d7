"""Reads a model, seed, snapshot or source."""

import re
from typing import Any

from dq_location.model.dataset import Dataset, DatasetKind, Framework, Layer, Materialization
from dq_location.model.loading import Strategy
from dq_location.model.span import Setting, Span
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.model.written import Written
from dq_location.readers import layers
from dq_location.readers.dbt.config import Config, layer_of, listed
from dq_location.readers.dbt.constraints import constraints_of
from dq_location.readers.dbt.freshness import with_freshness
from dq_location.readers.dbt.graph import Node, Resource
from dq_location.readers.dbt.index import Definition
from dq_location.readers.dbt.python_models import as_template
from dq_location.readers.dbt.reading import Reading
from dq_location.readers.dbt.strategies import columns_in, incremental_of, snapshot_of
from dq_location.readers.dbt.templates.renderer import Rendered, Renderer
from dq_location.readers.dbt.templates.scope import Subject
from dq_location.readers.dbt.templates.sql_text import takes_stand_in
from dq_location.readers.dbt.waivers import waivers_of
from dq_location.readers.seeds import check_widths, read_seed
from dq_location.readers.tree import Unreadable
from dq_location.sql.parse import duckdb_type

_BESIDE_CONFIG = ("meta", "tags", "access", "group")
_MATERIALIZATIONS = frozenset(Materialization)
_ENABLED = Setting(True)
_LITERAL_CALL = re.compile(r"""\b(?:ref|source)\(\s*(['"])[\w.]+\1\s*(?:,\s*(['"])[\w.]+\2\s*)?\)""")


def config_of(definition: Definition, renderer: Renderer) -> Config:
    entries = [entry for entry in (definition.source, definition.entry, definition.version) if entry]
    own = [layer_of(entry.fields, *_BESIDE_CONFIG) for entry in entries]
    return renderer.config(definition.package, f"{definition.resource}s", definition.fqn, *own)


def subject_of(definition: Definition, config: Config) -> Subject:
    package, path = definition.package, definition.package.relative(definition.span.file)
    facts = {
        "name": definition.name,
        "alias": definition.label,
        "resource_type": definition.resource.value,
        "package_name": package.name,
        "unique_id": f"{definition.resource}.{package.name}.{definition.name}",
        "fqn": list(definition.fqn),
        "path": path.partition("/")[2],
        "original_file_path": path,
    }
    return Subject(package, definition.span, config, definition.relation(), facts)


def source_text(definition: Definition) -> str:
    """The template of a model or a snapshot. Raises `Unreadable`."""
    if definition.text is not None:
        return definition.text
    text = definition.package.tree.text(definition.span.file)
    return as_template(text, definition.span.file) if definition.is_python else text


def read_dataset(definition: Definition, renderer: Renderer, *, static: bool) -> Reading:
    """All but its columns and descriptions, which no job can change."""
    config, package, span = config_of(definition, renderer), definition.package, definition.span
    changes: dict[str, Any] = {}
    try:
        if definition.resource is Resource.SEED and not static:
            changes["rows"] = _rows(definition, config, renderer.warehouse.dialect)
        elif definition.resource in (Resource.MODEL, Resource.SNAPSHOT):
            config, changes = built(definition, config, renderer)
    except Unreadable as error:
        renderer.trace.problems.append(error.problem)
    table = config.value("alias") or renderer.value(definition.fields.get("identifier"), package, span)
    if not isinstance(table, str) or not table.isidentifier():
        table = definition.relation().name
    owner = config.merged("meta").get("owner")
    dataset = Dataset(
        id=definition.id,
        name=definition.label,
        kind=DatasetKind(definition.resource.value),
        framework=Framework.DBT,
        span=span,
        project=package.project,
        package=package.foreign,
        properties=definition.entry.fields.span("name") if definition.entry else None,
        table=table.lower(),
        layer=_layer(definition),
        owner=_person(owner) or _person(config.value("group")),
        tags=config.tags(),
        parents=tuple(parent for parent in renderer.trace.parents if parent != definition.id),
        enabled=config.flag("enabled", _ENABLED).value,
        public=config.value("access") == "public",
        contracted=config.merged("contract").get("enforced") is True,
        **changes,
    )
    if definition.source:
        dataset, tests = with_freshness(dataset, definition, config, renderer)
    else:
        tests = constraints_of(dataset, definition, config, renderer)
    waivers = waivers_of(config, renderer.trace.problems, dataset=dataset.name)
    node = _node(definition, dataset, config, [test.id for test in tests])
    return Reading(node, dataset, tests, waivers=waivers)


def built(definition: Definition, config: Config, renderer: Renderer) -> tuple[Config, dict[str, Any]]:
    """Its settings after `config()`, and the fields of its dataset that come from its template."""
    text, subject = source_text(definition), subject_of(definition, config)
    dialect, assuming = renderer.warehouse.dialect, renderer.answers is not None
    full = renderer.render(text, subject)
    config, query = config.called(full.layer), full.query(dialect, assuming=assuming)
    texts = [full.value]
    if query is None:
        # Lineage survives a template that fails.
        renderer.render("".join(f"{{{{ {call[0]} }}}}" for call in _LITERAL_CALL.finditer(text)), subject)
    materialization = _materialization(definition, config)
    changes: dict[str, Any] = {"materialization": materialization}
    strategy, key = config.setting("incremental_strategy"), config.setting("unique_key")
    if definition.resource is Resource.SNAPSHOT:
        changes["loading"] = snapshot_of(config, renderer.warehouse.type)
    elif materialization.value is Materialization.INCREMENTAL:
        changes["loading"] = loading = incremental_of(config, renderer.warehouse.type)
        if loading.strategy is Strategy.APPEND and not loading.chosen and key.value:
            # The adapter ignores the key, but its author meant it.
            changes["grain"] = replace(key, value=columns_in(key.value))
    if query and not definition.is_python:
        changes |= {
            "query": query,
            "written": Written(text, definition.span.line),
            "variables": full.variables,
        }
        if materialization.value is Materialization.INCREMENTAL and full.branch:
            second = renderer.render(text, replace(subject, incremental=True))
            later = second.query(dialect, assuming=assuming)
            texts.append(second.value)
            changes["variables"] += tuple(it for it in second.variables if it not in full.variables)
            changes["increment"] = Setting(
                None if later == query else later, _branch(full, text, definition.span)
            )
        elif materialization.value is Materialization.INCREMENTAL and strategy.value == "microbatch":
            changes["increment"] = replace(strategy, value=query)
    if not definition.is_python and not any(problem.blocks for problem in renderer.trace.problems):
        changes["asks_warehouse"] = renderer.trace.asked or any(
            takes_stand_in(str(it), dialect) for it in texts
        )
    return config, changes


def _materialization(definition: Definition, config: Config) -> Setting[Materialization]:
    setting = config.setting("materialized")
    if definition.resource is Resource.SNAPSHOT or (setting.value is None and definition.is_python):
        return Setting(Materialization.TABLE)
    name = str(setting.value or "view")
    if "incremental" in name or name == "insert_by_period":
        return replace(setting, value=Materialization.INCREMENTAL)
    return replace(
        setting, value=Materialization(name) if name in _MATERIALIZATIONS else Materialization.TABLE
    )


def _branch(rendered: Rendered, text: str, start: Span) -> Span | None:
    at = text.find("is_incremental")
    return Span(start.file, start.line + text.count("\n", 0, at)) if at >= 0 else rendered.branch


def _rows(definition: Definition, config: Config, dialect: str) -> Table:
    declared = {
        str(name).lower(): duckdb_type(str(kind), dialect)
        for name, kind in config.merged("column_types").items()
    }
    types = {name: kind or "VARCHAR" for name, kind in declared.items()}
    tree, delimiter = definition.package.tree, str(config.value("delimiter") or ",")
    check_widths(tree, definition.span.file, delimiter)
    return read_seed(tree, definition.span.file, types, delimiter)


def _layer(definition: Definition) -> Layer:
    if definition.resource in (Resource.SOURCE, Resource.SEED):
        return Layer.SOURCE
    if any(entry.fields.get("deprecation_date") for entry in (definition.entry, definition.version) if entry):
        return Layer.SCRATCH
    return layers.layer_of(definition.name, list(definition.fqn[1:-1]))


def _person(owner: object) -> str | None:
    named = (owner.get("name") or owner.get("email")) if isinstance(owner, dict) else owner
    return ", ".join(map(str, listed(named))) or None


def _node(definition: Definition, dataset: Dataset, config: Config, tests: list[str]) -> Node:
    package = definition.package
    summary = config.summary("materialized", "group", "access")
    return Node(
        id=dataset.id,
        resource=definition.resource,
        name=definition.fqn[-1] if definition.source else definition.name,
        fqn=definition.fqn,
        path=package.relative(definition.span.file),
        yaml_path=package.relative(definition.fields.file) if definition.entry else None,
        tags=dataset.tags,
        config={**summary, "meta": config.merged("meta")},
        parents=dataset.parents,
        enabled=dataset.enabled,
        freshness=next(iter(tests), None) if definition.source else None,
        constraints=() if definition.source else tuple(tests),
        version=str(definition.version.fields["v"]) if definition.version else None,
        latest_version=definition.latest,
    )
