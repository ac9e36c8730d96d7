"""Follows a shell script without running it, and keeps its control flow as a skeleton."""
