"""Proves whether each data test in a repository can fail and really runs."""
