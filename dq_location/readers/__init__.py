"""Files in, a `Repository` out. Framework syntax stops here."""
