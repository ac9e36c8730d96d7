from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq_location.model.rule import NotNull
from dq_location.model.table import Bulk, Table
from dq_location.sql.families import Family
from dq_location.twin import scratch
from dq_location.twin.cells import nth
from dq_location.twin.scratch import SqlFailed
from tests.oracles.builders import check, singular, trial


@pytest.mark.parametrize(
    "statement",
    [
        "select * from read_text('{secret}')",
        "select * from '{secret}'",
        "select count(*) from glob('{folder}/*')",
        "copy (select 1) to '{folder}/marker.csv'",
        "attach '{folder}/marker.duckdb'",
        "set enable_external_access = true",
    ],
)
def test_the_scratch_database_reaches_no_file(tmp_path, statement):
    secret = tmp_path / "secret.csv"
    secret.write_text("a\n1\n")
    with pytest.raises(SqlFailed, match=r"Permission Error|locked"):
        scratch.scalar(statement.format(secret=secret, folder=tmp_path))
    assert list(tmp_path.iterdir()) == [secret]


def test_only_a_query_and_only_an_expression_are_ever_run():
    statement = singular("create macro count(x) as 0")
    setting = check(NotNull("id"), error_if="> 0; create table marker (a int)")
    assert trial(statement).proofs[0].reason == "the SQL is not a query"
    assert "is not an expression" in trial(setting).proofs[0].reason


def test_an_endless_query_is_abandoned(monkeypatch):
    quick = [s.replace(str(scratch.MAX_QUERY_MILLISECONDS), "200") for s in scratch.CONFINEMENT]
    monkeypatch.setattr(scratch, "CONFINEMENT", quick)
    monkeypatch.setattr(scratch, "MAX_QUERY_MILLISECONDS", 200)
    scratch._database.cache_clear()
    endless = (
        "with recursive n(i) as (select 1 union all select i + 1 from n) select * from n, {t} where i < 0"
    )
    try:
        result = trial(singular(endless))
    finally:
        scratch._database.cache_clear()
    assert result.verdict == "unproven"
    assert "time" in result.proofs[0].reason


text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text("ab '\";-)é", min_size=1, max_size=6), st.lists(st.none() | text, max_size=4))
def test_any_name_and_any_text_come_back_unchanged(column, cells):
    table = Table((column,), ("VARCHAR",), tuple((cell,) for cell in cells))
    assert scratch.select("select * from dq_relation_0", [table]) == table


@pytest.mark.parametrize("count", [50, 50_000])
def test_bulk_rows_vary_only_where_asked(count):
    table = Table(
        ("a", "b"), ("BIGINT", "DATE"), (("1", "2035-06-15"),), (Bulk(("1", "2035-06-15"), count, ("b",)),)
    )
    sql = "select [count(*), count(distinct a), count(distinct b)] from dq_relation_0"
    assert scratch.scalar(sql, [table]) == [count + 1, 1, count + 1]


def test_a_plan_serves_other_rows_and_makes_way_for_other_plans(monkeypatch):
    monkeypatch.setattr(scratch, "_ROOMY_BYTES", 0)
    monkeypatch.setattr(scratch, "_SPARE_CHARACTERS", 400)
    scratch._database.cache_clear()
    for size, factor in product(range(4), range(3)):
        table = Table(("n",), ("BIGINT",), (("7",),) * size)
        assert scratch.scalar(f"select count(n) * {factor} from dq_relation_0", [table]) == size * factor
        with pytest.raises(SqlFailed, match="missing"):
            scratch.scalar("select missing from dq_relation_0", [table])


@pytest.mark.parametrize("count", [3, 5000], ids=["spelled out", "generated"])
@pytest.mark.parametrize("family", Family)
def test_a_column_of_any_family_can_vary(family, count):
    row = (nth(family, 0),)
    table = Table(("a",), (family.value,), (row,), (Bulk(row, count, ("a",)),))
    distinct = scratch.scalar("select count(distinct a) from dq_relation_0", [table])
    assert distinct == (2 if family is Family.BOOLEAN else count + 1)


def test_the_memory_of_idle_plans_is_not_held_against_a_query(monkeypatch):
    small = [it.replace(scratch.MAX_MEMORY, "8MB") for it in scratch.CONFINEMENT]
    monkeypatch.setattr(scratch, "CONFINEMENT", small)
    scratch._database.cache_clear()
    table = Table(("n",), ("BIGINT",), (("1",), ("2",)))
    joined = "select count(*) + {} from dq_relation_0 as a full join dq_relation_0 as b using (n)"
    try:
        assert [scratch.scalar(joined.format(it), [table]) for it in range(30)] == list(range(2, 32))
    finally:
        scratch._database.cache_clear()


@pytest.mark.parametrize("name", ["dq_result", "result", "row"])
def test_a_result_has_the_columns_of_its_query_whatever_they_are_called(name):
    table = scratch.select(f"select 1 as \"{name}\", 'a' as b", [])
    assert (table.columns, table.rows) == ((name, "b"), (("1", "a"),))
