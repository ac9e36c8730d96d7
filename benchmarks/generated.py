"""Writes a Snowflake dbt project of any size, with no data and some weak tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import yaml

_STAGING = """\
select id, parent_id, lower(status) as status, amount / 100 as amount, updated_at, {details}
from {{{{ source('shop', 'table_{number}') }}}}
where amount > {number}
"""
_JOINED = """\
with own as (select * from {{{{ ref('{own}') }}}}),
other as (select id, max(amount) as ceiling from {{{{ ref('{other}') }}}} group by id)
select
    own.id,
    own.parent_id,
    own.status,
    case own.status
        when 'paid' then own.amount when 'refunded' then -{number} else other.ceiling
    end as amount,
    own.updated_at,
    {details}
from own
left join other on own.parent_id = other.id
"""
_INCREMENTAL = """\
{{{{ config(materialized='incremental', unique_key='id') }}}}
{query}{{% if is_incremental() %}}
where own.updated_at > (select max(updated_at) from {{{{ this }}}})
{{% endif %}}
"""


@dataclass(frozen=True)
class Size:
    models: int = 200
    tests_per_model: int = 4
    # The length of the longest chain of models.
    depth: int = 5
    jobs: int = 5


def generate(root: Path, size: Size) -> Path:
    """The same size always gives the same files."""
    for path, content in _files(size):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content if isinstance(content, str) else yaml.dump(content, sort_keys=False))
    return root


def _files(size: Size) -> Iterator[tuple[str, Any]]:
    random, width = Random(0), size.models // size.depth
    details = [f"detail_{at}" for at in range(size.tests_per_model)]
    yield "dbt_project.yml", {"name": "shop", "version": "1.0.0", "profile": "shop"}
    yield "profiles.yml", {"shop": {"target": "prod", "outputs": {"prod": {"type": "snowflake"}}}}
    tables = [{"name": f"table_{number}"} for number in range(width)]
    yield "models/sources.yml", {"sources": [{"name": "shop", "tables": tables}]}
    for number in range(size.models):
        level, name = number // width, f"model_{number}"
        other = f"model_{max(level - 1, 0) * width + random.randrange(width)}"
        sql = (_JOINED if level else _STAGING).format(
            number=number, own=f"model_{number - width}", other=other, details=", ".join(details)
        )
        folder = "marts" if level >= size.depth - 1 else "intermediate" if level else "staging"
        incremental = level and random.random() < 0.1
        yield f"models/{folder}/{name}.sql", _INCREMENTAL.format(query=sql) if incremental else sql
        columns = _columns(other, details, random)[: size.tests_per_model]
        model = {"name": name, "config": {"tags": [f"job_{number % size.jobs}"]}, "columns": columns}
        yield f"models/{folder}/{name}.yml", {"models": [model]}
    for job in range(size.jobs):
        steps = [{"uses": "actions/checkout@v4"}, {"run": f"dbt build --select +tag:job_{job}"}]
        workflow = {"on": {"schedule": [{"cron": "0 5 * * *"}]}, "jobs": {"build": {"steps": steps}}}
        yield f".github/workflows/job_{job}.yml", workflow


def _columns(parent: str, details: list[str], random: Random) -> list[dict[str, Any]]:
    """One test for each; a tenth of them only warn."""
    tests: list[tuple[str, str, dict[str, Any]]] = [
        ("id", "unique", {}),
        ("updated_at", "not_null", {}),
        ("parent_id", "relationships", {"to": f"ref('{parent}')", "field": "id"}),
        ("status", "accepted_values", {"values": ["paid", "refunded", f"state_{random.randrange(20)}"]}),
        *((detail, "not_null", {}) for detail in details),
    ]
    columns = []
    for column, test, arguments in tests:
        config = {"severity": "warn" if random.random() < 0.1 else "error"}
        columns.append({"name": column, "data_tests": [{test: {"arguments": arguments, "config": config}}]})
    return columns
