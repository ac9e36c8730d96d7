"""A finding in, a patch out. Framework syntax starts again here."""
