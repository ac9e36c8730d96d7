import pytest

from dq_location.model.data_test import Kind
from dq_location.model.dataset import DatasetKind, Layer, Materialization
from dq_location.model.rule import NotNull
from dq_location.model.span import Setting, Span
from dq_location.readers.sqlmesh.reader import read_sqlmesh
from dq_location.sql.clock import reads_clock
from dq_location.sql.parse import parse
from tests.readers.lanes import column, context_for, fails

CONFIG = "model_defaults:\n  dialect: duckdb\n"
EVENTS = """
    -- What customers did.
    MODEL (
      name shop.fct_events, -- it's busy; very
      kind INCREMENTAL_BY_TIME_RANGE (time_column (ds, '%Y-%m-%d')),
      grain (id, ds),
      tags (daily),
      audits (
        unique_values(columns := id),
        unique_combination_of_columns(columns := (id, ds)),
        not_null_non_blocking(columns := (id))
      )
    );
    SELECT id, ds FROM raw.events WHERE ds BETWEEN @start_ds AND @end_ds
"""
TOTALS = (
    "MODEL (name shop.totals, audits (not_null(columns := n)));\nSELECT count(*) AS n FROM shop.fct_events"
)
UNIT = """
    test_totals:
      model: shop.totals
      inputs:
        shop.fct_events: [{id: 1}, {id: 2, ds: 2024-01-01}]
      outputs:
        query: {rows: [{n: 2}]}
"""


@pytest.fixture
def read(write_repo):
    return lambda files, *commands: read_sqlmesh(
        context_for(write_repo({"config.yaml": CONFIG, **files}), *commands)
    )


def named(repository, name):
    return next(dataset for dataset in repository.datasets.values() if dataset.name == name)


def test_a_model_has_its_lineage_keys_and_increment(read):
    repository = read({"models/events.sql": EVENTS})
    events = named(repository, "shop.fct_events")
    assert (events.layer, events.description) == (Layer.MART, "What customers did.")
    assert events.materialization.value is Materialization.INCREMENTAL
    assert events.grain == Setting(("id", "ds"), Span("models/events.sql", 5))
    assert [repository.datasets[parent].kind for parent in events.parents] == [DatasetKind.SOURCE]
    assert "1970-01-01" in events.query.text and "1970" not in events.increment.value.text


def test_only_audits_that_compare_rows_of_different_intervals_are_sliced(read):
    across, within, row_level = read({"models/events.sql": EVENTS}).tests.values()
    assert reads_clock(across.settings.where.value) and across.settings.where.origin.line == 4
    assert not fails(across, "select 1 as id, current_date - cast(n as int) as ds from range(0, 9, 4) t(n)")
    assert fails(across, "select 1 as id, current_date as ds from range(2)")
    assert within.settings.where.value is row_level.settings.where.value is None
    assert row_level.settings.severity == Setting("warn", Span("models/events.sql", 10))


@pytest.mark.parametrize(("key", "sliced"), [("id", True), ("id, ds", False)])
def test_a_custom_audit_is_sliced_likewise(read, key, sliced):
    model = "MODEL (name a.b, kind INCREMENTAL_BY_TIME_RANGE (time_column ds), audits (once)); SELECT 1 AS id"
    audit = f"AUDIT (name once); SELECT {key} FROM @this_model GROUP BY {key} HAVING count(*) > 1"
    (test,) = read({"models/b.sql": model, "audits/once.sql": audit}).tests.values()
    assert bool(test.settings.where.value) == sliced
    assert fails(test, "select 1 as id, date '2001-01-01' as ds from range(2)") != sliced


def test_blocking_skip_standalone_and_unattached(read):
    audits = """
        AUDIT (name lenient, blocking false); SELECT * FROM @this_model WHERE x < 0;
        AUDIT (name off, skip true); SELECT * FROM @this_model;
        AUDIT (name alone, standalone true); SELECT * FROM a.orders WHERE x < 0;
        AUDIT (name forgotten); SELECT * FROM @this_model WHERE x < 0;
    """
    model = "MODEL (name a.orders, audits (lenient, lenient(blocking := true), off)); SELECT 1 AS x"
    files = {"models/o.sql": model, "models/p.sql": "MODEL (name a.p); SELECT 1 AS y", "audits/a.sql": audits}
    tests = list(read(files).tests.values())
    assert [(t.name, t.enabled, t.settings.severity.value, bool(t.discard)) for t in tests] == [
        ("lenient", True, "warn", False),
        ("lenient", True, "error", False),
        ("off", False, "error", False),
        ("alone", True, "warn", False),
        ("forgotten", False, "error", True),
    ]
    assert {test.dataset for test in tests} == {"sqlmesh...a.orders"}
    assert fails(tests[-1], column(-1))


@pytest.mark.parametrize(
    "config",
    [
        {"config.yaml": f"x: {{{{ env_var('A') }}}}\n{CONFIG}  audits:\n    - not_null(columns := (x))\n"},
        {
            "config.yaml": "",
            "config.py": "Config(model_defaults=ModelDefaultsConfig(\n dialect='duckdb',\n\n audits=[\n"
            " 'not_null(columns := (x))']))",
        },
    ],
)
def test_model_defaults_apply_and_are_cited(read, config):
    (test,) = read({**config, "models/a.sql": "MODEL (name s.a); SELECT 1 AS x"}).tests.values()
    assert (test.rules, test.span.line) == ((NotNull("x"),), 5)


def test_variables_of_a_python_configuration_are_sql_values(read):
    config = """Config(model_defaults=ModelDefaultsConfig(dialect="duckdb"),
        variables={"shop": "Joe's", "region": None})"""
    model = "MODEL (name s.a); SELECT @shop AS shop, @region AS region"
    repository = read({"config.yaml": "", "config.py": config, "models/a.sql": model})
    assert named(repository, "s.a").query.text.lower() == "select 'joe''s' as shop, null as region"


def test_python_models_are_read_and_never_run(read):
    source = """
        raise SystemExit
        @model("s.scores", kind=dict(name=ModelKindName.INCREMENTAL_BY_UNIQUE_KEY, unique_key="id"),
               columns={"id": "int"}, audits=[("not_null", {"columns": [exp.column("id")]})])
        def execute(context):
            return context.fetchdf(context.resolve_table("raw.games"))
    """
    repository = read({"models/scores.py": source})
    scores = named(repository, "s.scores")
    assert (scores.unique_key.value, scores.parents) == (("id",), (named(repository, "raw.games").id,))
    assert [(c.name, c.type) for c in scores.columns] == [("id", "int")]
    assert [test.rules for test in repository.tests.values()] == [(NotNull("id"),)]


def test_seeds_external_models_blueprints_and_metrics(read):
    repository = read(
        {
            "models/seed.sql": "MODEL (name s.seed, kind SEED (path '../a.csv', "
            "csv_settings (delimiter = ';')));",
            "a.csv": "id;name\n1;a\n",
            "external_models.yaml": "- name: raw.x\n  audits:\n    - {name: not_null, columns: '[id]'}\n",
            "models/each.sql": "MODEL (name @c.t, blueprints ((c := a), (c := b))); "
            "SELECT * FROM raw.@{c}_rows",
            "metrics/m.sql": "METRIC (name total, expression SUM(a.t.amount));",
        }
    )
    assert named(repository, "s.seed").rows.rows == (("1", "a"),)
    assert named(repository, "b.t").parents == (named(repository, "raw.b_rows").id,)
    assert [(t.dataset, t.span.line) for t in repository.tests.values()] == [
        (named(repository, "raw.x").id, 3)
    ]
    assert [consumer.datasets for consumer in repository.consumers] == [(named(repository, "a.t").id,)]


@pytest.mark.parametrize(
    ("body", "sql", "gaps"),
    [
        ("@DEF(n, 2); SELECT @n AS a, '@n' AS b, @'x@n' AS c", "SELECT 2 AS a, '@n' AS b, 'x2' AS c", ()),
        ("@DEF(twice, x -> x * 2); SELECT @twice(3)", "SELECT 3 * 2", ()),
        ("SELECT @EACH([a, b], c -> c AS col_@c)", "SELECT a AS col_a, b AS col_b", ()),
        ("SELECT @IF(@VAR('n', 1) > 0, 'yes', 'no')", "SELECT 'yes'", ()),
        ("SELECT 1, @IF(false, 2), 3 WHERE @AND(true, NULL)", "SELECT 1, 3 WHERE ((TRUE))", ()),
        ("{# it's shared; twice #}\nSELECT 1", "SELECT 1", ()),
        ("@DEF(n, @EVAL(3 - 1)); SELECT x_@{n}", "SELECT x_2", ()),
        (
            "SELECT @SAFE_SUB(a, b)",
            "SELECT CASE WHEN (a) IS NULL AND (b) IS NULL THEN NULL"
            " ELSE COALESCE((a), 0) - COALESCE((b), 0) END",
            (),
        ),
        (
            "@UNION('distinct', @EACH([1, 2], n -> raw.t_@{n}))",
            "SELECT * FROM dq_relation_0 AS t_1 UNION BY NAME SELECT * FROM dq_relation_1 AS t_2",
            (),
        ),
        (
            "@DEDUPLICATE(raw.t, [id], ['seen DESC'])",
            "SELECT * FROM dq_relation_0 AS t"
            " QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY seen DESC) = 1",
            (),
        ),
        ("SELECT @from_python(1) AS a", "SELECT dq_gap AS a", ("@from_python",)),
        ("JINJA_QUERY_BEGIN; SELECT {{ plus(1) }}, {{ lost() }}; JINJA_END;", "SELECT 1 + 1, dq_gap", None),
    ],
)
def test_macros(read, body, sql, gaps):
    macro = "{% macro plus(n) %}{{ n }} + 1{% endmacro %}"
    query = named(read({"models/a.sql": f"MODEL (name s.a); {body}", "macros/m.sql": macro}), "s.a").query
    assert parse(query.text, query.dialect).sql(query.dialect) == sql
    assert query.gaps if gaps is None else query.gaps == gaps


@pytest.mark.parametrize(
    ("text", "blocks", "words"),
    [
        ("SELECT 1", True, "needs a MODEL"),
        ("MODEL (name s.a\nSELECT 1", True, "not closed"),
        ("MODEL (name s.a, audits (nope)); SELECT 1", True, "`nope`, which is not defined"),
        ("MODEL (name s.a); @DEF(f, x -> @f(x) + @f(x)); SELECT @f(1)", False, "limit"),
        ("MODEL (name s.a); SELECT FROM WHERE", False, "does not parse"),
    ],
)
def test_a_bad_model_is_a_problem_and_the_rest_is_read(read, text, blocks, words):
    repository = read({"models/a.sql": text, "models/totals.sql": TOTALS})
    (problem,) = repository.problems
    assert (problem.span.file, problem.blocks) == ("models/a.sql", blocks) and words in problem.message
    assert named(repository, "shop.totals").query


def test_a_unit_test_has_its_fixtures(read):
    repository = read({"models/events.sql": EVENTS, "models/totals.sql": TOTALS, "tests/test_a.yaml": UNIT})
    (test,) = (test for test in repository.tests.values() if test.kind is Kind.UNIT)
    assert test.unit.given[0].rows == (("1", None), ("2", "2024-01-01"))
    assert (test.unit.expect.rows, test.unit.model.datasets) == ((("2",),), (test.unit.given[0].dataset,))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        # For each run: audits, unit tests, models built, and its marks.
        ("plan --auto-apply --no-prompts", [(4, 1, 2, "")]),
        ("-p . --gateway x plan prod --auto-apply --skip-tests", [(4, 0, 2, "")]),
        ("plan --auto-apply --skip-backfill", [(0, 1, 0, "")]),
        ("plan", [(4, 0, 2, "uncertain"), (0, 1, 0, "")]),
        ("run", [(4, 0, 2, "")]),
        ("run --select-model tag:daily", [(3, 0, 1, "")]),
        ("run --select-model shop.tot* --no-auto-upstream", [(1, 0, 1, "")]),
        ("run --select-model …", [(4, 0, 2, "uncertain")]),
        ("test", [(0, 1, 0, "")]),
        ("test -k other", [(0, 0, 0, "")]),
        ("audit", [(1, 0, 0, "strict"), (3, 0, 0, "empty strict")]),
        ("audit --start yesterday --end today", [(4, 0, 0, "strict")]),
        ("-p . github --token x run-all", [(4, 1, 2, "")]),
        ("github --token x check-required-approvers", []),
        ("info", []),
    ],
)
def test_what_each_command_runs(read, command, expected):
    files = {"models/events.sql": EVENTS, "models/totals.sql": TOTALS, "tests/test_a.yaml": UNIT}
    found = []
    for run in read(files, f"sqlmesh {command}").runs:
        units = sum(".unit." in test for test in run.tests)
        marks = {"uncertain": run.uncertain, "empty": run.empty, "strict": run.variants}
        found.append((len(run.tests) - units, units, len(run.builds), " ".join(m for m in marks if marks[m])))
    assert found == expected


def test_a_command_runs_only_its_own_project(write_repo):
    files = {
        f"{p}/{name}": text for p in "ab" for name, text in (("config.yml", CONFIG), ("models/t.sql", TOTALS))
    }
    repository = read_sqlmesh(context_for(write_repo(files), "sqlmesh run", directory="b"))
    assert [repository.tests[test].project for test in repository.runs[0].tests] == ["b"]


@pytest.mark.parametrize("argument", ['"column" := x', '"column" = x', "`column` := x"])
def test_an_argument_may_be_quoted_as_the_formatter_leaves_it(read, argument):
    model = f"MODEL (name shop.t, audits (accepted_values({argument}, is_in := (1, 2))));\nSELECT 1 AS x"
    (test,) = read({"models/t.sql": model}).tests.values()
    assert (fails(test, column(1)), fails(test, column(3))) == (False, True)


def test_a_unit_test_file_that_is_not_text_is_named(read):
    (problem,) = read({"models/totals.sql": TOTALS, "tests/test_totals.yaml": b"\xff"}).problems
    assert (problem.span.file, problem.blocks) == ("tests/test_totals.yaml", True)


@pytest.mark.parametrize(
    ("line", "valid"),
    [
        ("""path = f"{day.strftime("%Y")}/{{x" + "{"  # it's""", True),
        ("path = f'{\n'/'.join(f'{p}' for p in {'a'})}'", True),
        ("path = = 1", False),
    ],
)
def test_a_python_model_may_use_the_f_strings_of_a_newer_python(read, line, valid):
    repository = read({"models/a.py": f"{line}\n@model('s.a')\ndef run(context): context.table('raw.b')"})
    assert [problem.blocks for problem in repository.problems] == [True] * (not valid)
    if valid:
        model = named(repository, "s.a")
        assert (model.span.line, model.parents) == (line.count("\n") + 2, (named(repository, "raw.b").id,))


def test_an_external_model_that_a_neighbour_builds_is_that_model(write_repo):
    files = {
        **{f"{project}/config.yaml": CONFIG for project in "ab"},
        "a/external_models.yaml": "- name: '`shop`.`fct_events`'",
        "a/models/totals.sql": TOTALS,
        "b/models/events.sql": EVENTS,
    }
    repository = read_sqlmesh(context_for(write_repo(files)))
    events = named(repository, "shop.fct_events")
    assert (events.project, named(repository, "shop.totals").parents) == ("b", (events.id,))


@pytest.mark.parametrize(
    ("audit", "other", "doubt"),
    [
        ("); SELECT * FROM @this_model WHERE n < 0", "", ""),
        (", defaults (low = 0)); SELECT * FROM @this_model WHERE n < @low", "", ""),
        ("); SELECT * FROM @this_model WHERE @column < 0", "", "it takes arguments"),
        ("); SELECT * FROM @this_model WHERE item_id < 0", "", "no model has"),
        (
            "); SELECT * FROM @this_model WHERE n < 0",
            "@model('s.b', audits=ALL)\ndef f(): 0",
            "a model's list",
        ),
        ("); SELECT * FROM @this_model WHERE n < 0", "@model(", "a model that could"),
    ],
)
def test_an_unlisted_audit_is_in_doubt_unless_it_looks_forgotten(read, audit, other, doubt):
    files = {
        "models/totals.sql": TOTALS,
        "models/b.py": other,
        "audits/a.sql": f"AUDIT (name positive{audit}",
    }
    (discard,) = (test.discard for test in read(files).tests.values() if test.discard)
    assert discard.doubt.startswith(doubt) and bool(discard.doubt) == bool(doubt)


@pytest.mark.parametrize(
    ("selected", "kept"),
    [("lat::INT, t.lon", True), ("t.*", True), ("@made()", True), ("lat, count(*) AS n", False)],
)
def test_a_grain_of_columns_that_the_model_lacks_is_no_key(read, selected, kept):
    model = f"MODEL (name s.a, grain (lat, lon)); SELECT {selected} FROM raw.t"
    assert bool(named(read({"models/a.sql": model}), "s.a").grain.value) == kept


def test_a_neighbours_seed_does_not_replace_an_external_model(write_repo):
    files = {
        **{f"{project}/config.yaml": CONFIG for project in "ab"},
        "a/external_models.yaml": "- name: raw.events",
        "b/models/events.sql": "MODEL (name raw.events, kind SEED (path 'events.csv'));",
    }
    datasets = read_sqlmesh(context_for(write_repo(files))).datasets.values()
    assert [dataset.kind for dataset in datasets] == [DatasetKind.SOURCE, DatasetKind.SEED]
