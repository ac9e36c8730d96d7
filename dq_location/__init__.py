"""Proves whether each data test in a repository can fail and really runs."""

__version__ = "0.1.0"
