"""Exit codes."""

from enum import IntEnum

import click

from dq_location.report.plain import defused, printable


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


class Refusal(click.ClickException):
    """Bad settings or arguments, which a usage line would not help with."""

    exit_code = Exit.USAGE

    def format_message(self) -> str:
        return defused(printable(self.message))
