"""What `make` runs, and which failures it passes on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dq_location.model.job import UNKNOWN, Invocation, Skeleton
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.command_line import command_line
from dq_location.readers.jobs.makefile import Makefile, Rule
from dq_location.readers.jobs.scope import MAX_DEPTH, TOOL_WORDS, Scope, Shell, flags_among
from dq_location.readers.vocabulary import Vocabulary, unread_word

_NAMES = ("GNUmakefile", "makefile", "Makefile")
_WITH_VALUE = ("-C", "--directory", "-f", "--file", "--makefile")
_DRY_RUN = frozenset({"-n", "--dry-run", "--just-print"})
_SHELL = re.compile(r"\b(ba|da|z)?sh\b")
_SPECIAL = re.compile(r"\.[A-Z_]+")
# The goals with which software is built from its source, as after `./configure`.
_COMPILES = re.compile(r"(alt|un)?install|(dist)?clean|\d+|\w+=.*")
_PREFIX = re.compile(r"^[@+\s-]*")
OPTIONS = Vocabulary(
    "option of make",
    modelled="-C --directory -f --file --makefile -i --ignore-errors -n --dry-run --just-print",
    harmless="""-j* --jobs -l* -k --keep-going -S -s --silent --quiet -w --print-directory
        --no-print-directory -r -R --no-builtin-* -O* --output-sync --warn-undefined-variables -d --debug
        --trace -e -B --always-make""",
)
SPECIAL_TARGETS = Vocabulary(
    "special target of make",
    modelled=".PHONY .IGNORE .ONESHELL .POSIX .EXPORT_ALL_VARIABLES",
    harmless=""".SILENT .SUFFIXES .NOTPARALLEL .DELETE_ON_ERROR .SECONDARY .PRECIOUS .INTERMEDIATE
        .NOTINTERMEDIATE .DEFAULT .DEFAULT_GOAL .SECONDEXPANSION .WAIT""",
)


def follow_make(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    line = command_line(arguments, _WITH_VALUE)
    if line.has(*_DRY_RUN, "--version"):
        return []
    for folder in line.values("-C", "--directory"):
        scope = scope.cd(folder)
    names = line.values("-f", "--file", "--makefile") or _NAMES
    here = [path for name in names if (path := scope.resolve(name)) and path in scope.tree]
    file = here[0] if here else scope.find_any(names)
    if file is None:
        elsewhere = line.has("-C", "--directory", "-f", "--file", "--makefile")
        compiles = not elsewhere and all(map(_COMPILES.fullmatch, line.words))
        return [] if compiles else [scope.opaque(span, "its Makefile was not found")]
    overrides = dict(word.split("=", 1) for word in line.words if "=" in word)
    makefile = Makefile(scope, overrides)
    makefile.read(file)
    goals = [word for word in line.words if "=" not in word and not word.isdecimal()] or _default(makefile)
    if UNKNOWN in "".join(goals):
        relevant = TOOL_WORDS.search(scope.text(file))
        return [scope.opaque(span, "its make target is only known at run time")] if relevant else []
    inherited = (scope.environment.get("MAKEFLAGS", ""), makefile.variables.get("MAKEFLAGS", ""))
    options = _apart([*line.names, *command_line(" ".join(inherited).split(), ()).names])
    if not _DRY_RUN.isdisjoint(options):
        return []
    scope = scope.unsure_of(OPTIONS.unread(options, span))
    for name in filter(_SPECIAL.fullmatch, makefile.rules):
        scope = scope.unsure_of(SPECIAL_TARGETS.unread([name], makefile.rules[name].span))
    if "-i" in options or "--ignore-errors" in options:
        scope = scope.tolerating(span, "`make -i` ignores every failure")
    build = _Build(makefile)
    # Whatever status a recipe fails with, make ends with 2.
    ending = Skeleton("fail || exit 2", (), span)
    return [
        replace(call, skeletons=(ending, *call.skeletons))
        for goal in goals
        for call in build.target(goal, scope.via(span, f"make {goal}"), {})
    ]


def _apart(options: Sequence[str]) -> list[str]:
    """
    >>> _apart(["-sij4", "--silent"])
    ['-s', '-i', '-j4', '--silent']
    """
    letters = (
        re.findall("[jlO].*|.", option[1:]) if option[:2] != "--" else [option[1:]] for option in options
    )
    return [f"-{letter}" for group in letters for letter in group]


def _default(makefile: Makefile) -> list[str]:
    chosen = makefile.variables.get(".DEFAULT_GOAL")
    return [chosen] if chosen else [name for name in makefile.rules if name[0] != "." and "%" not in name][:1]


@dataclass
class _Build:
    makefile: Makefile
    done: set[str] = field(default_factory=set)

    def target(self, name: str, scope: Scope, inherited: dict[str, str]) -> Iterator[Invocation]:
        rule, stem = self._rule(name)
        if rule is None or name in self.done:
            return
        if scope.depth >= MAX_DEPTH:
            yield scope.opaque(rule.span, "its targets are nested too deeply to follow")
            return
        self.done.add(name)
        needs = [prerequisite.replace("%", stem) for prerequisite in rule.prerequisites]
        local = inherited | rule.variables
        for prerequisite in needs:
            yield from self.target(prerequisite, scope.via(rule.span, f"needs {prerequisite}"), local)
        # A target that is not phony is up to date if a file or folder has its name.
        always = name in self._listed(".PHONY") or not scope.holds(name)
        if (
            needs
            and not always
            and all(map(scope.holds, needs))
            and not any(map(self.makefile.rules.get, needs))
        ):
            note = f"make skips `{name}` at {rule.span} while that file is newer than those it needs"
            scope = scope.unsure_of([Location(rule.span, note)])
        if always or needs:
            automatic = {"@": name, "*": stem, "<": "".join(needs[:1]), "^": " ".join(needs)}
            yield from self._recipe(name, rule, scope, local | automatic)

    def _listed(self, special: str) -> list[str]:
        return self.makefile.rules[special].prerequisites if special in self.makefile.rules else []

    def _rule(self, name: str) -> tuple[Rule | None, str]:
        rules = self.makefile.rules
        if name not in rules:
            for pattern in (pattern for pattern in rules if pattern.count("%") == 1):
                if stem := re.fullmatch(re.escape(pattern).replace("%", "(.+)"), name):
                    return rules[pattern], stem[1]
        return rules.get(name), ""

    def _recipe(self, name: str, rule: Rule, scope: Scope, local: dict[str, str]) -> Iterator[Invocation]:
        makefile, variables = self.makefile, self.makefile.variables
        exports_all = "*" in makefile.exported or ".EXPORT_ALL_VARIABLES" in makefile.rules
        names = [*(variables if exports_all else makefile.exported), *makefile.overrides]
        scope = scope.exporting({key: makefile.expand(f"$({key})", local) for key in names})
        flags = variables.get(".SHELLFLAGS", "-ec" if ".POSIX" in makefile.rules else "")
        options = f"{variables.get('SHELL', '')} {flags}".split()
        shell = Shell(flags_among(options))
        if not _SHELL.search(variables.get("SHELL", "sh")):
            scope = scope.unsure_of([unread_word(variables["SHELL"], rule.span, "shell")])
        if (ignore := makefile.rules.get(".IGNORE")) and name in (ignore.prerequisites or [name]):
            scope = scope.tolerating(ignore.span, "`.IGNORE` hides the failure")
        lines = [(makefile.expand(text, local), span) for text, span in rule.recipe]
        if ".ONESHELL" in makefile.rules and lines:
            rest = (_PREFIX.sub("", text) for text, _ in lines[1:])
            lines = [("\n".join([lines[0][0], *rest]), lines[0][1])]
        else:
            lines = [(part, span) for text, span in lines for part in re.split(r"(?<!\\)\n", text)]
        for text, span in lines:
            command = _PREFIX.sub("", text)
            inner = scope.unsure_of(makefile.switched.get(span, ()))
            if "-" in text.removesuffix(command):
                inner = inner.tolerating(span, "the `-` before the recipe line hides the failure")
            yield from inner.shell(command, span, shell)
