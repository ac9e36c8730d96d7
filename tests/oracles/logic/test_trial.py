import pytest

from dq_location.model import rule as r
from dq_location.model.data_test import Fixture, Kind, UnitCase
from dq_location.model.loading import Incremental, Strategy
from dq_location.model.proof import SAME_OUTPUT, Fault, FaultKind
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.oracles.logic.trial import ModelTrial, try_unit_test_on
from tests.oracles.builders import check, laboratory, model, planted, query, singular, trial

KEY = check(r.Unique(("id",)))
LOGIC = Fault(FaultKind.LOGIC, "t")
ORDERS = """select o.id, coalesce(s.name, 'none') as shop,
  case when o.total > 100 then 'large' else 'small' end as size
from {orders} as o
left join {shops} as s on s.id = o.shop_id"""
INPUT_KEYS = (check(r.Unique(("id",)), "orders"), check(r.Unique(("id",)), "shops"))


def by_change(*tests, models):
    return {proof.planted: proof for proof in planted(LOGIC, *tests, models=models)}


def unit_test(dataset, case):
    rendered = dataset.increment.value if case.incremental else dataset.query
    return replace(
        singular("select {t}"), id="unit", kind=Kind.UNIT, query=None, unit=replace(case, model=rendered)
    )


def test_a_key_test_catches_a_fan_out_and_misses_a_boundary():
    proofs = by_change(KEY, *INPUT_KEYS, models=[model("t", ORDERS, "snowflake")])
    assert proofs["`s.id = o.shop_id` is dropped"].caught_by == (KEY.id,)
    survivor = proofs["`o.total > 100` becomes `o.total >= 100`"]
    assert survivor.reason == "the model gives size = 'large' instead of size = 'small', and no test fails"
    assert survivor.location.span == Span("t.sql", 4)


def test_a_mutant_that_valid_input_cannot_tell_apart_is_no_survivor():
    models = [model("t", "select coalesce(n, 0) as n from {raw}")]
    (untested,) = planted(LOGIC, models=models)
    (tested,) = planted(LOGIC, check(r.NotNull("n"), "raw"), models=models)
    assert (untested.outcome, tested.outcome, tested.reason) == ("survived", "not_run", SAME_OUTPUT)


def test_a_descendants_test_catches_a_mutant():
    models = [model("t", "select id, coalesce(n, 0) as n from {raw}"), model("child", "select * from {t}")]
    downstream = check(r.NotNull("n"), "child")
    (proof,) = planted(LOGIC, downstream, models=models)
    assert proof.caught_by == (downstream.id,)


def test_random_values_are_not_a_difference():
    (proof,) = planted(
        LOGIC,
        check(r.NotNull("n"), "raw"),
        models=[model("t", "select uuid() as k, coalesce(n, 0) as n from {raw}")],
    )
    assert proof.reason == SAME_OUTPUT


def test_sql_that_cannot_run_names_its_reason():
    (proof,) = planted(LOGIC, models=[model("t", "select mystery(a) as b from {raw} where a > 1")])
    assert proof.outcome == "not_run"
    assert "mystery" in proof.reason


def incremental():
    sql = "select id, seen_at, n * 2 as twice from {events}"
    later = query(sql + "\nwhere seen_at > (select max(seen_at) from {t})")
    return model("t", sql, increment=Setting(later), loading=Incremental(Strategy.MERGE, ("id",)))


def test_the_incremental_filter_is_judged_on_a_second_run():
    proofs = planted(LOGIC, KEY, check(r.Unique(("id",)), "events"), models=[incremental()])
    survivors = [
        proof for proof in proofs if proof.operator == "incremental filter" and proof.outcome == "survived"
    ]
    assert survivors
    assert all(proof.reason.startswith("the second run gives") for proof in survivors)


def test_the_offered_unit_test_catches_its_survivor():
    for dataset in (model("t", ORDERS), incremental()):
        case, survivor = laboratory(KEY, models=[dataset]).unit_test_for("t")
        assert case.incremental == bool(dataset.increment.value)
        assert sum(len(fixture.rows) for fixture in case.given) <= 3
        assert by_change(KEY, unit_test(dataset, case), models=[dataset])[survivor.planted].caught_by == (
            "unit",
        )


def test_a_unit_test_has_a_verdict_of_its_own():
    dataset = model("t", "select id, n * 2 as twice from {raw}")
    given = (Fixture("raw", ("n",), (("4",),)),)

    def verdict(column, cell):
        return trial(
            unit_test(dataset, UnitCase(given, Fixture("t", (column,), ((cell,),)), None)), models=[dataset]
        )

    assert verdict("twice", "8").verdict == "effective"
    assert verdict("id", None).proofs[0].reason == "none of the mutants that were tried fails it"
    assert verdict("twice", "9").proofs[0].reason == "it does not pass on DuckDB"


def test_a_unit_test_is_only_heard_on_a_mutant_that_exists():
    dataset = model("t", ORDERS)
    case, survivor = laboratory(KEY, models=[dataset]).unit_test_for("t")
    test = unit_test(dataset, case)
    bench = laboratory(test, models=[dataset]).bench
    assert try_unit_test_on(survivor.planted, test, bench).outcome == "caught"
    assert try_unit_test_on("`a` becomes `b`", test, bench).outcome == "not_run"


def test_a_wrong_filter_is_not_caught_by_the_luck_of_a_repeated_key():
    models = [model("t", "select raw_id as id from {raw} where amount > 5")]
    proofs = planted(LOGIC, KEY, check(r.NotNull("id")), models=models)
    assert [proof.outcome for proof in proofs] == ["survived"] * 3


def test_a_fixture_that_reads_a_warehouse_table_is_named():
    dataset = model("t", "select n * 2 as n from {raw}")
    given = Fixture("raw", query=query("select * from sink.events"))
    result = trial(unit_test(dataset, UnitCase((given,), Fixture("t"), None)), models=[dataset])
    assert result.proofs[0].reason == "one of its fixtures reads the table sink.events"


def test_an_audit_stops_at_the_survivor_that_is_plainest_to_see():
    models = [model("t", "select case when n is null then 0 when n > 5 then 1 else 2 end as n from {raw}")]
    tests = [check(r.NotNull("n"), "raw")]
    first, *_ = planted(LOGIC, *tests, models=models)
    (only,) = laboratory(*tests, models=models, thorough=False).plant([LOGIC])[0][LOGIC]
    assert (first.reason, only.outcome) == (SAME_OUTPUT, "survived")


@pytest.mark.parametrize(("day", "outcome"), [("1", "caught"), ("cast('no date' || n as date)", "not_run")])
def test_a_test_further_down_judges_a_mutant_or_leaves_it_in_doubt(day, outcome):
    models = [
        model("t", "select coalesce(n, 0) as n from {raw}"),
        model("child", f"select n, {day} as day from {{t}}"),
    ]
    downstream = check(r.NotNull("n"), "child")
    (proof,) = planted(LOGIC, downstream, models=models)
    assert (proof.outcome, *proof.caught_by, *proof.noticed_by) == (outcome, downstream.id)


def test_drawn_rows_do_not_multiply_through_a_wide_join():
    joins = " ".join(f"left join {{part_{n}}} as p{n} using (id)" for n in range(24))
    sql = f"select id, n > 100 as large from (select id, n from {{whole}}) as whole {joins}"
    trial = ModelTrial("t", laboratory(models=[model("t", sql)]).bench, lambda path: "")
    sizes = [len(scene.inputs["whole"].rows) for scene in trial.scenes(incremental=False)]
    assert len(sizes) == 5
    assert sum(size > 12 for size in sizes) == 3


def test_a_fixture_in_sql_keeps_its_own_types():
    dataset = model("t", "select id || '!' as id, n * 2 as n from {raw}")
    given = Fixture("raw", query=query("select '1.50' as id, 4 as n"))
    case = UnitCase((given,), Fixture("t", ("id", "n"), (("1.50!", "8"),)), None)
    assert trial(unit_test(dataset, case), models=[dataset]).verdict == "effective"
