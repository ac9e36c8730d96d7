"""The `dq-scan` command."""

import gc
import io
import signal
import sys
import traceback
from importlib import import_module

import click

from dq_location import __version__
from dq_location.cli.exits import Exit
from dq_location.cli.streams import drop_unwritten, hold_closed_streams, tell
from dq_location.machine import MachineFailed, watching
from dq_location.memory import rare_collections
from dq_location.report.plain import defused, printable, printable_lines

# Each is the click command of the same name in the module of the same name, loaded only when it is run.
COMMANDS = {
    "audit": "Find the data tests that cannot fail or never run.",
    "explain": "Explain a class, an oracle, a rule, a finding or a model.",
    "drill": "Follow an incident in a table or a column to the tests and the consumers.",
    "twin": "Build the small copy of the pipeline, and export it to a DuckDB file.",
    "fix": "Print or write a proved patch for the findings.",
    "plan": "List the few tests that would stop the most harm, and those that add nothing.",
    "baseline": "Record today's findings, so that only new ones fail the gate.",
    "trend": "Chart findings and caught mutants over past commits.",
    "replay": "Have real dbt repeat the experiment behind a finding.",
    "mutate": "Make small mistakes in model SQL and show those that no test notices.",
    "expect": "Check a database against an expectations.yaml.",
    "ui": "Open the Dagster UI on one or more repositories.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"dq_location.cli.{name}"), name) if name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="dq-scan")
def cli() -> None:
    """Proves whether each data test in a repository can fail and really runs.

    It needs no warehouse, credentials or network, and never runs the repository's code.
    """


@cli.result_callback()
def _exit_with(code: int | None) -> None:
    """A command returns its exit code."""
    click.get_current_context().exit(code or Exit.PASSED)


def main() -> None:
    hold_closed_streams()
    # A cancelled CI job or a closed terminal unwinds as Ctrl-C does, and so removes its scratch folders.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    with rare_collections():
        code = _run()
    # Spares the last collection, which would walk all the audit's objects once more.
    gc.freeze()
    drop_unwritten()
    sys.exit(code)


def _interrupt_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that arrives in a finalizer or a fork hook."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
    else:
        sys.__unraisablehook__(unraisable)


def _run() -> int:
    try:
        with watching() as faults:
            code = int(cli.main(prog_name="dq-scan", standalone_mode=False))
        if faults and code == Exit.PASSED:
            raise MachineFailed(f"the result is incomplete: {min(faults).reason}")
        return code
    except click.ClickException as error:
        error.show(message := io.StringIO())
        tell(message.getvalue())
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        tell("Interrupted.\n")
        return Exit.INTERRUPTED
    except (MachineFailed, OSError, MemoryError) as error:
        tell(f"Error: {defused(printable(str(error))) or 'out of memory'}\n")
        return Exit.INCOMPLETE
    except Exception:
        # Python would exit with 1, which CI would read as a finding.
        tell(defused("\n".join(printable_lines(traceback.format_exc()))))
        tell("\ndq-scan met an internal error, so nothing is known about the repository.\n")
        return Exit.INCOMPLETE
