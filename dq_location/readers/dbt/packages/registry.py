"""Looks a generic test up among the packages that are known."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import Parameter, signature

from dq_location.readers.dbt.packages import (
    dbt_constraints,
    dbt_utils,
    expect_schema,
    expect_totals,
    expect_values,
)
from dq_location.readers.dbt.packages.arguments import Arguments
from dq_location.readers.dbt.packages.known_test import Check, KnownTest
from dq_location.readers.dbt.test_call import TestCall
from dq_location.sql.parse import Untranslatable

PACKAGES: Mapping[str, Mapping[str, Callable[..., Check]]] = {
    "dbt_utils": dbt_utils.PACKAGE.tests,
    "dbt_constraints": dbt_constraints.PACKAGE.tests,
    "dbt_expectations": expect_values.PACKAGE.tests
    | expect_totals.PACKAGE.tests
    | expect_schema.PACKAGE.tests,
}
# The arguments by which a test slices its own model.
_SLICES = ("row_condition", "from_condition", "condition")
# A macro takes its slice just before the first of these that it has, or else last.
_AFTER_SLICE = ("strictly", "is_raw", "exclusion_condition", "compare_row_condition", "to_condition")
_GROUPED_AFTER_SLICE = ("expect_column_values_to_be_increasing", "expect_column_values_to_be_decreasing")
_MONITOR_PACKAGES = ("elementary", "re_data")
# Tests in those packages that state a fixed rule, and so are meant to block.
_FIXED_RULES = ("assert_", "json_schema", "exposure_schema_validity", "schema_changes_from_baseline")
_MONITORS = ("expect_column_values_to_be_within_n_moving_stdevs",)
_ONCE_UNQUOTED = (
    "expect_column_distinct_values_to_be_in_set",
    "expect_column_most_common_value_to_be_in_set",
)


def describe(call: TestCall) -> KnownTest | None:
    """None for a test that no known package defines."""
    if call.name in _MONITORS or (
        call.package in _MONITOR_PACKAGES and not call.name.startswith(_FIXED_RULES)
    ):
        reason = "a statistical monitor compares with history, which stand-in data does not have"
        return KnownTest(call, advisory=True, check=reason)
    packages = [PACKAGES.get(call.package, {})] if call.package else PACKAGES.values()
    macro = next((tests[call.name] for tests in packages if call.name in tests), None)
    if macro is None:
        return None
    arguments = dict(call.arguments)
    if call.name in _ONCE_UNQUOTED and Arguments(call).before(0, 8, 1):
        arguments.setdefault("quote_values", False)
    slices = [str(text) for name in _SLICES if (text := arguments.pop(name, None))]
    where = next((text for text in slices if text.replace(" ", "") != "1=1"), None)
    try:
        _validate(call.name, macro, arguments)
        check = macro(Arguments(call), **arguments)
    except Untranslatable as error:
        return KnownTest(call, where=where, check=str(error))
    return KnownTest(call, check.rules, check.advisory, check.tolerated_share, where, check.fail_calc, check)


def positions(package: str, name: str) -> list[str]:
    """The names that a macro gives to arguments passed by position, as far as they are known.

    >>> positions("dbt_expectations", "expect_column_values_to_be_between")
    ['model', 'column_name', 'min_value', 'max_value', 'row_condition', 'strictly']
    """
    if (macro := PACKAGES.get(package, {}).get(name)) is None:
        return ["model"]
    _, *names = signature(macro).parameters
    after = ("group_by",) if name in _GROUPED_AFTER_SLICE else _AFTER_SLICE
    at = next((at for at, parameter in enumerate(names) if parameter in after), len(names))
    return ["model", *names[:at], _SLICES[0], *names[at:]]


def _validate(name: str, macro: Callable[..., Check], arguments: Mapping[str, object]) -> None:
    needed, allowed = _parameters(macro)
    if missing := [parameter for parameter in needed if arguments.get(parameter) is None]:
        raise Untranslatable(f"{name} needs the argument `{missing[0]}`")
    if unknown := [key for key in arguments if key == "given" or (allowed and key not in allowed)]:
        raise Untranslatable(f"{name} is not known to take the argument `{unknown[0]}`")


@cache
def _parameters(macro: Callable[..., Check]) -> tuple[list[str], set[str]]:
    """The names that must be given, and those that may be; none of the latter if any will do."""
    _, *parameters = signature(macro).parameters.values()
    named = [parameter for parameter in parameters if parameter.kind is not Parameter.VAR_KEYWORD]
    needed = [parameter.name for parameter in named if parameter.default is Parameter.empty]
    return needed, {parameter.name for parameter in named} if named == parameters else set()
