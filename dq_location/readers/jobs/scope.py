"""Where a command runs, and the way from one kind of file into the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dq_location.model.finding import DefectClass
from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.repository import Problem
from dq_location.model.span import Location, Span
from dq_location.readers.tree import Tree, join

# Calls from one script, target or workflow to the next.
MAX_DEPTH = 20
# Commands followed in one repository, with loops and matrices unrolled.
MAX_COMMANDS = 200_000
_NEED_JOBS = (DefectClass.NEVER_RUNS, DefectClass.FRESHNESS)


@dataclass(frozen=True, slots=True)
class Shell:
    """How a platform runs a script."""

    flags: tuple[str, ...] = ()
    # Non-zero exit statuses that do not fail the job.
    passing: tuple[int, ...] = ()
    # `$1` onwards.
    arguments: tuple[str, ...] = ()


@dataclass
class Reading:
    """What all scopes of one repository share. The followers call each other, so they meet here."""

    shell: Callable[[str, Span, Shell, "Scope"], list[Invocation]]
    command: Callable[[Sequence[str], Span, "Scope"], list[Invocation]]
    python: Callable[[Sequence[str], Span, "Scope"], list[Invocation]]
    problems: list[Problem] = field(default_factory=list)
    commands: int = 0


@dataclass(frozen=True)
class Scope:
    tree: Tree
    reading: Reading
    # Relative to the audited root; None when the files do not say.
    directory: str | None = "."
    environment: Mapping[str, str] = field(default_factory=dict)
    # From the trigger to the call that led here.
    chain: tuple[Location, ...] = ()
    tolerated: Location | None = None
    doubt: Location | None = None
    depth: int = 0

    def via(self, span: Span, note: str) -> "Scope":
        """The scope of whatever the line at `span` calls."""
        return replace(self, chain=(*self.chain, Location(span, note)), depth=self.depth + 1)

    def cd(self, path: str) -> "Scope":
        return replace(self, directory=self.resolve(path))

    def exporting(self, variables: Mapping[str, str]) -> "Scope":
        return replace(self, environment={**self.environment, **variables}) if variables else self

    def tolerating(self, span: Span, note: str) -> "Scope":
        """The scope in which the construct at `span` hides any failure."""
        return replace(self, tolerated=self.tolerated or Location(span, note))

    def doubting(self, span: Span, note: str) -> "Scope":
        """The scope in which the line at `span` might act on a hidden failure."""
        return replace(self, doubt=self.doubt or Location(span, note))

    def resolve(self, path: str) -> str | None:
        """A path as the tree spells it, or None if it is outside the tree or only known at run time."""
        if self.directory is None or UNKNOWN in path or path.startswith(("/", "~")):
            return None
        resolved = join(self.directory, path)
        return None if resolved.split("/")[0] == ".." else resolved

    def find(self, path: str) -> str | None:
        """The file that a command names, even by the path that it has inside a container."""
        if (resolved := self.resolve(path)) and resolved in self.tree:
            return resolved
        return None

    def shell(self, text: str, span: Span, shell: Shell = Shell()) -> list[Invocation]:  # noqa: B008
        """What a shell text reaches. `span` is the line on which the text starts."""
        return self.reading.shell(text, span, shell, self)

    def command(self, argv: Sequence[str], span: Span) -> list[Invocation]:
        """What one command reaches, through launchers, scripts and make targets."""
        return self.reading.command(argv, span, self)

    def invocation(self, tool: Tool, arguments: Sequence[str], span: Span, note: str = "") -> Invocation:
        chain = (*self.chain, Location(span, note or " ".join((tool.value, *arguments))))
        return Invocation(
            tool, tuple(arguments), chain, self.directory, self.environment, (), self.tolerated, self.doubt
        )

    def opaque(self, span: Span, why: str) -> Invocation:
        """Work that may run data tests and cannot be read."""
        return self.invocation(Tool.OPAQUE, (), span, why)

    def report(self, span: Span, message: str, *, blocks: bool = False) -> None:
        self.reading.problems.append(Problem(span, message, blocks, _NEED_JOBS))
