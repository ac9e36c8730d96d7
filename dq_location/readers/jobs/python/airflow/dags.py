"""Airflow DAGs as jobs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from pathspec import GitIgnoreSpec

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.jobs.clues import Clues
from dq_location.readers.jobs.python.airflow.branches import passed_by
from dq_location.readers.jobs.python.airflow.graph import linked_tasks
from dq_location.readers.jobs.python.airflow.operators import invocations_of_task
from dq_location.readers.jobs.python.airflow.states import DagRun
from dq_location.readers.jobs.python.airflow.tasks import Task
from dq_location.readers.jobs.python.airflow.words import AIRFLOW
from dq_location.readers.jobs.python.decorators import function_of
from dq_location.readers.jobs.python.definitions import explore_file
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import behind
from dq_location.readers.jobs.python.library import Libraries
from dq_location.readers.jobs.python.sources import TOOLS, Sources
from dq_location.readers.jobs.python.values import Class, Function, Term, text, truth
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.tree import Unreadable, folder_of

_WORK = Clues(
    *TOOLS.patterns,
    *("Dbt", "Soda", "cosmos", "sqlmesh", "bash_command", r"task\.bash"),
    *("PodOperator", "DockerOperator", "SSHOperator", "task_id=.*(dbt|soda)"),
)
_TRIGGERS = re.compile(r"trigger_dag_id=[\"']([\w.-]+)")
# Patterns with groups are left out, since those can take for ever to match.
_PLAIN_PATTERN = re.compile(r"\^?(\.\*)?[\w/.\\-]+(\.\*)?[\w/.\\-]*\$?")
_AWAITS_DATA = re.compile(r"(Key|Object|File|FTP|Sql|Partition|Blob|Prefix|Table)\w*Sensor")
_PINS = re.compile(r"(requirements[^/]*\.txt|pyproject\.toml|Pipfile|Dockerfile[^/]*|compose[^/]*\.ya?ml)$")
_MAJOR = re.compile(
    r"""(?:apache[-/]airflow(?:\[[^]\n]*\])?(?::(?:slim-)?| ?[=~]= ?|" ?= ?"| = "\^?)|AIRFLOW_VERSION="?"""
    r"|azurecr\.io/runtime:)([123])\."
)
_SETTINGS = re.compile(r"(\.(cfg|env|ya?ml|tf)|Dockerfile[^/]*)$")
_READS_EVERY_FILE = re.compile(r"dag_discovery_safe_mode\W+false", re.IGNORECASE)
_SENDS = re.compile(r"Slack|Email|Teams|Discord|Pagerduty|Opsgenie|Sns|Telegram")


def airflow_jobs(files: list[str], sources: Sources, scope: Scope) -> list[Job]:
    ignored = set(_ignored(files, scope))
    relevant = [file for file in files if file not in ignored and sources.reaches(file, _WORK)]
    reader = Interpreter(sources, Libraries({}))
    idle: set[Class] = set()
    jobs = [job for file in relevant for job in _jobs(file, reader, scope, idle)]
    triggered = {name for file in files for name in _TRIGGERS.findall(sources.text(file))}
    scheduled = frozenset({Trigger.SCHEDULE})
    return [replace(job, triggers=scheduled) if job.name in triggered else job for job in jobs]


def _ignored(files: list[str], scope: Scope) -> Iterator[str]:
    """Airflow 2 reads `.airflowignore` as regular expressions and Airflow 3 as globs; both count."""
    for path in scope.tree.files:
        if path.rpartition("/")[2] != ".airflowignore":
            continue
        prefix = "" if folder_of(path) == "." else folder_of(path) + "/"
        with suppress(Unreadable, ValueError):
            lines = (line.partition("#")[0].strip() for line in scope.tree.text(path).split("\n"))
            rules = list(filter(None, lines))
            globs, plain = GitIgnoreSpec.from_lines(rules), list(filter(_PLAIN_PATTERN.fullmatch, rules))
            for file in [file for file in files if file.startswith(prefix)]:
                name = file.removeprefix(prefix)
                with suppress(re.error):
                    if globs.match_file(name) or any(re.search(rule, name) for rule in plain):
                        yield file


def _jobs(file: str, reader: Interpreter, scope: Scope, idle: set[Class]) -> Iterator[Job]:
    reader.trace, reader.library = [], Libraries({})
    if not explore_file(reader, file, scope):
        unread = scope.opaque(Span(file), "this DAG file could not be read")
        yield Job(file, "Airflow", Span(file), frozenset({Trigger.SCHEDULE}), (unread,))
        return
    dags: dict[Term, list[Task]] = defaultdict(list)
    for task in linked_tasks(reader.trace):
        dags[task.dag].append(task)
    for dag, tasks in dags.items():
        function = function_of(dag)
        default = function.name if isinstance(function, Function) else file
        name = text(dag.given("dag_id", at=0, default=default))
        # A task starts in a temporary folder.
        start = replace(scope, directory=None).via(dag.span, f"DAG {name}")
        trigger = _trigger(dag, reader.sources)
        found = _invocations(tasks, reader, start, idle, by_hand=trigger is Trigger.MANUAL)
        if calls := tuple(behind(_unread(file, reader.sources), found)):
            triggers = frozenset({trigger})
            crons = (schedule,) if isinstance(schedule := _schedule(dag), str) else ()
            yield Job(
                name, "Airflow", dag.span, triggers, calls, _notifies(dag, tasks), _sensor(tasks), crons
            )


def _invocations(
    tasks: list[Task], reader: Interpreter, scope: Scope, idle: set[Class], *, by_hand: bool
) -> Iterator[Invocation]:
    work = {
        task: found
        for task in tasks
        if (
            found := invocations_of_task(
                task, reader, scope.via(task.operator.span, f"task {task.name}"), idle
            )
        )
    }
    if not work:
        return
    # Whoever starts a DAG by hand may set the parameters on which its branches turn.
    run = DagRun(tasks, set() if by_hand else set(passed_by(tasks, reader, scope)))
    for task in filter(run.runs, work):
        mask, doubt = run.masking(task)
        for call in work[task]:
            # A later line of the task's script may fail on the result, but the rule hides that too.
            own_doubt = None if mask and not call.tolerated else call.doubt
            reported = bool(mask) and not call.tolerated and _tells(task.operator)
            yield replace(call, tolerated=call.tolerated or mask, reported=reported, doubt=own_doubt or doubt)


def _unread(file: str, sources: Sources) -> Iterator[Location]:
    yield from AIRFLOW.unread(sources.tree, file)
    if "airflow" not in sources.text(file).lower() and not _reads_every_file(sources):
        yield Location(Span(file), f"by default Airflow skips {file}, which lacks the word `airflow`")


@lru_cache(maxsize=1)
def _reads_every_file(sources: Sources) -> bool:
    return any(_READS_EVERY_FILE.search(sources.text(file)) for file in sources.tree.matching(_SETTINGS))


def _schedule(dag: Term) -> object:
    return dag.given("schedule", "schedule_interval", "timetable", at=2, default=NotImplemented)


def _trigger(dag: Term, sources: Sources) -> Trigger:
    schedule = _schedule(dag)
    if schedule is NotImplemented:
        # Airflow 2 then runs the DAG daily, and Airflow 3 never.
        daily = UNKNOWN not in dag.keywords and ".sdk." not in dag.dotted and _is_airflow_2(sources)
        return Trigger.SCHEDULE if daily else Trigger.MANUAL
    return Trigger.MANUAL if schedule is None or schedule == "@once" else Trigger.SCHEDULE


@lru_cache(maxsize=1)
def _is_airflow_2(sources: Sources) -> bool:
    """By the versions that the repository pins or, without any, by an argument that Airflow 3 rejects."""
    texts = map(sources.text, filter(_PINS.search, sources.tree.files))
    majors = {major for text in texts for major in _MAJOR.findall(text)}
    return "3" not in majors and bool(majors or sources.deployed("airflow", "schedule_interval"))


def _sensor(tasks: list[Task]) -> Location | None:
    """With `soft_fail`, a sensor that times out is only skipped."""
    for task in tasks:
        if _AWAITS_DATA.search(task.operator.name) and task.operator.given("soft_fail") is not True:
            return Location(task.operator.span, f"the sensor {task.name}")
    return None


def _tells(term: Term) -> bool:
    mails = truth(term.given("email")) is not False and term.given("email_on_failure") is not False
    sends = bool(_SENDS.search(term.name)) and "trigger_rule" in term.keywords
    return mails or sends or truth(term.given("on_failure_callback")) is not False


def _notifies(dag: Term, tasks: list[Task]) -> bool:
    return any(map(_tells, [dag, *(task.operator for task in tasks)]))
