"""The totals that an aggregate shares with its detail, however it is grouped."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from sqlglot import Dialect, exp, tokenize
from sqlglot.optimizer.scope import Scope, build_scope

from dq_location.fixes.files import Declined
from dq_location.model.dataset import Dataset
from dq_location.model.evidence import Evidence
from dq_location.model.query import RELATION, Query
from dq_location.sql.clock import reads_clock, rendered_from_clock
from dq_location.sql.parse import Untranslatable, parse

# Any other clause adds, drops or multiplies rows in a way that no WHERE on the detail can repeat.
_PLAIN_CLAUSES = frozenset({"expressions", "from_", "with_", "where", "group", "order"})


class Totals(Struct, frozen=True):
    """SQL is in the model's dialect, over the columns of the detail."""

    detail: str
    # By the aggregate's column, what it groups by.
    groups: Mapping[str, str]
    # By the aggregate's column, the SUM or COUNT that its values add up to.
    measures: Mapping[str, str]
    # The rows of the detail that count.
    conditions: tuple[str, ...]


def totals_of(dataset: Dataset, evidence: Evidence) -> Totals:
    """For a model that filters and groups one table, or stores a model that does. Raises `Declined`."""
    if dataset.query is None or dataset.query.gaps or dataset.query.assumed:
        raise Declined(f"the SQL of {dataset.name} is not wholly known")
    try:
        selects, source = _chain(dataset.query)
    except Untranslatable as error:
        raise Declined(str(error)) from error
    grouped = [at for at, select in enumerate(selects) if select.args.get("group")]
    by_hand = Declined(
        f"{dataset.name} does more than filter and group one table, so its test takes a person"
    )
    after = selects[: grouped[0]] if grouped else selects
    filtered = any(it.args.get("where") for it in after)
    if not source or source not in evidence.repository.datasets or len(grouped) > 1 or filtered:
        raise by_hand
    if grouped:
        inner = _of_groups(selects[grouped[0] :], source, dataset)
    else:
        inner = totals_of(evidence.repository.datasets[source], evidence)
    groups, measures = inner.groups, inner.measures
    for select in reversed(after):
        groups, measures = dict(_handed_on(select, groups)), dict(_handed_on(select, measures))
    if not measures:
        raise by_hand
    return Totals(inner.detail, groups, measures, inner.conditions)


def _chain(query: Query) -> tuple[list[exp.Select], str | None]:
    """The SELECTs from the result down to the one dataset that they read; None if they are no plain chain."""
    selects: list[exp.Select] = []
    source: Scope | exp.Table | None = build_scope(parse(query.text, query.dialect).copy())
    while isinstance(source, Scope):
        select = source.expression
        clauses = {key for key, value in select.args.items() if value}
        if (
            not isinstance(select, exp.Select)
            or clauses - _PLAIN_CLAUSES
            or len(source.selected_sources) != 1
        ):
            return selects, None
        if select.args.get("group") and select.args["group"].find(exp.Rollup, exp.Cube, exp.GroupingSets):
            return selects, None
        selects.append(select)
        ((_, source),) = source.selected_sources.values()
    numbered = RELATION.fullmatch(source.name) if source else None
    return selects, query.datasets[int(numbered[1])] if numbered else None


def _of_groups(selects: list[exp.Select], detail: str, dataset: Dataset) -> Totals:
    """The first SELECT groups, and the others feed it."""
    assert dataset.query
    dialect = dataset.query.dialect

    def written(node: exp.Expr, below: list[exp.Select]) -> str | None:
        resolved = _resolved(node, below)
        if resolved is None or resolved.find(exp.Window, exp.Query) or reads_clock(resolved):
            return None
        sql = _in_lower_case(resolved.sql(dialect, normalize_functions=False, comments=False), dialect)
        varies = rendered_from_clock(sql) or any(str(it.value) in sql for it in dataset.variables)
        return None if varies else sql

    conditions = [
        written(exp.paren(part) if isinstance(part, exp.Or) else part, selects[at + 1 :])
        for at, select in enumerate(selects)
        if (where := select.args.get("where"))
        for part in (where.this.flatten() if isinstance(where.this, exp.And) else [where.this])
    ]
    if None in conditions:
        raise Declined(f"which rows {dataset.name} totals depends on the run, or on other rows")
    totals = {it.alias.lower(): _total(it.this) for it in selects[0].selects if it.alias.isidentifier()}
    measures = {name: sql for name, total in totals.items() if total and (sql := written(total, selects[1:]))}
    plain = (it for it in selects[0].selects if it.output_name.isidentifier() and not it.find(exp.AggFunc))
    groups = {it.output_name.lower(): sql for it in plain if (sql := written(it.unalias(), selects[1:]))}
    return Totals(detail, groups, measures, tuple(filter(None, conditions)))


def _in_lower_case(sql: str, dialect: str) -> str:
    """Keywords and functions, as dbt projects write them.

    >>> _in_lower_case("SUM(CASE WHEN Kind = 'A' THEN 1 END)", "duckdb")
    "sum(case when Kind = 'A' then 1 end)"
    """
    keywords = Dialect.get_or_raise(dialect).tokenizer_class.KEYWORDS
    for token in tokenize(sql, dialect):
        word, rest = sql[token.start : token.end + 1], sql[token.end + 1 :]
        if word in keywords or (word.isidentifier() and word.isupper() and rest.startswith("(")):
            sql = sql[: token.start] + word.lower() + rest
    return sql


def _total(node: exp.Expr) -> exp.Expr | None:
    """A rounded or a distinct total does not add up across groups."""
    if isinstance(node, exp.Coalesce) and [it.name for it in node.expressions] == ["0"]:
        return _total(node.this)
    call = node.this if isinstance(node, exp.Filter) else node
    additive = isinstance(call, exp.Sum | exp.Count | exp.CountIf) and not call.find(exp.Distinct)
    return node if additive else None


def _resolved(node: exp.Expr, below: list[exp.Select]) -> exp.Expr | None:
    """In the columns of the table that the SELECTs below it read; None if a column cannot be followed."""
    holder = exp.Paren(this=node.copy())
    for column in list(holder.find_all(exp.Column)):
        column.set("table", None)
        if not below:
            continue
        given = next((it for it in below[0].selects if it.output_name.lower() == column.name.lower()), None)
        if given is None and not any(map(_is_plain_star, below[0].selects)):
            return None
        if (inner := _resolved(given.unalias() if given else column, below[1:])) is None:
            return None
        column.replace(exp.paren(inner) if isinstance(inner, exp.Binary | exp.Predicate) else inner)
    resolved: exp.Expr = holder.this
    return resolved


def _handed_on(select: exp.Select, columns: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for output in select.selects:
        value = output.unalias()
        if _is_plain_star(output):
            yield from columns.items()
        elif (
            isinstance(value, exp.Column)
            and value.name.lower() in columns
            and output.output_name.isidentifier()
        ):
            yield output.output_name.lower(), columns[value.name.lower()]


def _is_plain_star(output: exp.Expr) -> bool:
    star = output.this if isinstance(output, exp.Column) else output
    return isinstance(star, exp.Star) and not any(star.args.values())
