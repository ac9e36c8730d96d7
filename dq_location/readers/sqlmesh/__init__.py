"""SQLMesh: models, audits and unit tests."""
