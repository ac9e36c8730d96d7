"""Marks what was read from the files apart from what was run."""

from dq_location.model.data_test import Basis
from dq_location.model.proof import Oracle, Outcome, Proof


def inferred(oracle: Oracle, planted: str, reason: str) -> Proof:
    """A survivor that no experiment stands behind."""
    return Proof(oracle, Outcome.SURVIVED, Basis.STATIC, planted, reason)
