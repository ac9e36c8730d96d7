"""The generic tests of well-known packages, described without the packages being installed."""
