"""Small dbt projects, and reading them."""

from textwrap import dedent

from dq_location.model.job import Invocation, Job, Tool, Trigger
from dq_location.model.span import Location, Span
from dq_location.readers.context import Context
from dq_location.readers.dbt.reader import read_dbt
from dq_location.readers.tree import Tree


def shop(files, *, settings="", adapter="duckdb"):
    """A project with an `orders` and a `customers` model. `settings` starts on line 3 of dbt_project.yml."""
    return {
        "dbt_project.yml": "name: shop\nprofile: shop\n" + dedent(settings).lstrip("\n"),
        "profiles.yml": f"shop:\n  target: prod\n  outputs:\n    prod: {{type: {adapter}}}\n",
        "models/orders.sql": "select 1 as id, 1 as customer_id",
        "models/customers.sql": "select 1 as id",
        **files,
    }


def on_orders_id(tests):
    """Properties that declare a flow list of tests on line 5."""
    return f"models:\n  - name: orders\n    columns:\n      - name: id\n        data_tests: {tests}\n"


def read(root, *arguments, static=False):
    """With arguments, a nightly job passes them to dbt."""
    call = Invocation(Tool.DBT, arguments, (Location(Span("job")),))
    job = Job("nightly", "cron", call.span, frozenset({Trigger.SCHEDULE}), (call,))
    return read_dbt(Context(Tree(root), jobs=(job,) if arguments else (), static=static))


def dataset(repository, name):
    (found,) = [each for each in repository.datasets.values() if each.name == name]
    return found


def only_test(repository):
    (test,) = repository.tests.values()
    return test


def words(query):
    return " ".join(query.text.split())
