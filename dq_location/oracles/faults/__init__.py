"""Faults put before every test that reads a dataset."""
