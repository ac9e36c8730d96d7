import pytest

from dq_location.model.rule import Bounds, Range, Reference, Unique
from dq_location.model.span import Span
from tests.readers.dbt.projects import dataset, on_orders_id, only_test, read, shop, words

UNIQUE = on_orders_id("[unique]")
YAML = "models/shop.yml"


@pytest.mark.parametrize(
    ("files", "line", "written", "meant"),
    [
        ({YAML: UNIQUE.replace("data_tests", "data_test")}, 5, "data_test", "data_tests"),
        ({YAML: UNIQUE.replace("data_tests", "test")}, 5, "test", "tests"),
        ({YAML: UNIQUE.replace("columns", "column")}, 3, "column", "columns"),
        ({YAML: UNIQUE.replace("models", "model")}, 1, "model", "models"),
        ({YAML: UNIQUE.replace("orders", "Orders")}, 2, "Orders", "orders"),
        ({YAML: UNIQUE.replace("orders", "order")}, 2, "order", "orders"),
        ({YAML: UNIQUE.replace("data_tests: [unique]", "config: {tests: [unique]}")}, 5, None, None),
        ({YAML: UNIQUE + "        data_tests: []\n"}, 5, None, None),
        ({YAML: UNIQUE + "        name: other\n        data_tests: []\n"}, 5, None, None),
        ({YAML: UNIQUE, ".dbtignore": "*.yml"}, 1, None, None),
        ({"schemas/shop.yml": UNIQUE}, 1, None, None),
    ],
)
def test_a_dropped_declaration_is_read_as_if_it_had_loaded(write_repo, files, line, written, meant):
    loaded = only_test(read(write_repo(shop({YAML: UNIQUE}))))
    dropped = only_test(read(write_repo(shop(files))))
    assert not dropped.enabled
    assert (dropped.discard.span.line, dropped.discard.written, dropped.discard.meant) == (
        line,
        written,
        meant,
    )
    assert (dropped.id, dropped.dataset, dropped.query) == (loaded.id, loaded.dataset, loaded.query)
    assert dropped.rules == (Unique(("id",)),)


def test_a_dropped_copy_of_a_loaded_test_is_no_loss(write_repo):
    assert only_test(read(write_repo(shop({YAML: UNIQUE, "old/shop.yml": UNIQUE})))).enabled


def test_a_misspelled_parent_is_named(write_repo):
    repository = read(
        write_repo(shop({YAML: on_orders_id("[relationships: {to: ref('customer'), field: id}]")}))
    )
    test = only_test(repository)
    assert (test.discard.written, test.discard.meant) == ("customer", "customers")
    assert test.rules == (Reference(("id",), dataset(repository, "customers").id, ("id",)),)


def test_an_absent_package_may_define_the_parent(write_repo):
    files = {
        YAML: on_orders_id("[relationships: {to: ref('stripe_charges'), field: id}]"),
        "packages.yml": "packages: [{package: acme/stripe, version: 1.0.0}]",
    }
    repository = read(write_repo(shop(files)))
    assert only_test(repository).enabled
    assert dataset(repository, "stripe_charges").package == "stripe"


@pytest.mark.parametrize(("disabled", "is_loss"), [("customers", True), ("orders", False)])
def test_a_disabled_table_drops_the_test(write_repo, disabled, is_loss):
    files = {YAML: on_orders_id("[relationships: {to: ref('customers'), field: id}]")}
    settings = f"models: {{shop: {{{disabled}: {{+enabled: false}}}}}}"
    test = only_test(read(write_repo(shop(files, settings=settings))))
    assert (test.enabled, bool(test.discard)) == (False, is_loss)


def test_singular_sql_among_generic_tests_is_dropped(write_repo):
    test = only_test(read(write_repo(shop({"tests/generic/a.sql": "select * from {{ ref('orders') }}"}))))
    assert test.discard.span == Span("tests/generic/a.sql")


@pytest.mark.parametrize(
    ("command", "dropped"), [(["build"], True), (["build", "--vars", "deep: true"], False)]
)
def test_a_variable_that_no_job_sets(write_repo, command, dropped):
    files = {
        YAML: on_orders_id("""[unique: {config: {enabled: "{{ var('deep', false) }}"}}]"""),
    }
    repository = read(write_repo(shop(files)), *command)
    test, (run,) = only_test(repository), repository.runs
    assert (bool(test.discard), test.id in run.tests) == (dropped, not dropped)


def test_a_job_sees_the_settings_of_its_target(write_repo):
    files = {YAML: UNIQUE}
    settings = """data_tests: {+severity: "{{ 'warn' if target.name == 'ci' else 'error' }}"}"""
    repository = read(write_repo(shop(files, settings=settings)), "build", "--target", "ci")
    test, (run,) = only_test(repository), repository.runs
    assert (test.settings.severity.value, run.variants[test.id].settings.severity.value) == ("error", "warn")


@pytest.mark.parametrize("settings", ["tests: {+severity: warn}", "tests:\ndata_tests: {+severity: warn}"])
def test_the_project_s_tests_key_counts_only_without_data_tests(write_repo, settings):
    test = only_test(read(write_repo(shop({YAML: UNIQUE}, settings=settings))))
    assert test.settings.severity.value == "warn"


def test_each_setting_cites_its_line(write_repo):
    files = {
        YAML: "lenient: &lenient\n  where: id > 0\n" + on_orders_id("[positive: {config: *lenient}]"),
        "macros/positive.sql": """
            {% test positive(model, column_name) %}
            {{ config(tags=['a'],
                      error_if='>3') }}
            select * from {{ model }} where {{ column_name }} < 0
            {% endtest %}""",
    }
    test = only_test(read(write_repo(shop(files, settings="data_tests:\n  +severity: warn"))))
    assert test.settings.severity.origin == Span("dbt_project.yml", 4)
    assert test.settings.error_if.origin == Span("macros/positive.sql", 3)
    assert (test.settings.where.origin, test.settings.where.alias) == (Span(YAML, 2), Span(YAML, 7))
    assert (
        words(test.query)
        == "select * from (select * from dq_relation_0 where id > 0 ) dbt_subquery where id < 0"
    )


def test_a_setting_that_hangs_on_the_environment_is_unknown(write_repo, monkeypatch):
    monkeypatch.setenv("LEVEL", "warn")
    files = {YAML: on_orders_id("""[unique: {config: {severity: "{{ env_var('LEVEL') }}"}}]""")}
    severity = only_test(read(write_repo(shop(files)))).settings.severity
    assert (severity.value, severity.known) == ("error", False)


@pytest.mark.parametrize(
    "macro",
    [
        "{% test unique(model, column_name) %}select 1 where false{% endtest %}",
        "{% macro default__test_unique(model, column_name) %}select 1 where false{% endmacro %}",
    ],
)
def test_an_overridden_built_in_keeps_its_promise(write_repo, macro):
    test = only_test(read(write_repo(shop({YAML: UNIQUE, "macros/own.sql": macro}))))
    assert (words(test.query), test.definition) == ("select 1 where false", Span("macros/own.sql"))
    assert test.rules == (Unique(("id",)),)


def test_an_overridden_slicer_is_applied(write_repo):
    macro = """{% macro get_where_subquery(relation) -%}
        (select * from {{ relation }} where {{ config.get('where').replace('__new__', 'id > 9') }}) sliced
    {%- endmacro %}"""
    files = {YAML: on_orders_id("[not_null: {config: {where: __new__}}]"), "macros/own.sql": macro}
    test = only_test(read(write_repo(shop(files))))
    assert (test.settings.where.value, test.settings.written_where.value) == ("id > 9", "__new__")
    assert "where id > 9) sliced" in test.query.text


@pytest.mark.parametrize(
    ("passed", "bounds", "where"),
    [
        ("model, column_name, max_value=top", Bounds(None, "5"), None),
        ("model, column_name, max_value=99", Bounds(None, "99"), None),
        ("model, column_name, none, top, among, false", Bounds(None, "5"), "id > 1"),
        # The slice lands on `strictly`, as it does in dbt.
        ("model, column_name, none, top, false, among", Bounds(None, "5", True, True), None),
        ("ref('customers'), column_name, max_value=top", None, None),
        ("model, column_name, none, top, max_value=top", None, None),
        ("model, column_name, none, top, among, false, 1", None, None),
        ("model, column_name, none, top, strictly=var('strict')", None, None),
    ],
)
def test_a_wrapper_is_its_package_test_with_the_arguments_that_arrive(write_repo, passed, bounds, where):
    call = f"dbt_expectations.test_expect_column_values_to_be_between({passed})"
    files = {
        YAML: on_orders_id("[at_most: {top: 5, among: id > 1}]"),
        "packages.yml": "packages: [package: metaplane/dbt_expectations]",
        "macros/a.sql": "{% test at_most(model, column_name, top, among) %}{{ " + call + " }}{% endtest %}",
    }
    test = only_test(read(write_repo(shop(files))))
    assert test.rules == ((Range("id", bounds),) if bounds else ())
    assert (test.settings.where.value, bool(test.query.gaps)) == (where, not bounds)


@pytest.mark.parametrize(
    ("text", "line"),
    [(on_orders_id("unique"), 5), (UNIQUE + "        tests: [not_null]\n", 6), (UNIQUE + "   ]oops\n", 6)],
)
def test_what_dbt_rejects_blocks_and_the_rest_is_read(write_repo, text, line):
    repository = read(write_repo(shop({YAML: text, "models/b.yml": UNIQUE.replace("orders", "customers")})))
    (problem,) = repository.problems
    assert (problem.blocks, problem.span) == (True, Span(YAML, line))
    assert problem.datasets == (dataset(repository, "orders").id,)
    assert repository.tests_reading(dataset(repository, "customers").id)


def test_files_as_people_save_them(write_repo):
    saved = b"\xef\xbb\xbf" + UNIQUE.replace("\n", "\r\n").encode()
    test = only_test(read(write_repo(shop({"models/my shop/Shop.YAML": saved}))))
    assert (test.enabled, test.span.line) == (True, 5)


def test_waivers_need_a_reason(write_repo):
    waive = "[{reason: legacy, classes: [dq-2], expires: 2030-01-31}, {classes: [DQ-1]}]"
    files = {YAML: on_orders_id(f"[unique: {{config: {{meta: {{dq-scan: {{waive: {waive}}}}}}}}}]")}
    repository = read(write_repo(shop(files)))
    (waiver,), (problem,) = repository.waivers, repository.problems
    assert (waiver.test, waiver.classes, waiver.expires.year) == (only_test(repository).id, ("DQ-2",), 2030)
    assert "reason" in problem.message
