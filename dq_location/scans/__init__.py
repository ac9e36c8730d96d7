"""A `Repository` and its tests' proofs in, candidates out: one module per defect class."""
