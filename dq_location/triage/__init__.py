"""Candidates and proofs in, findings out: refute, group, rank, waive, compare."""
