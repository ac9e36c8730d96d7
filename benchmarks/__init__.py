"""Measurements of the product: `python -m benchmarks` for speed, and the other modules by name."""
