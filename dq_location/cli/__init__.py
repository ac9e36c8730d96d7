"""The `dq-scan` command: arguments and exit codes."""
