"""SQL that names its tables outright, as every framework but dbt writes it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from sqlglot import exp

from dq_location.model.job import Invocation, Job
from dq_location.model.query import RELATION, Query, relation
from dq_location.model.values import replace
from dq_location.readers.context import Context
from dq_location.readers.jobs.python.sources import sources_of
from dq_location.sql.parse import Untranslatable, parse, to_duckdb

# Turns a table's name into a dataset's id. A table for which it gives none keeps its name.
Resolve = Callable[[str], str | None]


def numbered(text: str, dialect: str, resolve: Resolve, guarded: tuple[str, ...] = ()) -> Query:
    """The query with its tables numbered, after those `guarded`.

    >>> query = numbered("with a as (select * from shop.b) select * from a", "duckdb", str.upper)
    >>> query.text, query.datasets
    ('WITH a AS (SELECT * FROM dq_relation_0 AS b) SELECT * FROM a', ('SHOP.B',))
    """
    tree = parse(text, dialect)
    if not isinstance(tree, exp.Query):
        raise Untranslatable("the SQL is not a query")
    datasets = list(guarded)
    for table in _tables(tree):
        if (dataset := resolve(_name(table))) is None:
            continue
        if dataset not in datasets:
            datasets.append(dataset)
        alias = table.args.get("alias") or exp.TableAlias(this=table.this)
        table.set("this", exp.to_identifier(relation(datasets.index(dataset))))
        for key, value in (("db", None), ("catalog", None), ("alias", alias)):
            table.set(key, value)
    return Query(tree.sql(dialect, copy=False, comments=False), dialect, tuple(datasets))


def numbered_in_place(text: str, dialect: str, resolve: Resolve, guarded: tuple[str, ...] = ()) -> Query:
    """As `numbered`, with every word still on its line, so that a finding can cite it.

    >>> numbered_in_place("select b.x\\nfrom shop.b join c as d", "duckdb", str.upper).text.splitlines()
    ['select b.x', 'from dq_relation_0 AS b join dq_relation_1 as d']
    """
    query = numbered(text, dialect, resolve, guarded)
    edits = []
    for table in _tables(parse(text, dialect)):
        if (dataset := resolve(_name(table))) is None:
            continue
        first, last = table.parts[0].meta, table.parts[-1].meta
        alias = "" if table.alias else f" AS {table.this.sql(dialect)}"
        # A clause such as FOR SYSTEM_TIME may have to follow the name directly.
        if "start" not in first or "end" not in last or table.args.get("version") or table.args.get("when"):
            return query
        index = query.datasets.index(dataset)
        edits.append((first["start"], last["end"] + 1, relation(index) + alias))
    for start, end, name in sorted(edits, reverse=True):
        text = text[:start] + name + text[end:]
    return replace(query, text=text)


def row_condition(text: str, dialect: str) -> str:
    """A condition or an aggregate in DuckDB's words, with its names in lower case."""
    tree = parse(text, dialect)
    if not isinstance(tree, exp.Condition | exp.Window | exp.Interval | exp.Filter | exp.Subquery):
        raise Untranslatable("the SQL is not an expression")
    for name in tree.find_all(exp.Identifier):
        name.set("this", name.name.lower())
    return to_duckdb(tree)


def files_of(job: Job, call: Invocation) -> set[str]:
    """The files that lead from the job to the call."""
    return {job.span.file, *(link.span.file for link in call.chain)}


class TableNames:
    """Finds the datasets whose tables a file names, in time that does not grow with their number."""

    def __init__(self, context: Context, datasets: Iterable[str]) -> None:
        self._text = sources_of(context.tree).text
        self._datasets: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for dataset in datasets:
            self._datasets[_words(context.catalog.datasets[dataset].table)].append(dataset)
        self._lengths = set(map(len, self._datasets))
        self._in_file = cache(self._read)

    def named_in(self, files: Iterable[str]) -> set[str]:
        return set().union(*map(self._in_file, files))

    def _read(self, file: str) -> set[str]:
        words = _words(self._text(file))
        phrases = (words[at : at + length] for length in self._lengths for at in range(len(words)))
        return {dataset for phrase in phrases for dataset in self._datasets.get(phrase, ())}


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.lower()))


def _name(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)


def _tables(tree: exp.Expr) -> list[exp.Table]:
    ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    return [
        table
        for table in tree.find_all(exp.Table, bfs=False)
        if isinstance(table.this, exp.Identifier)
        and not RELATION.fullmatch(table.name)
        and table.db.lower() != "information_schema"
        and (table.db or table.name.lower() not in ctes or _defines_itself(table))
    ]


def _defines_itself(table: exp.Table) -> bool:
    """In `with orders as (select * from orders)`, the inner name is the real table."""
    cte = table.find_ancestor(exp.CTE)
    if cte is None or cte.alias.lower() != table.name.lower():
        return False
    return not isinstance(cte.this, exp.SetOperation)
