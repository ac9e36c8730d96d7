"""Which audits and unit tests a `sqlmesh` command, or its CI/CD bot, runs."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from msgspec import Struct

from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.job import UNKNOWN, Invocation, Job, Run
from dq_location.model.repository import Repository
from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.readers.command_line import CommandLine, command_line, is_vague, named_by
from dq_location.readers.context import name_parts
from dq_location.readers.sqlmesh.project import Project
from dq_location.readers.tree import Tree
from dq_location.readers.vocabulary import Versions, Vocabulary, behind

_WITH_VALUE = frozenset(
    {"-p", "--paths", "--config", "--gateway", "--log-file-dir", "--dotenv", "--token", "-k", "--model"}
    | {"-s", "--start", "-e", "--end", "--execution-time", "--select-model", "--backfill-model"}
    | {"-r", "--restate-model", "--create-from", "--effective-from", "--min-intervals"}
    | {"--allow-destructive-model", "--allow-additive-model", "--exit-on-env-update"}
)
OPTIONS = Vocabulary(
    "option of sqlmesh",
    modelled="""-p --paths -k --model --select-model --backfill-model -s --start -e --end --auto-apply
        --skip-tests --skip-backfill --dry-run --empty-backfill --explain --no-auto-upstream""",
    harmless="""--config --gateway --ignore-warnings --debug --log-to-stdout --log-file-dir --dotenv --token
        --full-logs -v -vv --verbose --execution-time -r --restate-model --create-from --effective-from
        --no-gaps --min-intervals --allow-destructive-model --allow-additive-model --skip-linter
        --forward-only --no-prompts --no-auto-categorization --include-unmodified --no-diff --run
        --enable-preview --diff-rendered --ignore-cron --skip-janitor --exit-on-env-update --preserve-fixtures
        --local""",
)
# Each setting of the configuration has a variable, so one may change any audit.
VARIABLES = Vocabulary(
    "variable of sqlmesh",
    harmless="""SQLMESH__GATEWAYS__* SQLMESH__DEFAULT_GATEWAY SQLMESH__DEFAULT_CONNECTION__*
        SQLMESH__VARIABLES__* SQLMESH__DISABLE_ANONYMIZED_ANALYTICS SQLMESH__DEFAULT_TARGET_ENVIRONMENT
        SQLMESH__CACHE_DIR SQLMESH__LOG_LIMIT SQLMESH__USERNAME""",
)
_VERSIONS = Versions("sqlmesh", "0.50", "1")
# What each of the bot's commands amounts to.
_BOT = {
    "run-all": ("plan", "--auto-apply"),
    "run-tests": ("test",),
    "update-pr-environment": ("plan", "--auto-apply", "--skip-tests"),
    "deploy-production": ("plan", "--auto-apply", "--skip-tests"),
}
_VERBS = ("plan", "run", "audit", "test")
_NOT_FOLLOWED = (UNKNOWN, "git:", "resource_type:", *"&|^(")
_LOADS_NOTHING = ("--skip-backfill", "--dry-run", "--empty-backfill", "--explain")


class Runner(Struct, frozen=True, dict=True):
    projects: Sequence[Project]
    datasets: Mapping[str, Dataset]
    tests: Mapping[str, DataTest]
    # The tests that see only the interval which a command gives them.
    windowed: frozenset[str]
    tree: Tree

    def runs(self, job: Job, call: Invocation) -> Iterator[Run]:
        line = command_line(call.arguments, _WITH_VALUE)
        if line.has("--help", "--version"):
            return
        settings = (name for name in call.environment if name.startswith("SQLMESH__"))
        unread = (*OPTIONS.unread(line.names, call.span), *VARIABLES.unread(settings, call.span))
        call = behind(call, *unread, *_VERSIONS.unread_by(call, self.tree))
        folders, doubt = self._folders(line, call.directory)
        if line.words[:1] == ("github",):
            line = command_line(_BOT.get("".join(line.words[1:2]), ()), ())
        # An option that is not known may have left its value before the verb.
        verb = next((word for word in line.words if unread and word in _VERBS), "".join(line.words[:1]))
        if verb not in _VERBS and UNKNOWN not in verb:
            return
        models, vague = self._selected(line, folders, upstream=verb == "run")
        own = [test for test in self.tests.values() if test.project in folders and test.enabled]
        chosen = [test for test in own if models is None or test.dataset in models]
        units = frozenset(test.id for test in chosen if test.kind is Kind.UNIT)
        audits = frozenset(test.id for test in chosen) - units
        run = Run(job, call, uncertain=doubt or vague)
        builds = frozenset(
            dataset.id
            for dataset in self.datasets.values()
            if dataset.project in folders and dataset.enabled and dataset.kind is not DatasetKind.SOURCE
            if models is None or dataset.id in models
        )
        if UNKNOWN in verb:
            yield replace(run, tests=audits | units, uncertain="its command is only known at run time")
        elif verb == "test":
            yield replace(run, tests=frozenset(t for t in units if _test_selected(self.tests[t], line)))
        elif verb == "audit":
            yield from self._audit(run, audits, dated=line.has("-s", "--start", "-e", "--end"))
        elif verb == "run":
            yield replace(run, tests=audits, builds=builds)
        else:
            units = frozenset() if line.has("--skip-tests") else units
            yield from self._plan(replace(run, tests=audits, builds=builds), units, line, folders)

    def _plan(self, run: Run, units: frozenset[str], line: CommandLine, folders: set[str]) -> Iterator[Run]:
        if line.has(*_LOADS_NOTHING):
            yield replace(run, tests=units, builds=frozenset())
        elif line.has("--auto-apply") or any(p.auto_apply for p in self.projects if p.folder in folders):
            yield replace(run, tests=run.tests | units)
        else:
            yield replace(run, uncertain="without --auto-apply, a plan is audited only if it is confirmed")
            if units:
                yield replace(run, tests=units, builds=frozenset())

    def _audit(self, run: Run, audits: frozenset[str], *, dated: bool) -> Iterator[Run]:
        fails = Setting(True, run.invocation.span, note="`sqlmesh audit` fails on non-blocking audits too")
        lenient = [t for t in self.tests.values() if t.id in audits and t.settings.severity.value == "warn"]
        variants = {t.id: replace(t, settings=replace(t.settings, warnings_fail=fails)) for t in lenient}
        # Without dates, the interval is 1970-01-01.
        blind = frozenset() if dated else audits & self.windowed
        if audits - blind or not blind:
            yield replace(run, tests=audits - blind, variants=variants)
        if blind:
            yield replace(run, tests=blind, variants=variants, empty=True)

    def _folders(self, line: CommandLine, directory: str | None) -> tuple[set[str], str]:
        configs = {f"{p.folder}/config".removeprefix("./"): p.folder for p in self.projects}
        paths = line.values("-p", "--paths") or ["."]
        named = [named_by(f"{path}/config", directory, configs, inside=False) for path in paths]
        folders = {configs[config] for found in named for config in found}
        sure = all(len(found) == 1 for found in named) and not any(map(is_vague, paths))
        doubt = "" if sure or len(configs) == 1 else "which project it runs in is not known"
        return folders or set(configs.values()), doubt

    def _selected(
        self, line: CommandLine, folders: set[str], *, upstream: bool
    ) -> tuple[set[str] | None, str]:
        """The models that the command is narrowed to, if it is, and why that is in doubt."""
        selectors = line.values("--select-model", "--model") or line.values("--backfill-model")
        if not selectors:
            return None, ""
        if any(mark in selector for selector in selectors for mark in _NOT_FOLLOWED):
            return None, "its selection of models is not followed"
        upstream = (upstream and not line.has("--no-auto-upstream")) or line.has("--backfill-model")
        models: set[str] = set()
        for selector in selectors:
            pattern = selector.strip("+").lower()
            matched = {d.id for d in self.datasets.values() if d.project in folders and _matches(d, pattern)}
            models |= matched
            if upstream or selector.startswith("+"):
                models |= self._lineage.ancestors(matched)
            # A plan rebuilds whatever a change reaches.
            if selector.endswith("+") or line.words[0] == "plan":
                models |= self._lineage.descendants(matched)
        return models, ""

    @cached_property
    def _lineage(self) -> Repository:
        return Repository(datasets=self.datasets)


def _matches(dataset: Dataset, pattern: str) -> bool:
    if pattern.startswith("tag:"):
        return any(fnmatchcase(tag, pattern.removeprefix("tag:").strip("+")) for tag in dataset.tags)
    return fnmatchcase(*(".".join(name_parts(name)[-2:]) for name in (dataset.name, pattern)))


def _test_selected(test: DataTest, line: CommandLine) -> bool:
    patterns, targets = line.values("-k"), [word.partition("::") for word in line.words[1:]]
    named = not patterns or any(fnmatchcase(f"{test.span.file}::{test.name}", f"*{p}*") for p in patterns)
    listed = (
        file.removeprefix("./") in test.span.file and name in ("", test.name) for file, _, name in targets
    )
    return named and (not targets or any(listed))
