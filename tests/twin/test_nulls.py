"""A test that only counts NULLs is shown a table that has nothing but its NULLs and its size."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq_location.model.query import Query, relation
from dq_location.model.table import Bulk, Table
from dq_location.twin import scratch
from dq_location.twin.program import compile_query
from dq_location.twin.tables import nulls_of

BY_NULLS = [
    "select a from {t} where a is null",
    "select * from {t} as t where not (t.a is null)",
    "select a from {t}",
]
BY_MORE = [
    "select distinct a from {t} where a is not null",
    "select a from {t} where a is null or a = ''",
    "select a from {t} where a",
    "select * from {t} where a.year is null",
    "select a from {t} where a is true",
    "select a from {t} where nullif(a, '') is null",
    "select a from {t} where a is not null group by a",
    "select a from (select a from {t} limit 1) as t where a is null",
    "select a from {t} where a is not null union select a from {t}",
    "select * from {t} as l join {t} as r using (a)",
]

rows = st.tuples(st.sampled_from([None, "", "x", "y"]))
bulk = st.builds(Bulk, rows, st.integers(1, 4), st.sampled_from([(), ("a",)]))


def program(sql):
    return compile_query(Query(sql.format(t=relation(0)), "duckdb", ("t",)))


@pytest.mark.parametrize("sql", BY_MORE)
def test_sql_that_looks_at_a_value_or_an_order_sees_the_whole_table(sql):
    assert not program(sql).sees_only_nulls


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.sampled_from(BY_NULLS), st.lists(rows, max_size=5), st.lists(bulk, max_size=2))
def test_it_finds_as_many_rows_as_in_the_whole_table(sql, rows, bulk):
    table, counted = Table(("a",), ("VARCHAR",), tuple(rows), tuple(bulk)), program(sql)
    count = f"select count(*) from ({counted.sql})"
    assert counted.sees_only_nulls
    assert scratch.scalar(count, [nulls_of(table)]) == scratch.scalar(count, [table])
