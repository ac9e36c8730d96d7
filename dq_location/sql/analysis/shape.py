"""Reports what the analysis knows of a model's rows by the names of its columns."""

from sqlglot import exp

from dq_location.cache import remembered
from dq_location.model.dataset import Dataset
from dq_location.model.query import Query
from dq_location.model.shape import Key, Shape
from dq_location.model.values import replace
from dq_location.sql.analysis.emptiness import is_switched_off
from dq_location.sql.analysis.rows import NUMBERING, Rows, Value
from dq_location.sql.analysis.tracer import Tracer
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.terms import bare
from dq_location.sql.traits import named_tables


def shape_of(dataset: Dataset) -> Shape:
    if (query := dataset.query) is None:
        return Shape(unreadable="it has no SQL")
    later = dataset.increment.value
    return remembered(
        ("shape", query, later),
        lambda: replace(_traced(query), loads_nothing=later is not None and is_switched_off(later)),
    )


def _traced(query: Query) -> Shape:
    names_tables = False
    try:
        tree = parse(query.text, query.dialect)
        names_tables = not query.datasets and bool(named_tables(tree))
        tracer = Tracer(tree, query.datasets, query.dialect)
    except Untranslatable as error:
        return Shape(unreadable=str(error), names_tables=names_tables)
    except RecursionError:
        return Shape(unreadable="the SQL is nested too deeply", names_tables=names_tables)
    rows, notes = tracer.result, tracer.notes
    columns, names = rows.columns, _names(rows)
    named = {name: value for value, name in names.items()} | columns
    # A hash of a column is described by the name of that column's cast, if only that is in the output.
    uncast = {
        tracer.bindings.values.get(id(bare(value.definition))): name
        for name, value in columns.items()
        if value.cast and value.definition
    }
    copied = {name: value.origins for name, value in columns.items() if not value.cast}
    return Shape(
        columns=tuple(columns),
        copies={name: origins[0] for name, origins in copied.items() if len(origins) == 1},
        merges={name: origins for name, origins in copied.items() if len(origins) > 1},
        casts={name: value.origins for name, value in columns.items() if value.cast and value.origins},
        passes=tuple(dict.fromkeys(star.table.dataset for star in rows.stars if star.table.dataset)),
        has_unnamed_columns=bool(rows.stars),
        keys=_keys(rows, names),
        invented={name: value.invented for name, value in columns.items() if value.invented},
        numbered={
            name: tuple(names.get(part) or uncast.get(part) or part.label for part in value.numbers)
            for name, value in columns.items()
            if value.numbers
        },
        composed={
            name: tuple(names.get(part) or uncast.get(part) or part.label for part in value.parts)
            for name, value in columns.items()
            if value.parts
        },
        never_null=frozenset(name for name, value in named.items() if value in rows.never_null),
        optional=frozenset(name for name, value in columns.items() if value.optional),
        closed=frozenset(name for name, value in columns.items() if value.closed),
        stamped=frozenset(name for name, value in columns.items() if value.stamped),
        computed=tuple(name for name, value in columns.items() if value.computed),
        drivers=rows.drivers,
        literal=not rows.drivers and not query.gaps and _reads_no_table(tree),
        names_tables=names_tables,
        needs=rows.needs,
        repeats=rows.repeats,
        keeps=rows.keeps,
        ranks=rows.ranks,
        filters=rows.filters,
        multiplies=rows.multiplies,
        joins=tuple(dict.fromkeys(notes.joins)),
        branchings=tuple(dict.fromkeys(notes.branchings)),
        limited=notes.limited,
        details=rows.details,
        window_line=min(notes.windows.values(), default=None),
        windows_only_pick=notes.picks.issuperset(notes.windows),
        case_line=min(notes.case_lines, default=None),
    )


def _reads_no_table(tree: exp.Expr) -> bool:
    ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    return all(table.name.lower() in ctes and not table.db for table in tree.find_all(exp.Table))


def _names(rows: Rows) -> dict[Value, str]:
    """The first output name of each value, those that `select *` hands on included."""
    passed = {
        value: name
        for star in rows.stars
        for name, value in star.table.columns.items()
        if name not in star.without and name not in rows.columns
    }
    return passed | {value: name for name, value in reversed(rows.columns.items())}


def _keys(rows: Rows, names: dict[Value, str]) -> tuple[Key, ...]:
    keys = []
    for values, by in (key for key in rows.keys if key[1] != NUMBERING):
        if all(value in names for value in values):
            keys.append(Key(tuple(dict.fromkeys(names[value] for value in values)), by))
        hashes = (
            name for name, value in rows.columns.items() if values and set(values) <= set(value.encodes)
        )
        keys += [Key((name,), by) for name in hashes]
    return tuple(dict.fromkeys(keys))
