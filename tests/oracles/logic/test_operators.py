import pytest

from dq_location.model.query import Query
from dq_location.oracles.logic.mutants import Mutants
from dq_location.oracles.logic.operators import OPERATORS
from dq_location.sql.parse import to_duckdb
from dq_location.sql.portable import portable

EXAMPLES = [(operator.name, *example) for operator in OPERATORS for example in operator.examples]


def runnable(sql):
    return to_duckdb(portable(sql, "duckdb", ())[0])


@pytest.mark.parametrize(("name", "sql", "mutant"), EXAMPLES)
def test_each_operator_makes_its_examples(name, sql, mutant):
    mutants = Mutants(Query(sql, "duckdb", ()))
    assert runnable(mutant) in [mutants.sql(m) for m in mutants.varied() if m.operator == name]


@pytest.mark.parametrize("sql", [sql for _, sql, _ in EXAMPLES])
def test_a_mutation_leaves_the_tree_as_it_was(sql):
    mutants = Mutants(Query(sql, "duckdb", ()))
    first, second = ([mutants.sql(mutation) for mutation in mutants.varied()] for _ in range(2))
    assert first == second
    assert runnable(sql) not in first


def test_every_operator_has_an_example():
    assert {name for name, _, _ in EXAMPLES} == {operator.name for operator in OPERATORS}
