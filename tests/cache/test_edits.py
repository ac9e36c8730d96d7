"""After any edits, an audit from the cache is byte for byte the audit without it."""

import os
import random
from textwrap import dedent

import pytest

from dq_location.cache.folder import FOLDER_VARIABLE, OFF_VARIABLE
from dq_location.readers.dbt import reading, readings
from dq_location.twin import program, scratch
from tests.shop import dq_scan

SEEDS = range(int(os.environ.get("DQ_TEST_SEEDS", "1")))

# Each file, and the words that may fill each of its gaps. The first are those that it starts with.
FILES = {
    "dbt_project.yml": (
        "name: shop\nprofile: shop\nvars: {floor: §}\nmodels: {shop: {+materialized: §}}\n",
        ["0", "100"],
        ["table", "view"],
    ),
    "profiles.yml": ("shop: {target: prod, outputs: {prod: {type: §}}}\n", ["snowflake", "postgres"]),
    "dq-scan.toml": ('target = "§"\n', ["prod", "dev"]),
    "seeds/rates.csv": ("§\n", ["status,rate\nopen,1\npaid,2", "status,rate,since\nopen,1,\nopen,2,"]),
    "macros/cents.sql": ("{% macro cents(x) %}{{ x }} § 100{% endmacro %}\n", ["*", "/"]),
    "models/sources.yml": (
        "sources: [{name: raw, tables: [{name: orders§}]}]\n",
        ["", ", loaded_at_field: at"],
    ),
    "models/stg_orders.sql": (
        "select § id, status, {{ cents('amount') }} as amount from {{ source('raw', 'orders') }} §\n",
        ["", "distinct"],
        ["where amount > {{ var('floor') }}", "", "where {{ nowhere() }}"],
    ),
    "models/marts/orders.sql": (
        """
        {{ config(§) }}
        select id, amount * rate as amount, case o.status when 'paid' then 1 else 0 end as paid
        from {{ ref('stg_orders') }} as o § join {{ ref('rates') }} as r on o.status = r.status
        """,
        ["tags='daily'", "materialized='incremental'", "enabled=target.name == 'prod'"],
        ["left", "inner"],
    ),
    "models/marts/schema.yml": (
        """
        models:
          - name: orders
            columns: [{name: id, data_tests: [§, §]}]
        """,
        ["unique", "{unique: {config: {severity: warn}}}", "{unique: {config: {where: 'id > 1'}}}"],
        ["not_null", "{not_null: {config: {error_if: '> 5'}}}"],
    ),
    # These read what other files declare.
    "models/copy.sql": (
        """
        select id{% for it in adapter.get_columns_in_relation(ref('§')) %}, {{ it.name }}{% endfor %}
        {{ config(enabled=adapter.get_columns_in_relation(ref('rates')) | length == 2) }}
        from {{ ref('stg_orders') }}
        {{ config(schema=target.schema, tags=[ref('gone') | string]) }}
        """,
        ["orders", "rates"],
    ),
    "models/described.yml": ("seeds: [{name: §}]\n", ["rates", "gone"]),
    ".gitignore": ("§\n", ["*.csv", "*.log"]),
    "models/unit.yml": (
        """
        unit_tests:
          - name: in_cents
            model: stg_orders
            given: [{input: "source('raw', 'orders')", format: csv, fixture: order}]
            expect: {rows: [{amount: §}]}
        """,
        ["500", "5"],
    ),
    "tests/fixtures/order.csv": ("id,status,amount\n1,open,§\n", ["5", "0.05"]),
    "snapshots/history.sql": (
        """
        {% snapshot history %}{{ config(unique_key='§', strategy='check', check_cols='all') }}
        select id, status from {{ ref('stg_orders') }}{% endsnapshot %}
        """,
        ["id", "status"],
    ),
    "tests/positive.sql": ("select * from {{ ref('orders') }} where amount § 0\n", ["<", "< 0 and amount >"]),
    ".github/workflows/nightly.yml": (
        "on: {schedule: [{cron: '0 3 * * *'}]}\njobs: {a: {runs-on: x, steps: [{run: '§'}]}}\n",
        ["dbt build", "dbt build || true", 'dbt build --vars "floor: 7"'],
    ),
}


def write(root, path, choose):
    text, *gaps = FILES[path]
    for words in gaps:
        text = text.replace("§", choose(words), 1)
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(dedent(text))


def edit(root, path, chance):
    before = (root / path).read_text() if (root / path).exists() else None
    if before and path != "dbt_project.yml" and chance.random() < 0.15:
        (root / path).unlink()
        return
    while not (root / path).exists() or (root / path).read_text() == before:
        write(root, path, chance.choice)


def report(root, *options):
    """As a new process would give it, with nothing remembered but what is on disk."""
    for remembering in (scratch._remembered_value, scratch._remembered_table, program._compiled):
        remembering.cache_clear()
    result = dq_scan("audit", root, "--format", "json", *options)
    return result.exit_code, result.stdout


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.delenv(OFF_VARIABLE)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "cache"))
    for path in FILES:
        write(tmp_path / "shop", path, lambda words: words[0])
    return tmp_path / "shop"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_cached_report_is_the_uncached_one_after_every_edit(shop, seed):
    chance, reports = random.Random(seed), {report(shop)}
    for path in chance.sample(list(FILES), len(FILES)):
        edit(shop, path, chance)
        reports.add(cached := report(shop))
        assert cached == report(shop, "--no-cache"), path
        assert report(shop, "--static") == report(shop, "--static", "--no-cache"), path
    assert len(reports) > 2


@pytest.mark.parametrize(
    ("path", "read_again"),
    [
        ("models/marts/orders.sql", {"orders"}),
        ("models/stg_orders.sql", {"stg_orders", "in_cents"}),
        (".github/workflows/nightly.yml", set()),
    ],
)
def test_an_edit_has_only_its_own_nodes_rendered_again(shop, monkeypatch, path, read_again):
    report(shop, "--static")
    write(shop, path, lambda words: words[1])
    read = []
    monkeypatch.setattr(readings, "follow", lambda *given: read.append(reading.follow(*given)) or read[-1])
    report(shop, "--static")
    assert {it.node.name for it in read} == read_again


def test_a_value_from_dotenv_is_still_compared_truly(shop):
    asking = """
        select id from {{ ref('orders') }}
        {% for it in graph.nodes.values() if it.config.meta.team == 'finance' %} where id > 0 {% endfor %}
    """
    (shop / ".env").write_text("TEAM=finance\n")
    (shop / "models/owned.sql").write_text("{{ config(meta={'team': env_var('TEAM')}) }} select 1 as id")
    (shop / "models/asking.sql").write_text(asking)
    assert report(shop) == report(shop) == report(shop, "--no-cache")


def test_a_macro_that_one_models_settings_take_too_far_still_serves_the_others(shop):
    (shop / "macros/pad.sql").write_text("{% macro pad() %}{{ 'x' * config.get('width', 1) }}{% endmacro %}")
    (shop / "models/a.sql").write_text("{{ config(width=20000000) }} select '{{ pad() }}' as id")
    (shop / "models/b.sql").write_text("select '{{ pad() }}' as id")
    blocked = dq_scan("audit", shop, "--static", "--no-cache").stdout
    assert "models/a.sql:1" in blocked
    assert "models/b.sql:1: the template" not in blocked


def test_a_second_audit_runs_no_query(shop, monkeypatch):
    first = report(shop, "--no-cache")
    assert not (shop.parent / "cache").exists()
    report(shop)
    monkeypatch.setattr(scratch, "_database", None)
    assert report(shop) == first
    with pytest.raises(TypeError):
        report(shop, "--no-cache")
