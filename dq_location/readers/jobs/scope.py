"""Where a command runs, and the way from one kind of file into the next."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from dq_location.model.finding import DefectClass
from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.repository import Problem
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.jobs.record import JobRecord
from dq_location.readers.jobs.tails import Tails
from dq_location.readers.tree import Tree, Unreadable, join
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map

# Calls from one script, target or workflow to the next.
MAX_DEPTH = 20
# Commands followed in one job and in one repository, with loops and matrices unrolled.
MAX_COMMANDS = 50_000
MAX_COMMANDS_IN_ALL = 500_000
# Stands for the absolute path of the audited root.
ROOT = "/audited-repository"
TOOL_WORDS = re.compile(r"dbt|soda|sqlmesh|great.expectations|dq-scan", re.IGNORECASE)
# A command line that runs data tests, or might once its variables are known.
TEST_COMMAND = re.compile(
    r"dbt(?<!\wdbt)[\s\"',\[]+(-[\w-]+[\s\"',]+)*((test|build|source\W+freshness)\b|\$|\{\{)"
    r"|soda(?<!\wsoda)\W+(scan|contract)"
    r"|sqlmesh(?<!\wsqlmesh)\W+(plan|run|audit)|great_expectations\W.*checkpoint|dq-scan\W+expect"
)
_DATA_WORK = re.compile(rf"{TOOL_WORDS.pattern}|data.?(test|quality|check)", re.IGNORECASE)
_SHELL_OPTIONS = Vocabulary(
    "option of a shell",
    modelled="errexit pipefail",
    harmless="-- --login --noprofile --norc --posix --verbose nounset xtrace errtrace noglob",
)
# Without `-n` and `-t`, after which a shell reads its commands and runs none.
_SHELL_LETTERS = re.compile(r"-[abcefhilmosuvxBCEHPT]+")
_NEED_JOBS = (DefectClass.NEVER_RUNS, DefectClass.FRESHNESS)


class TooMuch(Exception):
    """Automation that passes one of our limits."""


class Shell(Struct, frozen=True):
    """How a platform runs a script."""

    flags: tuple[str, ...] = ()
    # Non-zero exit statuses that do not fail the job.
    passing: tuple[int, ...] = ()
    # `$1` onwards.
    arguments: tuple[str, ...] = ()


def shell_flags(arguments: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The options of a shell that bear on failure, and the words after its options.

    >>> shell_flags(["--noprofile", "-xeo", "pipefail", "run.sh", "-e"])
    (('-e', '-o', 'pipefail'), ['run.sh', '-e'])
    """
    flags, rest = list[str](), list(arguments)
    while rest and rest[0].startswith("-"):
        option = rest.pop(0)
        letters = "" if option.startswith("--") else option
        named = rest.pop(0) if "o" in letters and rest else ""
        if "e" in letters or named == "errexit":
            flags.append("-e")
        if named == "pipefail":
            flags += ["-o", "pipefail"]
    return tuple(flags), rest


def unread_shell_options(options: Iterable[str], span: Span) -> tuple[Location, ...]:
    return _SHELL_OPTIONS.unread((word for word in options if not _SHELL_LETTERS.fullmatch(word)), span)


def flags_among(words: Sequence[str]) -> tuple[str, ...]:
    """The same options, in a line that names the shell too.

    >>> flags_among(["/usr/bin/env", "bash", "-o", "errexit"])
    ('-e',)
    """
    return shell_flags(
        [word for word in words if word[0] == "-" or word in ("errexit", "pipefail", "nounset")]
    )[0]


def shebang_flags(text: str) -> tuple[str, ...]:
    return flags_among(text.partition("\n")[0].split()) if text.startswith("#!") else ()


@dataclass
class Reading:
    """What all scopes of one repository share. The followers call each other, so they meet here."""

    script: Callable[[Sequence[tuple[str, Span]], Shell, "Scope"], list[Invocation]]
    command: Callable[[Sequence[str], Span, "Scope"], list[Invocation]]
    files: Tails
    # The files behind each program that the repository installs.
    programs: Mapping[str, Sequence[str]]
    problems: list[Problem] = field(default_factory=list)
    commands: int = 0
    # Of the job that is being read.
    job: JobRecord = field(default_factory=JobRecord)
    documents: dict[str, Map] = field(default_factory=dict)
    opened: set[str] = field(default_factory=set)
    # The files that a job starts or includes, and that are therefore no jobs of their own.
    started: set[str] = field(default_factory=set)

    def spend(self) -> None:
        self.commands += 1
        self.job.commands += 1
        if self.job.commands > MAX_COMMANDS:
            raise TooMuch(f"the job passes the limit of {MAX_COMMANDS:,} commands")
        if self.commands > MAX_COMMANDS_IN_ALL:
            raise TooMuch(f"the repository's jobs pass the limit of {MAX_COMMANDS_IN_ALL:,} commands")

    def start_job(self) -> None:
        self.job = JobRecord()


class Scope(Struct, frozen=True):
    tree: Tree
    reading: Reading
    # Relative to the audited root, or absolute on another machine; None when the files do not say.
    directory: str | None = "."
    environment: Mapping[str, str] = {}
    # From the trigger to the call that led here.
    chain: tuple[Location, ...] = ()
    tolerated: Location | None = None
    doubt: Location | None = None
    unread: tuple[Location, ...] = ()
    depth: int = 0
    # A here-document that the next command reads, and where it starts.
    standard_input: tuple[str, Span] | None = None

    @property
    def job(self) -> JobRecord:
        return self.reading.job

    def via(self, span: Span, note: str) -> "Scope":
        """The scope of whatever the line at `span` calls."""
        chain = (*self.chain, Location(span, note))
        return replace(self, chain=chain, depth=self.depth + 1, standard_input=None)

    def cd(self, path: str) -> "Scope":
        target = join(self.directory or UNKNOWN, path) if UNKNOWN not in path else UNKNOWN
        # How a container's or a server's own path ends may still tell one project from another.
        foreign = target.startswith("/") and not target.startswith(ROOT)
        return replace(self, directory=self.resolve(path) or (target if foreign else None))

    def exporting(self, variables: Mapping[str, str]) -> "Scope":
        return replace(self, environment={**self.environment, **variables}) if variables else self

    def tolerating(self, span: Span, note: str) -> "Scope":
        """The scope in which the construct at `span` hides any failure."""
        return replace(self, tolerated=self.tolerated or Location(span, note))

    def doubting(self, span: Span, note: str) -> "Scope":
        """The scope in which the line at `span` might act on a hidden failure."""
        return replace(self, doubt=self.doubt or Location(span, note))

    def unsure_of(self, unread: Iterable[Location]) -> "Scope":
        """The scope behind words that were not understood, as a `Vocabulary` or `Versions` gives them."""
        added = tuple(place for place in unread if place not in self.unread)
        return replace(self, unread=self.unread + added) if added else self

    def checked(self, vocabulary: Vocabulary, *parts: Map) -> "Scope":
        """The scope behind the keys of these mappings."""
        return self.unsure_of(place for part in parts for place in vocabulary.unread_keys(part))

    def resolve(self, path: str) -> str | None:
        """A path as the tree spells it, or None if it is outside the tree or only known at run time."""
        folder = self.directory
        if f"{path}/".startswith(f"{ROOT}/"):
            folder, path = ".", "." + path.removeprefix(ROOT)
        if folder is None or UNKNOWN in path or path.startswith(("/", "~")):
            return None
        resolved = join(folder, path)
        return None if resolved.split("/")[0] in ("..", "") else resolved

    def absolute(self, path: str) -> str:
        resolved = self.resolve(path)
        return join(ROOT, resolved) if resolved else UNKNOWN

    def respelled(self, texts: Sequence[str]) -> tuple["Scope", list[str]]:
        """Makes absolute paths into the repository relative, and gives the scope in which they hold."""
        if not any(ROOT in text for text in texts):
            return self, list(texts)
        directory = self.directory if self.directory and self.resolve(".") else "."
        root = "." if directory == "." else "/".join(".." for _ in directory.split("/"))
        return replace(self, directory=directory), [text.replace(ROOT, root) for text in texts]

    def holds(self, path: str) -> bool:
        resolved = self.resolve(path)
        return resolved is not None and (resolved in self.tree or bool(self.tree.under(resolved)))

    def find(self, path: str) -> str | None:
        """The file that a command names, even by the path that it has inside a container."""
        if (resolved := self.resolve(path)) and resolved in self.tree:
            return resolved
        found, _ = self.reading.files.closest(path)
        return found[0] if len(found) == 1 else None

    def find_any(self, paths: Iterable[str]) -> str | None:
        return next(filter(None, map(self.find, paths)), None)

    def text(self, file: str) -> str:
        """A file's text; none, and a problem, if it cannot be read."""
        self.reading.opened.add(file)
        try:
            return self.tree.text(file)
        except Unreadable as error:
            self.report(error.problem.span, error.problem.message)
            return ""

    def shell(self, text: str, span: Span, shell: Shell = Shell()) -> list[Invocation]:
        """What a shell text reaches. `span` is the line on which the text starts."""
        return self.script([(text, span)], shell)

    def script(self, texts: Sequence[tuple[str, Span]], shell: Shell) -> list[Invocation]:
        """What several texts reach when one shell runs them in turn."""
        return self.reading.script(texts, shell, self)

    def command(self, argv: Sequence[str], span: Span) -> list[Invocation]:
        """What one command reaches, through launchers, scripts and make targets."""
        return self.reading.command(argv, span, self)

    def invocation(self, tool: Tool, arguments: Sequence[str], span: Span, note: str = "") -> Invocation:
        chain = (*self.chain, Location(span, note or " ".join((tool.value, *arguments))))
        # Only a dbt project is found by how a foreign path ends.
        directory = self.directory if tool is Tool.DBT else self.resolve(".")
        call = Invocation(tool, tuple(arguments), chain, directory, self.environment)
        return replace(call, tolerated=self.tolerated, doubt=self.doubt, unread=self.unread)

    def opaque(self, span: Span, why: str) -> Invocation:
        """Work that may run data tests and cannot be read."""
        return self.invocation(Tool.OPAQUE, (), span, why)

    def perhaps(self, span: Span, why: str) -> list[Invocation]:
        """Opaque work, unless no file on the way to it speaks of a data tool or of tests."""
        files = {span.file, *(place.span.file for place in self.chain)}
        texts = (self.text(file) for file in files if file in self.tree)
        relevant = span.file not in self.tree or any(_DATA_WORK.search(text) for text in texts)
        return [self.opaque(span, why)] if relevant else []

    def report(self, span: Span, message: str, *, blocks: bool = False) -> None:
        self.reading.problems.append(Problem(span, message, blocks, _NEED_JOBS))
