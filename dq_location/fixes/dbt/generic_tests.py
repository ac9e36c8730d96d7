"""Declares a missing generic test, with a definition of its own where no package of the project has one."""

import re
from collections import Counter
from typing import Any

from msgspec import Struct

from dq_location.facts.controls import is_about_volume
from dq_location.fixes.dbt.columns import spelled
from dq_location.fixes.dbt.project import Project
from dq_location.fixes.dbt.settings import body_of, overrides
from dq_location.fixes.files import Declined
from dq_location.fixes.workbench import Draft, new_file
from dq_location.fixes.yaml.document import Form, Place
from dq_location.model import rule as rules
from dq_location.model.data_test import DataTest, Kind, Settings
from dq_location.model.dataset import Dataset
from dq_location.model.proof import Verdict
from dq_location.model.remedy import Edit

_UNIQUENESS = re.compile(r"uniq|duplicat|primary_key|grain", re.IGNORECASE)
_DEFINITIONS = {
    "has_rows": """\
{% test has_rows(model) %}

select row_count
from (select count(*) as row_count from {{ model }}) as counted
where row_count = 0

{% endtest %}
""",
    "unique_together": """\
{% test unique_together(model, columns) %}

select {{ columns | join(', ') }}
from {{ model }}
group by {{ columns | join(', ') }}
having count(*) > 1

{% endtest %}
""",
}


class _Call(Struct, frozen=True):
    name: str
    column: str | None = None
    arguments: dict[str, Any] = {}


def add_generic_test(dataset: Dataset, rule: rules.Rule, project: Project) -> Draft:
    call = _call(rule, dataset, project)
    entry, header = project.entry(dataset)
    arguments = call.arguments
    tests = _tests_of_column(call.column, entry, dataset, project) if call.column else None
    if tests is None:
        tests = _tests_of_dataset(entry, dataset, project)
        arguments = (
            {"column_name": spelled(call.column, dataset, project.bench.repository), **arguments}
            if call.column
            else arguments
        )
    if tests.shared:
        raise Declined(f"the tests of {dataset.name} are shared with others through a YAML anchor")
    body: dict[str, Any] = _own_name(call, dataset, rule, project)
    body |= {"arguments": arguments} if arguments and project.nests_arguments else arguments
    if config := overrides(entry.document.file, project):
        body["config"] = config
    declaration = tests.append({call.name: body} if body else call.name)
    return Draft((*header, declaration, *_definition(call.name, project)), adds=call.name)


def _tests_of_column(name: str, entry: Place, dataset: Dataset, project: Project) -> Place | None:
    """None where the test must stand on the dataset, and name its column."""
    column = entry["columns"].named(name)
    tests = project.tests_of(column)
    reaches_others = tests.shared or "versions" in entry
    # A contract must give every column a type.
    untyped = dataset.contracted and column.node is None
    unquoted = (
        spelled(name, dataset, project.bench.repository) not in (name, column["name"].text)
        and "quote" not in column
    )
    return None if reaches_others or untyped or unquoted else tests


def _tests_of_dataset(entry: Place, dataset: Dataset, project: Project) -> Place:
    tests = project.tests_of(project.version(dataset) or entry)
    if tests.node is None and project.tests_of(entry).node:
        raise Declined(f"a list of tests on {dataset.name} would replace the one that its versions share")
    return tests


def _own_name(call: _Call, dataset: Dataset, rule: rules.Rule, project: Project) -> dict[str, str]:
    """dbt names a test without regard to its config, and refuses two of one name."""
    columns = rules.rule_columns(rule)
    twins = [
        test
        for test in project.bench.repository.tests_reading(dataset.id)
        if (test.name, test.dataset, test.columns) == (call.name, dataset.id, columns)
    ]
    if any(test.enabled and not test.rules and test.settings == Settings() for test in twins):
        raise Declined(f"{dataset.name} has {call.name} already")
    name = re.sub(r"\W+", "_", "_".join((call.name, dataset.name, *columns, "all_rows")))
    return {"name": name} if twins else {}


def _call(rule: rules.Rule, dataset: Dataset, project: Project) -> _Call:
    match rule:
        case rules.Unique((column,)):
            return _Call("unique", column)
        case rules.Unique(columns):
            key = tuple(spelled(column, dataset, project.bench.repository) for column in columns)
            return _composite_key(key, project)
        case rules.NotNull(column):
            return _Call("not_null", column)
        case rules.AcceptedValues(column, values, negated=False):
            return _Call("accepted_values", column, _accepted(values, quoted=rule.quoted))
        case rules.Reference((column,), parent, (key,)):
            other = project.bench.repository.datasets[parent]
            return _Call(
                "relationships",
                column,
                {"to": project.reference(other), "field": spelled(key, other, project.bench.repository)},
            )
        case rules.RowCount():
            return _row_guard(project)
        case _:
            raise Declined("dbt has no built-in test for this rule")


def _accepted(values: tuple[str, ...], *, quoted: bool) -> dict[str, Any]:
    # BigQuery will not compare a number with a quoted one.
    if all(re.fullmatch(r"-?(0|[1-9]\d*)", value) for value in values) and not quoted:
        return {"values": tuple(map(int, values)), "quote": False}
    if not quoted:
        return {"values": values, "quote": False}
    if any("'" in value for value in values):
        raise Declined("dbt does not escape the quote in one of the values")
    return {"values": values}


def _composite_key(key: tuple[str, ...], project: Project) -> _Call:
    """The test that the project uses most for such a key, where all that it takes is the list of columns."""
    used = Counter(
        (test.name, str(argument.step))
        for test in project.tests
        if _works(test, project) and _is_about_a_key(test)
        for argument in _only_argument(test, project)
        if argument.node and argument.node.form is Form.SEQUENCE
    )
    if used:
        ((name, argument), _), *_ = used.most_common()
    elif "dbt_utils" in project.lane.packages:
        name, argument = "dbt_utils.unique_combination_of_columns", "combination_of_columns"
    elif "dbt_expectations" in project.lane.packages:
        name, argument = "dbt_expectations.expect_compound_columns_to_be_unique", "column_list"
    else:
        name, argument = "unique_together", "columns"
    return _Call(name, None, {argument: key})


def _is_about_a_key(test: DataTest) -> bool:
    """A name only suggests the project's own macro. V563 then shows whether it catches the repeated key."""
    if test.rules:
        return all(isinstance(rule, rules.Unique) for rule in test.rules)
    return bool(test.definition and _UNIQUENESS.search(test.name))


def _only_argument(test: DataTest, project: Project) -> list[Place]:
    try:
        body = body_of(test, project)
    except Declined:
        return []
    holder = body["arguments"] if body["arguments"].node else body
    arguments = [
        it for it in holder.children() if it.step not in ("config", "name", "description", "test_name")
    ]
    return arguments if len(arguments) == 1 else []


def _works(test: DataTest, project: Project) -> bool:
    return test.kind is Kind.GENERIC and project.bench.evidence.trials[test.id].verdict is Verdict.EFFECTIVE


def _row_guard(project: Project) -> _Call:
    """The project's own guard where it has one that works and takes no arguments."""
    for test in project.tests:
        if test.definition and not test.columns and is_about_volume(test) and _works(test, project):
            declared = project.bench.document(test.span.file).on_line(test.span.line)
            if any(place.text == test.name for place in declared):
                return _Call(test.name)
    if "dbt_expectations" in project.lane.packages:
        return _Call("dbt_expectations.expect_table_row_count_to_be_between", None, {"min_value": 1})
    return _Call("has_rows")


def _definition(name: str, project: Project) -> tuple[Edit, ...]:
    if name not in _DEFINITIONS or project.defines(name):
        return ()
    # Before 1.0, dbt looked for generic tests among the macros only.
    if project.pinned(1) is False:
        folder = project.folders("macro-paths", "macros")[0]
    else:
        folder = f"{project.folders('test-paths', 'tests')[0]}/generic"
    return (new_file(project.unused(f"{folder}/{name}.sql"), _DEFINITIONS[name]),)
