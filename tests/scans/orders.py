"""An `orders` mart and its `customers`, with the tests that a case puts on them."""

import json

from tests.scans.audits import project

ORDERS = "select order_id, customer_id, status, amount, loaded_at from {{ source('raw', 'orders') }}"
CUSTOMERS = "select customer_id, name from {{ source('raw', 'customers') }}"
FROM_ORDERS = "from {{ ref('orders') }}"
INCREMENTAL = "{{ config(materialized='incremental', unique_key='order_id') }}\n"
KEY = "unique, not_null"
TO_CUSTOMERS = "{relationships: {to: ref('customers'), field: customer_id}}"
PACKAGES = {
    "packages.yml": """
        packages:
          - {package: dbt-labs/dbt_utils, version: 1.3.0}
          - {package: metaplane/dbt_expectations, version: 0.10.9}
    """
}


def entry(name, about="", *, tests="", more="", **columns):
    """A model's properties. A column is its tests, or a pair of its tests and its other keys."""
    lines = [f"  - name: {name}", f"    description: {json.dumps(about)}"]
    lines += [f"    data_tests: [{tests}]"] if tests else []
    lines += [f"    {more}"] if more else []
    lines += ["    columns:"] if columns else []
    for column, given in columns.items():
        own, other = given if isinstance(given, tuple) else (given, "")
        lines += [f"      - name: {column}", f"        data_tests: [{own}]"]
        lines += [f"        {other}"] if other else []
    return "\n".join(lines) + "\n"


def shop(*entries, sql=ORDERS, models=None, files=None, **options):
    """The tests of the first entry's first column are on line 6, unless the entry has `tests` or `more`."""
    return project(
        {"marts/orders": sql, "marts/customers": CUSTOMERS, **(models or {})},
        "".join(["models:\n", *entries, entry("customers", customer_id=KEY)]),
        files=PACKAGES | (files or {}),
        **options,
    )


def configured(test, config):
    return f"{{{test}: {{config: {{{config}}}}}}}"


def contracted(**constraints):
    """The properties of an `orders` with an enforced contract. A column is its further keys."""
    types = {"order_id": "int", "customer_id": "int", "status": "text", "amount": "int", "loaded_at": "date"}
    columns = (
        f"      - {{name: {name}, data_type: {kind}, {constraints.get(name, '')}}}\n"
        for name, kind in types.items()
    )
    head = "  - name: orders\n    config: {materialized: table, contract: {enforced: true}}\n    columns:\n"
    return head + "".join(columns)


def cases(**named):
    """For `pytest.mark.parametrize(**cases(...))`."""
    return {"argnames": "files", "argvalues": list(named.values()), "ids": list(named)}
