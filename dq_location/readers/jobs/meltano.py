"""Meltano: the dbt commands that `meltano run`, `meltano invoke` and the schedules of `meltano.yml` reach."""

import re
import shlex
from collections.abc import Iterator, Sequence

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.command_line import command_line, named_by
from dq_location.readers.jobs.overlay import overlaid
from dq_location.readers.jobs.scope import MAX_DEPTH, ROOT, TOOL_WORDS, Scope
from dq_location.readers.jobs.steps import as_text, document, in_sequence, job_of, listed, variables_of
from dq_location.readers.tree import folder_of
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map

OPTIONS = Vocabulary(
    "option of meltano",
    modelled="--dry-run",
    harmless="""--environment --no-environment --log-* --env-file --full-refresh --force -f --no-state-update
        --state-id-suffix --merge-state --state-strategy --refresh-catalog --run-id --*install""",
)
PLUGIN = Vocabulary(
    "key of a Meltano plugin",
    modelled="name inherit_from commands env config",
    harmless="""variant pip_url namespace executable label docs repo description python settings* logo_url
        requires""",
)
SCHEDULE = Vocabulary(
    "key of a Meltano schedule or job", modelled="name interval job env tasks", harmless="start_date"
)
_PROJECT = re.compile(r"(^|/)meltano\.yml$")
_WITH_VALUE = (
    "--environment",
    "--log-level",
    "--log-format",
    "--log-config",
    "--env-file",
    "--state-id-suffix",
)
_BY_HAND = ("@manual", "@once", "@none")


def meltano_jobs(scope: Scope) -> Iterator[Job]:
    for file in scope.tree.matching(_PROJECT):
        project = _Project(file, scope)
        for schedule in (schedule for schedule in project.entries("schedules") if "job" in schedule):
            name, span = schedule.get("name"), schedule.span("interval")
            inner = scope.via(span, f"the schedule {name} starts").checked(SCHEDULE, schedule)
            inner = inner.exporting(variables_of(schedule.map("env")))
            calls = in_sequence(scope, [project.run([as_text(schedule["job"])], schedule.span("job"), inner)])
            trigger = Trigger.MANUAL if schedule.get("interval") in _BY_HAND else Trigger.SCHEDULE
            yield job_of(name, "Meltano", span, trigger, calls, "")


def follow_meltano(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    line = command_line(arguments, _WITH_VALUE)
    verb, *operands = line.words or [""]
    if verb not in ("run", "invoke", "test", "elt") or line.has("--dry-run"):
        return []
    file = scope.find("meltano.yml")
    if not file or verb in ("test", "elt") or not operands or UNKNOWN in operands[0]:
        return [scope.opaque(span, "what this Meltano command runs is not followed")]
    # What comes after an invoked plugin is the plugin's own.
    own = arguments.index(operands[0]) if verb == "invoke" else len(arguments)
    scope = scope.unsure_of(OPTIONS.unread(command_line(arguments[:own], _WITH_VALUE).names, span))
    project = _Project(file, scope)
    if verb == "invoke":
        return project.invoke(operands[0], arguments[own + 1 :], span, scope)
    return project.run(operands, span, scope)


class _Project:
    def __init__(self, file: str, scope: Scope) -> None:
        self._folder = folder_of(file)
        self._own = document(scope, file)
        globs = [as_text(glob) for glob, _ in listed(self._own, "include_paths")]
        files = [
            path for glob in globs for path in named_by(glob, self._folder, scope.tree.files, inside=False)
        ]
        self._parts = [self._own, *(document(scope, path) for path in files)]

    def entries(self, key: str) -> list[Map]:
        return [entry for part in self._parts for entry in part.seq(key).maps()]

    def run(self, blocks: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
        """The first block to fail ends the run."""
        jobs, calls = {job.get("name"): job for job in self.entries("jobs")}, []
        for block in blocks:
            scope.reading.spend()
            if block not in jobs or scope.depth >= MAX_DEPTH:
                calls += self.invoke(block, [], span, scope)
                continue
            inner = scope.via(span, f"runs the job {block}").checked(SCHEDULE, jobs[block])
            for task, place in listed(jobs[block], "tasks"):
                calls += self.run(as_text(task).split(), place, inner)
        return calls

    def invoke(self, block: str, arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
        name, _, command = block.partition(":")
        plugin = self._plugin(name)
        written = plugin.map("commands").map(command) or {
            "args": plugin.map("commands").get(command, command)
        }
        kind = as_text(plugin.get("inherit_from", name))
        if not kind.startswith("dbt") or written.get("executable", "dbt") not in ("dbt", "dbt_invoker"):
            unread = UNKNOWN in block or TOOL_WORDS.search(f"{kind} {written}")
            return [scope.opaque(span, f"the Meltano plugin {name} is not followed")] if unread else []
        # `freshness` is the one built-in command that is not a verb of dbt.
        text = "source freshness" if written.get("args") == "freshness" else as_text(written.get("args"))
        folder = as_text(plugin.map("config").get("project_dir", "transform"))
        folder = re.sub(r"\$\{?MELTANO_PROJECT_ROOT\}?/?", "", folder) or "."
        inner = scope.cd(f"{ROOT}/{self._folder}").cd(folder).checked(PLUGIN, plugin)
        inner = inner.exporting(variables_of(self._own.map("env")) | variables_of(plugin.map("env")))
        inner = replace(inner, depth=inner.depth + 1)
        return inner.shell(f"dbt {text} {shlex.join(arguments)}", span)

    def _plugin(self, name: str) -> Map:
        groups = (
            part.map("plugins").seq(kind) for part in self._parts for kind in ("utilities", "transformers")
        )
        plugins = {plugin.get("name"): plugin for group in groups for plugin in group.maps()}
        own = plugins.get(name, Map())
        return overlaid(plugins.get(own.get("inherit_from"), Map()), own)
