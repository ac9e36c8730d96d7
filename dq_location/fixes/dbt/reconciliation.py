"""Writes a singular test that compares an incremental aggregate with a full rebuild of it."""

import re
from textwrap import indent

from sqlglot import exp

from dq_location.fixes.dbt.columns import spelled
from dq_location.fixes.dbt.project import Project
from dq_location.fixes.dbt.settings import config_call, overrides
from dq_location.fixes.files import Declined
from dq_location.fixes.workbench import DEFAULT_NOTE, Draft, new_file
from dq_location.model.dataset import Dataset
from dq_location.sql.clock import reads_clock
from dq_location.sql.parse import Untranslatable, parse

TOLERANCE = 0.001

_CONFIG = re.compile(r"\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.DOTALL)
_NO_TAG = r"(?:(?!\{%).)*"
_BRANCH = re.compile(
    rf"[ \t]*\{{%-?\s*if\s+(?P<negated>not\s+)?is_incremental\(\)\s*-?%\}}\n?(?P<then>{_NO_TAG}?)"
    rf"(?:[ \t]*\{{%-?\s*else\s*-?%\}}\n?(?P<otherwise>{_NO_TAG}?))?[ \t]*\{{%-?\s*endif\s*-?%\}}\n?",
    re.DOTALL,
)
# A union groups NULL keys together, which few warehouses allow a full join to do.
_TEST = """\
-- Groups in which {model} differs from a full rebuild.
-- The tolerance is {note}.
with rebuilt as (
{rebuilt}
),

both_sides as (
    select {groups}, 1 as surplus_rows, {totals}
    from {{{{ {reference} }}}}
    union all
    select {groups}, -1, {negated}
    from rebuilt
)

select {groups}
from both_sides
group by {groups}
having sum(surplus_rows) <> 0{differences}
"""
_CAUTIONS = (
    "The test reads all of the detail on every run, and fails if old detail rows are purged on purpose.",
    f"A difference of {TOLERANCE} is tolerated by default, for rounding; that is the team's decision.",
)


def add_reconciliation(dataset: Dataset, project: Project) -> Draft:
    shape = project.bench.evidence.shapes.get(dataset.id)
    keys = next((key.columns for key in shape.keys), dataset.unique_key.value) if shape else ()
    measures = [name for name in _totals(dataset) if shape and name in shape.columns and name not in keys]
    if not keys or not measures or not all(name.isidentifier() for name in (*keys, *measures)):
        raise Declined(f"the SQL of {dataset.name} does not show its groups and its totals")
    groups, totals = ([spelled(column, dataset) for column in columns] for columns in (keys, measures))
    name = f"assert_{dataset.name}_matches_detail"
    path = project.unused(f"{project.folders('test-paths', 'tests')[0]}/{name}.sql")
    config = overrides(path, project)
    text = _TEST.format(
        model=dataset.name,
        note=DEFAULT_NOTE,
        rebuilt=indent(_full_build(dataset, project), "    "),
        reference=project.reference(dataset),
        groups=", ".join(groups),
        totals=", ".join(totals),
        negated=", ".join(f"-{it}" for it in totals),
        differences="".join(f"\n    or abs(sum({it})) > {TOLERANCE}" for it in totals),
    )
    return Draft((new_file(path, (config_call(config) if config else "") + text),), _CAUTIONS, adds=name)


def _totals(dataset: Dataset) -> list[str]:
    """The names under which the SQL gives a sum or a count."""
    try:
        tree = parse(dataset.query.text, dataset.query.dialect) if dataset.query else exp.Null()
    except Untranslatable as error:
        raise Declined(str(error)) from error
    if any(map(reads_clock, tree.find_all(exp.Where))):
        raise Declined(f"a full build of {dataset.name} depends on the time at which it runs")
    aliases = (it for it in tree.find_all(exp.Alias) if _is_total(it.this))
    return list(dict.fromkeys(it.alias.lower() for it in aliases))


def _is_total(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast | exp.Coalesce | exp.Round | exp.Paren | exp.Filter):
        return _is_total(node.this)
    return isinstance(node, exp.Sum | exp.Count | exp.CountIf)


def _full_build(dataset: Dataset, project: Project) -> str:
    """The model's own template, so that its macros and variables keep their meaning."""
    text = _CONFIG.sub("", project.bench.files.text(dataset.span.file))
    text = _BRANCH.sub(lambda it: (it["then"] if it["negated"] else it["otherwise"]) or "", text)
    if re.search(r"\bis_incremental\b|\{\{-?\s*this\b", text):
        raise Declined(f"the full build of {dataset.name} cannot be told from its incremental one")
    return text.strip().removesuffix(";")
