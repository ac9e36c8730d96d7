"""What the steps of one job leave behind for the steps after them."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec import Struct

from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.span import Location, Span

_RUN_RESULTS = "run_results.json"
RESULT_FILES = re.compile(rf"{re.escape(_RUN_RESULTS)}|sources\.json|dbt\.log")
# A dbt command that runs the failed tests of the one before it again.
RETRIES = re.compile(r"^retry\b|\bresult:fail")
# A value that tells how a test command ended.
RESULT = f"{UNKNOWN}result{UNKNOWN}"


class Observer(Struct, frozen=True):
    """A line that looks at a test's result."""

    place: Location
    # The only results that it names are dbt's `run_results.json`.
    only_run_results: bool

    def sees(self, call: Invocation) -> bool:
        """Freshness goes to `sources.json`, and other tools write neither file."""
        writes = call.tool is Tool.DBT and ("source", "freshness") not in pairwise(call.arguments)
        return writes or not self.only_run_results


@dataclass
class JobRecord:
    commands: int = 0
    # The files that hold a test's output, and the lines that look at one.
    outputs: set[str] = field(default_factory=set)
    observers: list[Observer] = field(default_factory=list)
    # The files through which a platform lets one step set variables for the next.
    channels: dict[str, dict[str, str]] = field(default_factory=dict)
    # The Dockerfiles that the job has built, by tag.
    images: dict[str, str] = field(default_factory=dict)

    def write(self, file: str, lines: Iterable[str], *, telling: bool, certain: bool) -> None:
        """`telling` output shows how a test ended; output that is not `certain` may never be written."""
        if file in self.channels:
            variables = _assigned(lines, certain)
            self.channels[file] |= dict.fromkeys(variables, RESULT) if telling else variables
        elif telling and "/dev/" not in file:
            self.outputs.add(posixpath.basename(file))

    def tells(self, words: Iterable[str]) -> bool:
        """Whether any of the words is, or names a file with, a test's result."""
        return any(
            RESULT in word or RESULT_FILES.search(word) or posixpath.basename(word) in self.outputs
            for word in words
        )

    def notice(self, words: Iterable[str], span: Span) -> bool:
        """Records that the line looks at a test's result, if it does."""
        if telling := [word for word in words if self.tells([word])]:
            self.observe(span, "this looks at the result and may act on it", telling)
        return bool(telling)

    def observe(self, span: Span, note: str, texts: Sequence[str] = ()) -> None:
        """`texts` are those in which the line names the results, if it does."""
        others = (text.replace(_RUN_RESULTS, "") for text in texts)
        narrow = bool(texts) and all(_RUN_RESULTS in text for text in texts) and not self.tells(others)
        self.observers.append(Observer(Location(span, note), narrow))

    def observer_since(self, count: int, call: Invocation) -> Location | None:
        """The first line to look at the command's result after `count` others had looked at any."""
        return next((later.place for later in self.observers[count:] if later.sees(call)), None)


def _assigned(lines: Iterable[str], certain: bool) -> dict[str, str]:
    variables: dict[str, str] = {}
    for line in lines:
        name, equals, value = line.removeprefix("export ").partition("=")
        if equals or "<<" in name:
            settled = certain and equals and variables.get(name, value) == value
            variables[name.partition("<<")[0]] = value if settled else UNKNOWN
    return variables
