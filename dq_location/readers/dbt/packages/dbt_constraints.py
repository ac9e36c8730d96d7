"""The generic tests of dbt_constraints. Each function has its macro's parameters and defaults."""

from functools import partial

from dq_location.model.rule import NotNull, Reference, Unique
from dq_location.readers.dbt.packages.arguments import Arguments, dataset_of
from dq_location.readers.dbt.packages.known_test import Check, Package
from dq_location.readers.dbt.packages.shapes import repeats
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import failing_rows
from dq_location.sql.text import identifier

PACKAGE = Package()


def _unique(
    primary: bool,
    given: Arguments,
    column_name: object = None,
    column_names: object = None,
    quote_columns: object = False,
    constraint_name: object = None,
) -> Check:
    names = _key(given, column_names, column_name, quote_columns)
    mandatory = names if primary else ()
    sql = repeats(list(map(identifier, names))) + "".join(f" or {identifier(it)} is null" for it in mandatory)
    return Check(sql, (Unique(names, nulls_equal=True), *map(NotNull, mandatory)))


PACKAGE.tests |= {"unique_key": partial(_unique, False), "primary_key": partial(_unique, True)}


@PACKAGE.test
def foreign_key(
    given: Arguments,
    column_name: object = None,
    fk_column_name: object = None,
    fk_column_names: object = None,
    pk_table_name: object = None,
    to: object = None,
    pk_column_name: object = None,
    pk_column_names: object = None,
    field: object = None,
    quote_columns: object = False,
    constraint_name: object = None,
) -> Check:
    ours = _key(given, fk_column_names, fk_column_name or column_name, quote_columns)
    theirs = _key(given, pk_column_names, pk_column_name or field, quote_columns)
    if len(ours) != len(theirs):
        raise Untranslatable("the two keys have different numbers of columns")
    rule = Reference(ours, dataset_of(pk_table_name or to), theirs)
    return Check(failing_rows(rule, given.call.dataset).text, (rule,), rule.parent)


def _key(given: Arguments, several: object, one: object, quoted: object) -> tuple[str, ...]:
    names = given.key(several or ([one] if one else []), quoted)[1]
    if not names:
        raise Untranslatable("a key is made of columns, not of expressions")
    return names
