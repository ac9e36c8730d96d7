"""One run's audit of one repository, made when an asset first needs it.

Assets hand nothing to each other, so any selection of them works, and none reads an earlier run's files.
"""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

import dagster as dg
from pydantic import Field, PrivateAttr

from dq_location.audit.neighbours import with_neighbours
from dq_location.audit.pipeline import BadSelector, Options, check_selector, examine, read
from dq_location.audit.run import conclude
from dq_location.config import SettingsError, load_policy
from dq_location.memory import rare_collections
from dq_location.model.audit import Audit
from dq_location.model.repository import Problem, Repository
from dq_location.model.span import Span
from dq_location.orchestration.checkout import Checkout, check_out
from dq_location.orchestration.ledger import Ledger
from dq_location.orchestration.scratch import scratch_folder
from dq_location.orchestration.settings import Watched
from dq_location.readers.git import GitError
from dq_location.readers.tree import Tree

REPOSITORY_TAG = "dq-scan/repository"
COMMIT_TAG = "dq-scan/commit"


class AuditCrashed(Exception):
    """There is no result, and the repository's own files are not to blame."""


class Auditor(dg.ConfigurableResource["Auditor"]):
    """What the Launchpad can change about an audit."""

    ref: str = Field(default="", description="A branch, tag or commit to audit in place of the watched head.")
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

    def session(
        self, watched: Watched, everyone: Sequence[Watched], context: dg.AssetExecutionContext
    ) -> "Session":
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
        context: dg.AssetExecutionContext,
        scratch: Path,
    ) -> None:
        self.watched, self.run_id, self.log = watched, context.run.run_id, context.log
        self.ledger = Ledger(context.instance)
        # Only such audits are remembered and alerted on. A re-execution may be of a commit long past.
        self.of_record = not (asked.ref or asked.target or asked.mutate or context.run.parent_run_id)
        # Why there is no result, where the repository's own files are not to blame.
        self.crash = ""
        self.checkout = Checkout(scratch)
        tags = context.run.tags
        self._ref = asked.ref or (
            tags.get(COMMIT_TAG, "") if tags.get(REPOSITORY_TAG) == watched.name else ""
        )
        self._asked, self._neighbours, self._scratch = asked, neighbours, scratch
        self._options, self._stage = Options(), ""
        try:
            self.repository = self._read()
        except Exception as error:
            self.repository = self._unread(error)

    @cached_property
    def audit(self) -> Audit:
        tree = Tree(self.checkout.root, self._options.policy.exclude)
        try:
            audit = conclude(examine(tree, self.repository, self._options), tree, self._options, date.today())
        except Exception as error:
            audit = examine(tree, self._unread(error), Options(static=True))
        return replace(audit, name=self.watched.name)

    @property
    def version(self) -> str:
        """What was read, in words."""
        commit = self.checkout.commit[:7]
        if self.checkout.in_place:
            return f"the work tree at {commit}" if commit else "the folder"
        return f"commit {commit}" if commit else "nothing"

    def raise_any_crash(self) -> None:
        """A mistyped `ref` in the Launchpad blocks its run's checks, and is nothing to alert a team to."""
        if self.crash and self.of_record:
            raise AuditCrashed(self.crash)

    def _read(self) -> Repository:
        if self.watched.problem:
            raise SettingsError(Span("."), self.watched.problem)
        self.checkout = check_out(self.watched, self._ref, self._scratch)
        policy = load_policy(self.checkout.root, self.watched.policy)
        options = Options(
            replace(policy, target=self._asked.target or policy.target),
            confirm=self._asked.confirm,
            progress=self._announce,
            mutate=self._asked.mutate or None,
        )
        repository = read(Tree(self.checkout.root, policy.exclude), options)
        check_selector(repository, options)
        reads = {name: it.reads for name, it in self.ledger.standings(self._neighbours).items()}
        missing = [
            Problem(Span(it), "a submodule is not read", blocks=False) for it in self.checkout.submodules
        ]
        self._options = options
        return with_neighbours(replace(repository, problems=(*repository.problems, *missing)), reads)

    def _unread(self, error: Exception) -> Repository:
        if isinstance(error, BadSelector):
            error = SettingsError(Span("."), f"`mutate`: {error}")
        if isinstance(error, SettingsError):
            return Repository(problems=(Problem(error.span, error.message, blocks=True),))
        if isinstance(error, GitError):
            self.crash = f"the repository cannot be fetched: {error}"
        else:
            self.crash = f"{type(error).__name__}: {error}"
            self.log.error("".join(traceback.format_exception(error)))
        return Repository(problems=(Problem(Span("."), self.crash, blocks=True),))

    def _announce(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self._stage = stage
            self.log.info(f"{self.watched.name}: {stage}")
