"""Python automation, read with `ast` and never imported."""
