"""GitLab CI: `include`, `extends`, `!reference`, rules and `allow_failure`."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice, product
from typing import Any

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Span
from dq_location.readers.jobs.expressions import evaluate, interpolated, truth
from dq_location.readers.jobs.scope import ROOT, Scope, Shell
from dq_location.readers.jobs.steps import (
    MAIN_BRANCHES,
    PIPEFAIL,
    as_text,
    document,
    in_sequence,
    job_of,
    listed,
    merged,
    variables_of,
)
from dq_location.readers.yaml_nodes import Map, Seq

_SYSTEM = "GitLab CI"
_KEYWORDS = ("default", "include", "stages", "variables", "workflow", "image", "services", "cache")
# For each trigger, CI_PIPELINE_SOURCE and the words of `only` and `except` that match it.
_SOURCES = {
    Trigger.SCHEDULE: ("schedule", ("schedules", "branches", *MAIN_BRANCHES)),
    Trigger.DEPLOY: ("push", ("pushes", "branches", *MAIN_BRANCHES)),
    Trigger.PULL_REQUEST: ("merge_request_event", ("merge_requests",)),
    Trigger.MANUAL: ("web", ("web", "api", "triggers", "tags")),
}
_SOURCE_WORDS = frozenset(word for _, words in _SOURCES.values() for word in words)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_MAX_MATRIX = 200
_MAX_NESTING = 10


class _Overlay(Map):
    """Its entries come from several files, and each keeps the place where it is written."""

    __slots__ = ("places",)

    def __init__(self, file: str, line: int) -> None:
        super().__init__(file, line)
        self.places: dict[Any, Span] = {}

    def span(self, key: Any = None) -> Span:
        return self.places.get(key) or super().span()


def _overlaid(base: Map, over: Map) -> Map:
    """Mappings merged key by key, with `over` winning."""
    result = _Overlay(over.file, over.line)
    for source in (base, over):
        for key, value in source.items():
            both = isinstance(value, Map) and isinstance(result.get(key), Map)
            result[key] = _overlaid(result[key], value) if both else value
            result.places[key] = source.span(key)
    return result


def gitlab_jobs(scope: Scope) -> Iterator[Job]:
    for file in (name for name in (".gitlab-ci.yml", ".gitlab-ci.yaml") if name in scope.tree):
        remote: list[Span] = []
        pipeline = _with_includes(file, scope, remote, set())
        names = [name for name in pipeline if name not in _KEYWORDS and not str(name).startswith(".")]
        for name in (name for name in names if isinstance(pipeline[name], Map)):
            yield from merged(job for trigger in _SOURCES for job in _job(pipeline, name, trigger, scope))
        for span in remote:
            calls = (scope.opaque(span, "it includes jobs from outside this repository"),)
            yield job_of("include", _SYSTEM, span, Trigger.MANUAL, calls, "")


def _with_includes(file: str, scope: Scope, remote: list[Span], seen: set[str]) -> Map:
    seen.add(file)
    own, pipeline = document(scope, file), Map(file)
    children = [
        entry
        for job in own.values()
        if isinstance(job, Map)
        for entry in listed(job.map("trigger"), "include")
    ]
    for entry, span in [*listed(own, "include"), *children]:
        pattern = as_text(entry.get("local") if isinstance(entry, Map) else entry).lstrip("/")
        found = [path for path in scope.tree.files if fnmatchcase(path, pattern)]
        # GitLab's own templates scan code and build images.
        if not found and not (isinstance(entry, Map) and "template" in entry):
            remote.append(span)
        for path in (path for path in found if path not in seen):
            pipeline = _overlaid(pipeline, _with_includes(path, scope, remote, seen))
    return _overlaid(pipeline, own)


def _extended(pipeline: Map, name: str, depth: int = 0) -> Map:
    job, parents = pipeline.map(name), Map(pipeline.map(name).file)
    for parent, _ in listed(job, "extends") if depth < _MAX_NESTING else ():
        parents = _overlaid(parents, _extended(pipeline, as_text(parent), depth + 1))
    return _overlaid(parents, job)


def _entries(pipeline: Map, job: Map, key: str, depth: int = 0) -> list[tuple[Any, Span]]:
    """`!reference [.job, key]` reads as a list of those two words."""
    entries, found = listed(job, key), []
    while entries:
        value, span = entries.pop(0)
        refers = isinstance(value, str) and isinstance(pipeline.get(value), Map) and entries
        if (
            refers
            and as_text(entries[0][0]) in (target := _extended(pipeline, value))
            and depth < _MAX_NESTING
        ):
            found += _entries(pipeline, target, entries.pop(0)[0], depth + 1)
        else:
            found.append((value, span))
    return found


def _job(pipeline: Map, name: str, trigger: Trigger, scope: Scope) -> Iterator[Job]:
    job, (source, words) = _overlaid(pipeline.map("default"), _extended(pipeline, name)), _SOURCES[trigger]
    request = "1" if trigger is Trigger.PULL_REQUEST else ""
    predefined = {
        "CI_PIPELINE_SOURCE": source,
        "CI_PROJECT_DIR": ROOT,
        "CI_COMMIT_TAG": "",
        "CI_MERGE_REQUEST_ID": request,
        "CI_MERGE_REQUEST_IID": request,
    }
    variables = _with_variables(job, _with_variables(pipeline, predefined))
    # A schedule has variables of its own, which override those of the file.
    deciding = predefined if trigger is Trigger.SCHEDULE else variables
    rule, only = _rule(pipeline, job, deciding), _refs(job, "only")
    if rule is None or _rule(pipeline, pipeline.map("workflow"), deciding) is None:
        return
    if _refs(job, "except").intersection(words) or (only & _SOURCE_WORDS and only.isdisjoint(words)):
        return
    # Schedules live in GitLab's settings, so only a job that asks for one shows that there is one.
    asks = "schedule" in str([only, pipeline.get("workflow"), _entries(pipeline, job, "rules")])
    if trigger is Trigger.SCHEDULE and not asks:
        return
    unfiltered = not only and "rules" not in job and "environment" not in job
    manual = rule.get("when", job.get("when")) == "manual"
    trigger = Trigger.MANUAL if manual else Trigger.PULL_REQUEST if unfiltered and not asks else trigger
    span = pipeline.span(name)
    inner = scope.via(span, f"the job {name} starts").exporting(_with_variables(rule, variables))
    calls = in_sequence(scope, _scripts(pipeline, job, rule if "allow_failure" in rule else job, inner))
    heard = [other for other in pipeline.values() if "on_failure" in str(other)]
    yield job_of(name, _SYSTEM, span, trigger, calls, [heard, job.get("after_script")])


def _refs(job: Map, key: str) -> set[str]:
    return {as_text(word) for word, _ in listed(job.map(key), "refs") or listed(job, key)}


def _with_variables(holder: Map, known: Mapping[str, str]) -> dict[str, str]:
    values = dict(known)
    for name, value in variables_of(holder.map("variables")).items():
        values[name] = interpolated(value, lambda other: values.get(other, UNKNOWN), _VARIABLE)
    return values


def _rule(pipeline: Map, holder: Map, variables: Mapping[str, str]) -> Map | None:
    """The rule that lets the job run; an undecided one counts only if it would."""
    if "rules" not in holder:
        return Map()
    for rule in (rule for rule, _ in _entries(pipeline, holder, "rules") if isinstance(rule, Map)):
        holds = truth(
            evaluate(as_text(rule.get("if", True)), lambda name: variables.get(name.strip("${}"), UNKNOWN))
        )
        never = rule.get("when") == "never"
        if holds and never and "changes" not in rule and "exists" not in rule:
            return None
        if holds is not False and not never:
            return rule
    return None


def _scripts(pipeline: Map, job: Map, deciding: Map, scope: Scope) -> Iterator[list[Invocation]]:
    manual = job.get("when") == "manual" and "rules" not in job
    if deciding.get("allow_failure", manual) is True:
        key = "allow_failure" if "allow_failure" in deciding else "when"
        scope = scope.tolerating(deciding.span(key), "`allow_failure` keeps the pipeline green")
    codes = tuple(code for code, _ in listed(deciding.map("allow_failure"), "exit_codes"))
    shell = Shell(PIPEFAIL.flags, codes)

    def texts(key: str) -> list[tuple[str, Span]]:
        return [
            (as_text(text), span) for text, span in _entries(pipeline, job if key in job else pipeline, key)
        ]

    for leg in _matrix(job.map("parallel").seq("matrix")):
        yield scope.exporting(leg).script(texts("before_script") + texts("script"), shell)
    after = scope.tolerating(job.span("after_script"), "`after_script` never fails a job")
    yield after.script(texts("after_script"), shell)
    if "project" in job.map("trigger") or isinstance(job.get("trigger"), str):
        yield [scope.opaque(job.span("trigger"), "it starts a pipeline of another project")]


def _matrix(entries: Seq) -> list[dict[str, str]]:
    legs = (
        dict(zip(entry, values, strict=True))
        for entry in entries.maps()
        for values in product(*([as_text(value) for value, _ in listed(entry, key)] for key in entry))
    )
    return list(islice(legs, _MAX_MATRIX)) or [{}]
