"""One run's audit of one repository, made when an asset first needs it.

Assets hand nothing to each other, so any selection of them works, and none reads an earlier run's files.
"""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path

import dagster as dg
from pydantic import Field, PrivateAttr

from dq_location import cache
from dq_location.audit.drill import NothingToDrill, drill
from dq_location.audit.neighbours import with_neighbours
from dq_location.audit.past import lend
from dq_location.audit.pipeline import BadSelector, Options, check_selector, examine, read
from dq_location.audit.plan import with_plan
from dq_location.audit.run import conclude
from dq_location.cache.folder import cache_folder
from dq_location.config import SettingsError, load_policy
from dq_location.memory import rare_collections
from dq_location.model.audit import Audit
from dq_location.model.incident import Course, Incident, IncidentKind
from dq_location.model.repository import Problem, Repository
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.orchestration.artifacts import artifact_folders
from dq_location.orchestration.checkout import Checkout, check_out, head_of
from dq_location.orchestration.ledger import Ledger
from dq_location.orchestration.links import Linker, linker
from dq_location.orchestration.scratch import scratch_folder
from dq_location.orchestration.settings import Watched
from dq_location.orchestration.tags import (
    DRILL_TAG,
    EDITS_TAG,
    FOLLOWS_TAG,
    NO_RUN,
    audited_tags,
    requested_commit,
)
from dq_location.readers.git import GitError
from dq_location.readers.tree import Tree
from dq_location.report.plain import some_of

Context = dg.AssetExecutionContext | dg.OpExecutionContext


class AuditCrashed(Exception):
    """There is no result, and the repository's own files are not to blame."""


class Auditor(dg.ConfigurableResource["Auditor"]):
    """What the Launchpad can change about an audit. All but `confirm` make it a preview."""

    ref: str = Field(default="", description="A branch, tag or commit to preview.")
    target: str = Field(default="", description="The production target, where no job names one.")
    confirm: bool = Field(
        default=False, description="Have real dbt repeat the experiments behind the findings."
    )
    mutate: str = Field(
        default="", description="A dbt selector, or *: the models to try every logic mutant on."
    )

    _sessions: dict[str, "Session"] = PrivateAttr(default_factory=dict)
    _cleanup: ExitStack = PrivateAttr(default_factory=ExitStack)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["Auditor"]:
        with rare_collections(), self._cleanup:
            self._cleanup.callback(self._sessions.clear)
            yield self

    def session(self, watched: Watched, everyone: Sequence[Watched], context: Context) -> "Session":
        if watched.name not in self._sessions:
            scratch = self._cleanup.enter_context(scratch_folder())
            neighbours = [other.name for other in everyone if other.name != watched.name]
            self._sessions[watched.name] = Session(watched, neighbours, self, context, scratch)
        return self._sessions[watched.name]


class Session:
    """Whatever goes wrong becomes an audit with every class blocked, so that there is always a report."""

    def __init__(
        self,
        watched: Watched,
        neighbours: list[str],
        asked: Auditor,
        context: Context,
        scratch: Path,
    ) -> None:
        self.watched, self.run_id, self.log = watched, context.run.run_id, context.log
        self.instance, self.ledger, self.asked = context.instance, Ledger(context.instance), asked
        # How it departs from an audit of the watched head, in words; empty if it is one.
        self.preview = ", ".join(
            f"{name} {value}" for name in ("ref", "target", "mutate") if (value := getattr(asked, name))
        )
        # Why there is no result, where the repository's own files are not to blame.
        self.crash = ""
        self.checkout, self._scratch = Checkout(scratch), scratch
        self._neighbours, self._options, self._stage = neighbours, Options(), ""
        self._obstacle: Exception | None = None
        try:
            self._check_out(context.run, scratch)
        except Exception as error:
            self._obstacle = error
        commit = "" if self.checkout.in_place else self.checkout.commit
        tags = audited_tags(watched, self.version, commit, preview=bool(self.preview))
        # A drill has no result for the head, so no audit need wait for it.
        if DRILL_TAG not in context.run.tags:
            self.instance.add_run_tags(self.run_id, tags)

    @cached_property
    def repository(self) -> Repository:
        try:
            with self.cached():
                return self._unread(self._obstacle) if self._obstacle else self._read()
        except Exception as error:
            return self._unread(error)

    @cached_property
    def audit(self) -> Audit:
        repository = self.repository
        tree = Tree(self.checkout.root, self._options.policy.exclude)
        try:
            with self.cached():
                audit = conclude(examine(tree, repository, self._options), tree, self._options, date.today())
        except Exception as error:
            audit = examine(tree, self._unread(error), Options(static=True))
        return replace(audit, name=self.watched.name)

    @cached_property
    def planned(self) -> Audit:
        """The audit with its plan. A plan that cannot be made costs no finding."""
        audit, tree = self.audit, Tree(self.checkout.root, self._options.policy.exclude)
        try:
            return audit if audit.incomplete else with_plan(audit, tree, self._options)
        except Exception as error:
            self.log.error("".join(traceback.format_exception(error)))
            return audit

    def drill(self, target: str | None, kinds: Sequence[IncidentKind]) -> dict[Incident, Course]:
        """Raises `NothingToDrill`."""
        if not self.repository.datasets and self.repository.problems:
            raise NothingToDrill("; ".join(f"{it.span}: {it.message}" for it in self.repository.problems))
        tree = Tree(self.checkout.root, self._options.policy.exclude)
        return drill(tree, self.repository, self._options, target, kinds)

    @property
    def version(self) -> str:
        """What was read, in words."""
        commit = self.checkout.commit[:7]
        if self.checkout.in_place:
            read = f"the work tree at {commit}" if commit else "the folder"
        else:
            read = f"commit {commit}" if commit else "nothing"
        return f"{self.preview} ({read})" if self.preview else read

    @property
    def link(self) -> Linker:
        return linker(self.watched, self.checkout)

    def cached(self) -> AbstractContextManager[None]:
        return cache.opened(cache_folder(self.checkout.work_tree or self.checkout.root))

    def raise_any_crash(self) -> None:
        if self.crash:
            raise AuditCrashed(self.crash)

    def _check_out(self, run: dg.DagsterRun, scratch: Path) -> None:
        if self.watched.problem:
            raise SettingsError(Span("."), self.watched.problem)
        commit = "" if self.asked.ref else requested_commit(self.watched, run, self.instance)
        if commit and not self.preview and not self._is_next(run):
            # Until git says otherwise: if it cannot, the head's result must stand.
            self.preview = "an earlier commit"
            if commit == head_of(self.watched):
                self.preview = ""
        self.checkout = check_out(
            self.watched, self.asked.ref or commit, scratch, edits=EDITS_TAG not in run.tags
        )
        if self.checkout.edits:
            edits = f"uncommitted edits to {some_of(self.checkout.edits, 2)}"
            self.preview = ", ".join(filter(None, (self.preview, edits)))

    def _is_next(self, run: dg.DagsterRun) -> bool:
        """Whether the sensor asked for it, and no result has come since. The head may have moved on."""
        standing = self.ledger.standings([self.watched.name]).get(self.watched.name)
        return not run.parent_run_id and run.tags.get(FOLLOWS_TAG) == (
            standing.run_id if standing else NO_RUN
        )

    def _read(self) -> Repository:
        policy = load_policy(self.checkout.root, self.watched.policy)
        if self.checkout.work_tree:
            lend(Tree(self.checkout.work_tree, policy.exclude), self.checkout.root, policy)
        artifacts = artifact_folders(self.watched, policy, self.checkout, self._scratch)
        options = Options(
            replace(policy, target=self.asked.target or policy.target, artifacts=artifacts),
            confirm=self.asked.confirm,
            progress=self._announce,
            mutate=self.asked.mutate or None,
        )
        repository = read(Tree(self.checkout.root, policy.exclude), options)
        check_selector(repository, options)
        reads = {name: it.reads for name, it in self.ledger.standings(self._neighbours).items()}
        self._options = options
        return with_neighbours(repository, reads)

    def _unread(self, error: Exception) -> Repository:
        if isinstance(error, SettingsError):
            return Repository(problems=(Problem(error.span, error.message, blocks=True),))
        if isinstance(error, GitError | BadSelector):
            self.crash = str(error) if self.preview else f"the repository cannot be fetched: {error}"
        else:
            self.crash = f"{type(error).__name__}: {error}"
            self.log.error("".join(traceback.format_exception(error)))
        return Repository(problems=(Problem(Span("."), self.crash, blocks=True),))

    def _announce(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self._stage = stage
            self.log.info(f"{self.watched.name}: {stage}")
