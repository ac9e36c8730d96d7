"""The generic tests of dbt_constraints. Each function has its macro's name, parameters and defaults."""

from dq_location.model.rule import NotNull, Reference, Unique
from dq_location.readers.dbt.packages.arguments import Arguments, dataset_of
from dq_location.readers.dbt.packages.known_test import Check, Package
from dq_location.readers.dbt.packages.shapes import repeats
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import failing_rows

PACKAGE = Package()


@PACKAGE.test
def unique_key(
    given: Arguments,
    column_name: object = None,
    column_names: object = None,
    quote_columns: object = False,
    constraint_name: object = None,
) -> Check:
    names = _key(given, column_names, column_name, quote_columns)
    return Check(repeats(given.key(names, True)[0]), (Unique(names, nulls_equal=True),))


@PACKAGE.test
def primary_key(
    given: Arguments,
    column_name: object = None,
    column_names: object = None,
    quote_columns: object = False,
    constraint_name: object = None,
) -> Check:
    key, names = given.key(_key(given, column_names, column_name, quote_columns), True)
    sql = repeats(key) + "".join(f" or {column} is null" for column in key)
    return Check(sql, (Unique(names, nulls_equal=True), *map(NotNull, names)))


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
