import pytest

from dq_location.model.rule import NotNull, Unique
from dq_location.model.table import Table
from dq_location.oracles.build import build
from dq_location.oracles.logic.vetting import Vetting
from tests.oracles.builders import check, laboratory, model

MODELS = [model("t", "select id, n from {raw}"), model("child", "select cast(n as int) as n from {t}")]
FINE = [("1", "1"), ("2", "2")]
REPEATED_KEY = [("1", "3"), ("4", "4")]
NULL_DOWNSTREAM = [("5", None), ("6", "6")]
BREAKS_THE_CHILD = [("7", "seven"), ("8", "8")]
ALSO_FINE = [("6", "9"), ("8", "10")]


@pytest.fixture(scope="module")
def vetting():
    bench = laboratory(check(Unique(("id",))), check(NotNull("n"), "child"), models=MODELS).bench
    built = build("t", bench, downstream=True)
    return Vetting(built.steps, built.probes)


def inputs(rows):
    return {"raw": Table(("id", "n"), ("VARCHAR", "VARCHAR"), tuple(rows))}


def test_rows_that_any_step_or_test_objects_to_are_left_out(vetting):
    rows = FINE + REPEATED_KEY + NULL_DOWNSTREAM + BREAKS_THE_CHILD + ALSO_FINE
    assert vetting.most_of(rows, inputs) == inputs(FINE + ALSO_FINE)


@pytest.mark.parametrize("rows", [NULL_DOWNSTREAM, BREAKS_THE_CHILD])
def test_nothing_is_kept_of_rows_that_are_not_accepted(vetting, rows):
    assert not vetting.accepts(inputs(rows))
    assert vetting.most_of(rows, inputs) is None
