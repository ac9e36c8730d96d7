"""Tests that name a table outright. They run like any other, but no lineage leads to them."""

import re

from dq_location.facts.index import Facts
from dq_location.model.data_test import Kind

_READ = re.compile(r"\b(?:from|join)\s+(?:[\w\"`-]+\.)*[\"`]?(\w+)")
_DEFINED = re.compile(r"\b(\w+)\s+as\s*\(")


def read_by_name(facts: Facts) -> dict[str, str]:
    """For each dataset that such a test may read, the doubt that this casts on a missing test."""
    naming = {}
    for test in facts.tests:
        if test.kind is Kind.SINGULAR and test.enabled and test.query:
            text = test.query.text.lower()
            for table in set(_READ.findall(text)) - set(_DEFINED.findall(text)):
                naming[test.project, table] = test
    return {
        dataset.id: f"{reader.name} ({reader.span}) reads a table of that name, and was not tried on it"
        for dataset in facts.datasets.values()
        if (reader := naming.get((dataset.project, dataset.table)))
    }
