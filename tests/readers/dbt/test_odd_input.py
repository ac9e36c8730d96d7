"""Any value of a valid project, replaced by one of the wrong kind, gives problems and never a traceback."""

import copy
import random

import yaml

from dq_location.model.values import replace
from dq_location.readers.context import Context
from dq_location.readers.dbt.reader import read_dbt
from dq_location.readers.tree import Tree
from tests.readers.dbt.projects import shop

PROJECT = """
name: shop
profile: shop
model-paths: [models]
vars: {n: 1, shop: {m: 2}}
dispatch: [{macro_namespace: dbt, search_order: [shop, dbt]}]
models: {shop: {+materialized: incremental, +unique_key: id, +tags: [a], +contract: {enforced: true}}}
seeds: {+column_types: {id: int}, +delimiter: ","}
sources: {+freshness: {warn_after: {count: 1, period: day}}}
data_tests:
  +severity: warn
  +limit: 3
  +enabled: true
  +meta: {dq-scan: {waive: [{reason: a, classes: [DQ-1]}]}}
"""
PROPERTIES = """
groups: [{name: g, owner: {name: G}}]
exposures: [{name: e, depends_on: ["ref('orders')"]}]
snapshots: [{name: s, relation: "ref('orders')"}]
models:
  - name: customers
    latest_version: 1
    versions: [{v: 1, defined_in: customers, columns: [{include: all, exclude: [a]}]}]
  - name: orders
    config: {group: g, alias: o, meta: {owner: me}}
    constraints: [{type: foreign_key, columns: [id], to: "ref('customers')", to_columns: [id]}]
    columns:
      - name: id
        data_type: int
        constraints: [{type: check, expression: id > 0}]
        data_tests:
          - accepted_values: {arguments: {values: [1], quote: false}, config: {where: id > 1, error_if: ">1"}}
          - {test_name: relationships, name: r, to: "source('app', 'events')", field: id}
          - dbt_utils.accepted_range: {min_value: 0}
sources:
  - name: app
    loaded_at_field: at
    tables:
      - name: events
        identifier: raw
        freshness: {error_after: {count: 1, period: hour}, filter: id > 0}
        data_tests: [unique: {column_name: id}]
unit_tests:
  - name: u
    model: orders
    overrides: {macros: {is_incremental: true}, vars: {n: 2}, env_vars: {A: b}}
    given: [{input: "ref('raw')", rows: [{id: 1}]}]
    expect: {format: csv, rows: "id"}
"""
ODD = [
    None,
    True,
    7,
    -1.5,
    "",
    "x y",
    "{{",
    "{{ var('no') }}",
    "{{ ref }}",
    [],
    [None],
    [[1]],
    {},
    {1: {"a": []}},
]


def places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(value[key], (*path, key))


def test_no_value_crashes_the_reader(write_repo):
    rng, tree = random.Random(0), Tree(write_repo(shop({"seeds/raw.csv": "id\n1\n"})))
    valid = {"dbt_project.yml": yaml.safe_load(PROJECT), "models/a.yml": yaml.safe_load(PROPERTIES)}
    for *way, last in places(valid):
        holder = documents = copy.deepcopy(valid)
        for key in way:
            holder = holder[key]
        holder[last] = rng.choice(ODD)
        overlay = {
            path: yaml.dump(text, Dumper=yaml.CSafeDumper, sort_keys=False)
            for path, text in documents.items()
        }
        repository = read_dbt(Context(replace(tree, overlay=overlay)))
        assert repository.datasets or repository.problems
        assert all(name in repository.datasets for test in repository.tests.values() for name in test.reads)
