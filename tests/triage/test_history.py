import random

import msgspec
import pytest
from msgspec.structs import asdict

from dq_location.audit.pipeline import Options, audit
from dq_location.model.audit import Ending
from dq_location.triage.compare import debts_of
from dq_location.triage.history import Reported, since
from tests.history import change
from tests.shop import SCHEMA, SHOP

WAYS = ["{}", "{error_if: '>100'}", "{severity: warn}", "{where: 'made_at > current_date - 3'}"]


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    """Two key tests, each weakened in a random way, beside a model that may lack its key."""
    chance, found = random.Random(7), []
    for _ in range(6):
        root = tmp_path_factory.mktemp("shop")
        change(root, SHOP)
        for test in ("unique", "not_null"):
            change(root, {SCHEMA: (f"- {test}\n", f"- {test}: {{config: {chance.choice(WAYS)}}}\n")})
        change(root, chance.choice([{}, {"models/marts/refunds.sql": ("unique_key='refund_id', ", "")}]))
        found.append(audit(root, Options()))
    return found


def after(earlier, later):
    return since(later, since(earlier, (), "").remembered, "")


def test_undoing_a_change_fixes_as_many_findings_as_it_made_new(audits):
    seen = set()
    for one in audits:
        for other in audits:
            new = len(after(one, other).comparison.introduced)
            assert new == sum(it.how is Ending.FIXED for it in after(other, one).ended)
            seen.add(new)
    assert {0, 1, 2} <= seen


def test_debts_that_were_stored_without_their_findings_still_answer_for_them(audits):
    for it in audits:
        stored = msgspec.convert(list(map(asdict, debts_of(it))), list[Reported])
        difference = since(it, stored, "")
        assert stored
        assert (difference.comparison.introduced, difference.ended) == ({}, ())
