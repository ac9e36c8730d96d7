"""Parsing, transpiling and tracing SQL, and the SQL that checks each rule."""
