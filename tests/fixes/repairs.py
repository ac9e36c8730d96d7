"""Repairs a repository through the command, and shows what changed."""

from dataclasses import dataclass
from difflib import ndiff

from tests.shop import dq_scan

PROJECT = {"dbt_project.yml": "name: shop\nprofile: shop\n"}
ORDERS = {
    **PROJECT,
    "seeds/raw_orders.csv": "id,day,status,amount\n1,2025-01-01,open,5\n2,2025-01-02,paid,7\n",
    "models/marts/orders.sql": "select id as order_id, day, status, amount from {{ ref('raw_orders') }}\n",
}
SCHEMA = "models/marts/schema.yml"


def contents(root):
    return {str(it.relative_to(root)): it.read_bytes() for it in root.rglob("*") if it.is_file()}


@dataclass
class Repaired:
    code: int
    account: str
    # By file, each line that was added or removed, after "+ " or "- " and without its indentation.
    changes: dict[str, list[str]]


def repaired(root, *options):
    before = contents(root)
    result = dq_scan("fix", root, "--write", *options)
    changes = {
        file: [
            f"{line[0]} {line[2:].strip()}"
            for line in ndiff(before.get(file, b"").decode().splitlines(), after.decode().splitlines())
            if line[0] in "+-" and line[2:].strip()
        ]
        for file, after in contents(root).items()
        if after != before.get(file)
    }
    return Repaired(result.exit_code, result.stderr, changes)
